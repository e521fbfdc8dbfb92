//! Plans one Workspace with edits that are in no file yet.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::ByteString;

use super::gather::{self, Live};
use super::session::Preview;
use super::state;
use crate::api::{Failure, Reason, Source, WorkspaceSpec};
use crate::engine::{Plan, PlanMode, PlanOptions};
use crate::terragrunt::Command;
use crate::workspace::build_engine::Prepared;
use crate::workspace::fetch::{Content, Fetched};
use crate::workspace::load::Loaded;
use crate::workspace::patch::{Changes, Draft, Originals};
use crate::workspace::plan::{PlanRequest, plan};
use crate::workspace::references::Reference;
use crate::workspace::speculation::{Commands, Speculation};

/// A Workspace with its inputs, which all its trials share.
pub struct Subject<'a> {
    preview: &'a Preview,
    pub live: Live,
    spec: WorkspaceSpec,
    fetched: Fetched,
}

/// A plan with the configuration that it was made from.
pub struct Trial {
    pub plan: Plan,
    pub changes: Changes,
    pub prepared: Prepared,
    _folder: Folder,
}

/// The folder that a configuration was loaded into. Dropping this removes it.
pub struct Folder(PathBuf);

impl<'a> Subject<'a> {
    /// If it `has_checkout`, the Workspace's own source is not asked for.
    pub async fn open(
        preview: &'a Preview,
        workspace: &Reference,
        mut spec: WorkspaceSpec,
        has_checkout: bool,
    ) -> Result<Self, Failure> {
        let live = gather::live(preview, workspace).await?;
        // A Terragrunt unit may name its module by the address of a Git source.
        if has_checkout && !matches!(spec.source, Source::Git(_)) {
            spec.source = Source::Inline(Default::default());
        }
        let mut fetched = gather::fetch(preview, workspace, &mut spec).await?;
        fetched.outputs =
            state::upstream_outputs(preview, workspace, &spec, &no_assumptions()).await?;
        Ok(Self { preview, live, spec, fetched })
    }

    /// The files of the Workspace's own source, which is downloaded for that.
    pub async fn originals(&self) -> Result<Originals, Failure> {
        match (&self.fetched.source, &self.spec.source) {
            (_, Source::Registry(_)) => return Ok(Originals::Foreign),
            (Ok(Content::Files(files)), _) => return Ok(Originals::InCluster(files.clone())),
            _ => {}
        }
        let (loaded, _folder) = self.load(&Originals::Foreign, &Draft::default()).await?;
        loaded.checkout.map_or(Ok(Originals::Foreign), |it| folder(&it.dir.join(&it.subdir)))
    }

    pub async fn load(
        &self,
        originals: &Originals,
        draft: &Draft,
    ) -> Result<(Loaded, Folder), Failure> {
        let (mut spec, mut fetched) = (self.spec.clone(), self.fetched.clone());
        spec.vars.extend(draft.vars.clone());
        let edited =
            draft.files.iter().map(|(name, text)| (name.clone(), ByteString(text.clone().into())));
        let mut checkout = None;
        match originals {
            Originals::Folder(dir) => {
                (checkout, fetched.source) =
                    (Some(dir.as_path()), Ok(Content::Files(edited.collect())));
            }
            Originals::InCluster(files) => {
                fetched.source =
                    Ok(Content::Files(files.clone().into_iter().chain(edited).collect()));
            }
            Originals::Foreign => {}
        }
        let terms = (Command::Plan, Some(no_assumptions()));
        let loaded =
            gather::load(self.preview, &self.live, &spec, fetched, checkout, terms).await?;
        let folder = Folder(loaded.directory.home.with_file_name(""));
        Ok((loaded, folder))
    }

    /// Reads the state and every object, and plans as the operator would.
    pub async fn plan(&self, originals: &Originals, draft: &Draft) -> Result<Trial, Failure> {
        let (loaded, folder) = self.load(originals, draft).await?;
        let state = state::state_to_plan(self.preview, &self.live, &self.spec, &loaded).await?;
        let redactor = loaded.redactor.clone();
        redactor.add_state(&state);
        let request = PlanRequest {
            mode: PlanMode::Normal,
            replacements: &Default::default(),
            secret_names: Default::default(),
            time_limit: Duration::MAX,
            remote_states: Default::default(),
        };
        let planning = async {
            let prepared = self.preview.build_engine(&self.spec, loaded, &state).await?;
            Ok((plan(&prepared, &state, request).await?.plan, prepared))
        };
        let (plan, prepared) = planning.await.map_err(|failure| redactor.failure(failure))?;
        Ok(self.finish(plan, prepared, folder))
    }

    /// Plans against the objects as `first` has read them, which asks AWS only for data sources.
    pub async fn plan_again(
        &self,
        first: &Trial,
        originals: &Originals,
        draft: &Draft,
    ) -> Result<Trial, Failure> {
        let planning = async {
            let (loaded, folder) = self.load(originals, draft).await?;
            let state = first.plan.prior.clone();
            let prepared = self.preview.build_engine(&self.spec, loaded, &state).await?;
            let options = PlanOptions { skip_refresh: true, ..first.plan.options.clone() };
            let plan = prepared.engine.plan(state, options).await;
            let plan = plan.map_err(|it| Failure::diagnosed(it, Reason::PlanFailed))?;
            Ok(self.finish(plan, prepared, folder))
        };
        planning.await.map_err(|failure| first.loaded().redactor.failure(failure))
    }

    /// Marks what has ever come from a Secret, and has the redactor learn all that is marked.
    fn finish(&self, mut plan: Plan, prepared: Prepared, folder: Folder) -> Trial {
        let mut places = self.live.secret_places.clone();
        places.learn(&plan);
        places.reveal_to(&mut plan, &prepared.loaded.redactor);
        let changes = Changes::of(&plan, &folder.0.to_string_lossy());
        Trial { plan, changes, prepared, _folder: folder }
    }
}

impl Trial {
    pub fn loaded(&self) -> &Loaded {
        &self.prepared.loaded
    }
}

impl Drop for Folder {
    /// What cannot be removed now goes with the preview's folder.
    fn drop(&mut self) {
        std::fs::remove_dir_all(&self.0).ok();
    }
}

pub fn folder(dir: &Path) -> Result<Originals, Failure> {
    let failed = |error| {
        Reason::InputMissing.caused_by(error).context(format_args!("cannot read {}", dir.display()))
    };
    dir.canonicalize().map(Originals::Folder).map_err(failed)
}

fn no_assumptions() -> Arc<Speculation> {
    Arc::new(Speculation::new(Default::default(), Commands::Allowed))
}
