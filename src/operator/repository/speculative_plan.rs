//! Plans one Workspace from the files of a pull request.
//!
//! It takes no lock, writes no state and runs no command. Its directory and its provider processes are
//! its own, and of the Workspace's record it only has a copy.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use kube::ResourceExt;

use super::comment::Finding;
use super::managed::Managed;
use super::workspaces;
use crate::api::{Failure, Reason, Source, WorkspaceSpec};
use crate::engine::{Plan, PlanMode};
use crate::operator::guardrails;
use crate::operator::reconcile::{load_settled_inputs, stored_outputs};
use crate::operator::storage::Record;
use crate::policy::Judge;
use crate::sandbox::{self, Reads, SourceDir};
use crate::state::State;
use crate::terragrunt::Command;
use crate::workspace::build_engine::{Cancellation, Prepared, build_engine};
use crate::workspace::causes::{self, Attribution, Explanation, Settled, Since, Surroundings};
use crate::workspace::discovery::Found;
use crate::workspace::fetch::{self, Fetched};
use crate::workspace::load::{self, Loaded, Setup};
use crate::workspace::location::Opener;
use crate::workspace::plan::{PlanRequest, find_causes, plan};
use crate::workspace::redact::Redactor;
use crate::workspace::references::{Kind, Reference};
use crate::workspace::rights::Rights;
use crate::workspace::speculation::withhold::{self, Allowance, Restricted};
use crate::workspace::speculation::{PlannedOutputs, ReviewedPlan, ShownPlan, Speculation};
use crate::workspace::text::shorten;
use crate::workspace::{blocking, masking, secret_names, unit};

/// No comment shows more of one plan than this.
const MAX_TEXT: usize = 128 << 10;

/// What is to be planned.
pub struct Subject<'a> {
    pub name: &'a str,
    pub found: &'a Found,
    /// The top of the repository's files, and the folder in it that the Workspace's path starts at.
    pub package: &'a Path,
    pub subdir: &'a str,
    pub mode: PlanMode,
    pub limits: &'a Limits,
}

/// What the plans of a pull request may have. A placeholder lets a new folder's name choose a Secret, so
/// this goes by the folders that the branch has.
pub struct Limits {
    identities: Vec<serde_json::Value>,
    objects: BTreeSet<Reference>,
}

pub struct Speculated {
    pub finding: Finding,
    pub withheld: BTreeSet<String>,
    pub reviewed: Option<ReviewedPlan>,
    /// They are present if the plan changes them, or could not be made.
    pub outputs: Option<PlannedOutputs>,
    /// What it has read of the files, if it came that far.
    pub reads: Option<Reads>,
    /// It has failed, and the same files may plan later.
    pub may_pass: bool,
}

/// One plan under way.
struct Attempt<'a> {
    managed: &'a Managed<'a>,
    subject: &'a Subject<'a>,
    speculation: Arc<Speculation>,
    /// The Workspace's, or an empty one if it has none yet.
    record: Record,
    uid: String,
    redactor: Redactor,
    base: PathBuf,
    stop: tokio_util::sync::CancellationToken,
    copy: Arc<OnceLock<Arc<SourceDir>>>,
    withheld: BTreeSet<String>,
    location: Option<String>,
}

pub async fn speculate(
    managed: &Managed<'_>,
    subject: &Subject<'_>,
    speculation: Arc<Speculation>,
) -> Speculated {
    let _turn = managed.shared.plans.acquire().await;
    managed.cx.pull_request_plans.inc();
    let record = managed.peek(subject.name, Record::clone).unwrap_or_default();
    let stop = managed.cx.stop.child_token();
    // The engine's thread outlives this future, and has to be told if that is dropped.
    let _stop = stop.clone().drop_guard();
    let mut attempt = Attempt {
        managed,
        subject,
        speculation,
        location: record.state.as_ref().map(|state| state.location.clone()),
        record,
        uid: managed.workspace(subject.name).and_then(|it| it.uid()).unwrap_or_default(),
        redactor: Redactor::default(),
        base: managed.shared.work_dir.join(hex::encode(rand::random::<[u8; 6]>())),
        stop,
        copy: Arc::default(),
        withheld: BTreeSet::new(),
    };
    let planned = attempt.plan().await;
    let Attempt { base, copy, withheld, location, redactor, speculation, .. } = attempt;
    if let Err(error) = blocking(move || sandbox::remove(&base)).await {
        tracing::warn!(%error, "cannot remove the directory of a pull request's plan");
    }
    let reads = copy.get().map(|copy| copy.reads());
    let may_pass =
        |it: &Failure| it.reason != Reason::InvalidConfiguration && !speculation.excuses(it);
    let may_pass = planned.as_ref().is_err_and(may_pass);
    let (finding, reviewed, outputs) = match planned {
        Ok((shown, reviewed, outputs)) => (Finding::Planned(shown.into()), Some(reviewed), outputs),
        Err(failure) => {
            let is_early = speculation.excuses(&failure);
            let message = redactor.failure(failure).message;
            let finding =
                if is_early { Finding::NotYet(message) } else { Finding::Failed(message) };
            (finding, None, Some(PlannedOutputs { location, values: None }))
        }
    };
    Speculated { finding, withheld, reviewed, outputs, reads, may_pass }
}

impl Limits {
    pub fn of(managed: &Managed<'_>, on_branch: &[Found]) -> Self {
        let Managed { spec, namespace, .. } = managed;
        let written = spec.workspaces.iter().map(|rule| &rule.pull_request_credentials);
        let written = written.chain(spec.pull_requests.iter().map(|it| &it.credentials));
        let identities = written.chain(on_branch.iter().map(|it| &it.pull_request_credentials));
        let mut objects = BTreeSet::new();
        if let Some(settings) = spec.pull_requests.as_ref().filter(|it| it.allow_secrets) {
            objects = withhold::allowable(
                &Vec::from_iter(on_branch.iter().map(Found::parsed_spec)),
                namespace,
            );
            for own in spec.webhook.iter().map(|it| &it.secret_ref).chain([&settings.secret_ref]) {
                objects.remove(&Reference::new(Kind::Secret, namespace, &own.name));
            }
        }
        Self { identities: identities.map(|it| serde_json::json!(it)).collect(), objects }
    }
}

impl Attempt<'_> {
    async fn plan(&mut self) -> Result<(ShownPlan, ReviewedPlan, Option<PlannedOutputs>), Failure> {
        let cx = self.managed.cx;
        let (spec, loaded) = self.load().await?;
        let state = self.read_state(&spec, &loaded).await?;
        self.redactor.add_state(&state);
        let cancellation =
            Cancellation { stop: self.stop.clone(), interrupt: self.stop.child_token() };
        let prepared = build_engine(&cx.pool, &spec, loaded, &state, cancellation).await?;
        let request = PlanRequest {
            mode: self.subject.mode,
            replacements: &Default::default(),
            secret_names: secret_names::recognise(
                &self.record.key,
                &self.record.secret_names,
                &state,
            ),
            time_limit: cx.args.plan_timeout,
            remote_states: Default::default(),
        };
        let plan = Arc::new(plan(&prepared, &state, request).await?.plan);
        let causes = match self.subject.mode == PlanMode::Normal && plan.needs_apply() {
            true => Some(self.find_causes(&spec, &prepared, &plan, &state).await?),
            false => None,
        };

        let (judge, config) = (self.judge().await?, prepared.engine.config.clone());
        let (loaded, location) = (&prepared.loaded, self.location.clone());
        let surroundings = Surroundings {
            dir: loaded.context.dir.clone(),
            source: loaded.context.confine.clone(),
            origins: loaded.origins.clone(),
            upstreams: self.speculation.answered(),
            redactor: self.redactor.clone(),
        };
        let Record { mut secret_places, secret_outputs, .. } = std::mem::take(&mut self.record);
        Ok(blocking(move || {
            secret_places.learn(&plan);
            let redactor = secret_places.redactor_for(&plan, &state, &surroundings.redactor);
            let surroundings = Surroundings { redactor: redactor.clone(), ..surroundings };
            let (explanation, attribution) = match causes {
                Some(causes) => (causes::explain(&causes, &surroundings), causes.attribution),
                None => (Explanation::default(), Attribution::all_requested(&plan)),
            };
            let grouping = attribution.grouping();
            let text = masking::plan_text(
                Plan::clone(&plan),
                &secret_places,
                &secret_outputs,
                &redactor,
                &grouping,
            );
            let mut shown = ShownPlan::new(
                &plan,
                &attribution,
                &explanation,
                &redactor,
                shorten(&text, MAX_TEXT),
            );
            let judgement =
                Judge { redactor, ..judge }.plan(&plan, &config, &|it| attribution.causes_of(it));
            shown.status.policy_results = judgement.shown().to_vec();
            (shown, ReviewedPlan::of(&plan), PlannedOutputs::of(&plan, location))
        })
        .await)
    }

    /// The policies that will select the Workspace after the merge.
    async fn judge(&self) -> Result<Judge, Failure> {
        let (managed, name) = (self.managed, self.subject.name);
        let mut labels = managed.workspace(name).map(|it| it.labels().clone()).unwrap_or_default();
        labels.extend(workspaces::labels_of(managed, self.subject.found));
        let subject = guardrails::Subject { namespace: &managed.namespace, name, labels: &labels };
        managed.cx.policies.judge_of(subject).await
    }

    async fn load(&mut self) -> Result<(WorkspaceSpec, Loaded), Failure> {
        let (cx, redactor) = (self.managed.cx, self.redactor.clone());
        let Restricted { spec, fetched, inputs, withheld } = self.inputs().await?;
        self.withheld = withheld;
        let setup = Setup {
            rights: Rights::Tenant(cx.tenancies.of(&spec, &inputs, &redactor).await?.into()),
            spec: spec.clone(),
            fetched: Arc::new(fetched),
            inputs,
            base: self.base.clone(),
            local_source: Some(self.subject.package.into()),
            selections: self.record.selections.clone(),
            fresh_since: Instant::now(),
            redactor,
            unit_terms: unit::Terms::new(Command::Plan, self.stop.clone(), cx.args.plan_timeout),
            speculation: Some(self.speculation.clone()),
        };
        let downloaded = load::download(&cx.installer, setup).await?;
        self.copy = downloaded.copy.clone();
        Ok((spec, load::load(downloaded).await?))
    }

    async fn inputs(&self) -> Result<Restricted, Failure> {
        let (Managed { cx, namespace, .. }, Subject { found, subdir, limits, .. }) =
            (self.managed, self.subject);
        let Some(identity) = &found.pull_request_credentials else {
            return Err(Reason::InvalidSpec.because(
                "Nothing is planned without an AWS identity for pull requests, because their authors \
                 could use the Workspace's own. Name one that can only read in the Repository's \
                 spec.pullRequests.credentials, or in the rule's pullRequestCredentials.",
            ));
        };
        if !limits.identities.contains(&serde_json::json!(identity)) {
            return Err(Reason::NotAllowed.because(
                "Its path leads to an identity for pull requests that no folder on the branch has, and \
                 a pull request may not choose one. Give it a rule that names the identity without a placeholder.",
            ));
        }
        let spec = WorkspaceSpec {
            source: Source::Inline(Default::default()),
            path: Some(Path::new(subdir).join(&found.path).to_string_lossy().into_owned()),
            ..found.parsed_spec()
        };
        let mut fetched = Fetched::read(&cx.client, namespace, &spec).await?;
        if let Some(secret) = identity.secret() {
            let secret = Reference::new(Kind::Secret, namespace, &secret.name);
            fetched
                .objects
                .extend(fetch::data(&cx.client, &secret).await?.map(|it| (secret.to_string(), it)));
        }
        let allowance = Allowance { identity, objects: &limits.objects };
        (fetched.outputs, _) = stored_outputs(cx, &spec, namespace).await?;
        withhold::hide_outputs(&mut fetched.outputs, &allowance);
        fetched.outputs.extend(self.speculation.outputs_for(&spec, namespace)?);
        withhold::restrict(&spec, namespace, fetched, &allowance, &self.redactor)
    }

    /// Fails wherever the Workspace would stall after the merge, and never takes a state for empty.
    async fn read_state(
        &mut self,
        spec: &WorkspaceSpec,
        loaded: &Loaded,
    ) -> Result<State, Failure> {
        let cx = self.managed.cx;
        // The default backend is reached with the operator's own rights.
        let settings =
            loaded.settings.clone().ok_or(Reason::InvalidSpec.because("It names no backend"))?;
        let opener = Opener {
            default: &cx.default_backend,
            operator_identity: loaded.context.identity.clone(),
            owner: Reference::new(Kind::Workspace, &self.managed.namespace, self.subject.name),
            context: loaded.context.clone(),
        };
        let handle = opener.open(opener.backend(Some(settings), &spec.workspace)).await?;
        let location = handle.store.location();
        let occupied = self.record.state.as_ref().filter(|it| it.has_resources);
        if let Some(own) = occupied.filter(|it| !handle.store.is_at(&it.location)) {
            return Err(Reason::BackendChanged.because(format!(
                "The state is at {0}, and has resources, but this change leads to {location}. After \
                 the merge the Workspace would stall, until its spec.backend.migrateFrom is \"{0}\".",
                own.location
            )));
        }
        let has_it = |other: &Record| other.claim() == Some(&handle.claim);
        if !cx.records.workspaces_where(&cx.fleet, &self.uid, has_it).is_empty() {
            return Err(
                Reason::StateInUse.because(format!("Another Workspace has the state {location}."))
            );
        }
        let state = handle.store.read().await?;
        if state.is_none() && occupied.is_some() {
            let message = format!("The identity for pull requests finds no state at {location}.");
            return Err(Reason::StateLost.because(message));
        }
        self.location = Some(location);
        Ok(state.unwrap_or_default())
    }

    async fn find_causes(
        &self,
        spec: &WorkspaceSpec,
        prepared: &Prepared,
        plan: &Arc<Plan>,
        state: &State,
    ) -> Result<causes::Causes, Failure> {
        let (cx, loaded) = (self.managed.cx, &prepared.loaded);
        let mut since = None;
        if let Some(then) = load_settled_inputs(&cx.blobs, &self.uid, &self.record).await? {
            let mut now =
                Settled::of(spec, loaded, plan, &self.speculation.answered(), &self.record.key)
                    .await;
            now.keep_environment_of(&then);
            since = Since::between(then, &now, loaded, plan).await;
        }
        find_causes(prepared, plan.clone(), state, since, cx.args.plan_timeout).await
    }
}
