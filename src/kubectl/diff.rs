//! `diff`: which Workspaces to plan here, and how their plans are told.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::{Value, json};

use super::cluster::{WORKSPACE, workspace_name};
use super::local::Local;
use super::manifests::Manifests;
use super::markdown::{self, Section};
use super::plan::{self, Form};
use super::preview::{Checkout, Outcome, Policies, Preview, Stack};
use super::terminal::{self, Format};
use super::{Error, Result};
use crate::api::{Source, WorkspaceSpec};
use crate::engine::PlanMode;
use crate::views::Cluster;
use crate::workspace::references::refers_to;
use crate::workspace::references::{Kind, Reference};

/// The exit statuses are those of `kubectl diff`.
const CHANGES: u8 = 1;
pub const FAILED: u8 = 2;
const NOT_YET: &str = "It cannot be planned yet";

#[derive(clap::Args)]
#[command(after_help = "The exit status is 0 without changes, 1 with changes, and 2 on an error.")]
pub struct Diff {
    /// Plan these, and not all that the files have. One that no file has is planned as it is in the cluster
    #[arg(value_name = WORKSPACE, value_parser = workspace_name, required_unless_present = "files")]
    names: Vec<String>,

    /// Manifests of Workspaces, Modules, ConfigMaps, Secrets and PlanPolicies; a folder of them; or - for stdin
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Also read the folders inside each folder that -f gives
    #[arg(short = 'R', long)]
    recursive: bool,

    /// A checkout to take in place of spec.source. spec.path starts at its top
    #[arg(long, value_name = "DIR")]
    source: Option<PathBuf>,

    /// Show what destroying the Workspaces would do
    #[arg(long)]
    destroy: bool,

    /// Leave out the Workspaces that take outputs which these plans change
    #[arg(long)]
    no_downstream: bool,

    #[command(flatten)]
    local: Local,

    /// The form of the plan
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Form,
}

type Specs = BTreeMap<Reference, WorkspaceSpec>;
type Plans = [(Reference, Outcome)];

impl Diff {
    pub async fn run(self, cluster: &Cluster) -> Result<ExitCode> {
        let manifests = Manifests::read(&self.files, self.recursive, cluster)?;
        let specs = self.choose(cluster, &manifests).await?;
        let checked_out = self.checked_out(&specs)?;
        let checkout = self.source.as_deref().map(|dir| Checkout { dir, of: &checked_out });
        let mode = if self.destroy { PlanMode::Destroy } else { PlanMode::Normal };
        let stack = Stack::gather(cluster, &specs, checkout, mode, !self.no_downstream).await;
        let mut policies = Policies { labels: manifests.labels, ..Policies::default() };
        for (name, spec) in &manifests.policies {
            policies.add(&cluster.client, name, spec, &manifests.supplied).await?;
        }
        policies.add_installed(&cluster.client, &manifests.supplied).await;
        let writes_json = matches!(self.output, Form::TerraformJson);
        let set_up = |it: &mut Preview| (it.policies, it.writes_json) = (policies, writes_json);
        let plans = self
            .local
            .with_settings(cluster, manifests.supplied, set_up, async |it| stack.plan(it).await);
        let plans = plans.await?;
        match self.print(&plans) {
            Ok(()) | Err(Error::PipeClosed) => {}
            Err(error) => return Err(error),
        }
        let mut status = 0;
        for (workspace, plan) in plans {
            match plan {
                Outcome::Planned(plan) if !plan.has_changes => {}
                Outcome::Planned(_) | Outcome::NotYet(_) => status = status.max(CHANGES),
                Outcome::Failed(error) => {
                    terminal::note(format_args!("{}: {error}", workspace.path()));
                    status = FAILED;
                }
            }
        }
        Ok(status.into())
    }

    /// The Workspaces that are named, or else all that the manifests hold or affect.
    async fn choose(&self, cluster: &Cluster, manifests: &Manifests) -> Result<Specs> {
        let mut specs = manifests.workspaces.clone();
        if !self.names.is_empty() {
            specs.retain(|workspace, _| self.names.contains(&workspace.name));
            for name in &self.names {
                if !specs.keys().any(|workspace| workspace.name == *name) {
                    let live = cluster.get(name).await?;
                    specs.insert(live.reference(), live.spec()?);
                }
            }
            return Ok(specs);
        }
        let namespaces = BTreeSet::from_iter(manifests.supplied.keys().map(|it| &it.namespace));
        for namespace in namespaces {
            let listed = cluster.list(Some(namespace), None).await.unwrap_or_else(|error| {
                terminal::warn(format_args!(
                    "more Workspaces of {namespace} may be affected. {error}"
                ));
                Vec::new()
            });
            for live in listed {
                if let Ok(spec) = live.spec()
                    && refers_to(&spec, namespace).any(|it| manifests.supplied.contains_key(&it))
                {
                    specs.entry(live.reference()).or_insert(spec);
                }
            }
        }
        if specs.is_empty() {
            return Err(Error::new("the files hold no Workspace, and nothing that one refers to"));
        }
        Ok(specs)
    }

    /// Those of `specs` that `--source` is for: the only one, or all from one repository.
    fn checked_out<'a>(&self, specs: &'a Specs) -> Result<Vec<&'a Reference>> {
        if self.source.is_none() || specs.len() == 1 {
            return Ok(specs.keys().collect());
        }
        let mut repositories = BTreeMap::<_, Vec<_>>::new();
        for (workspace, spec) in specs {
            let repository = match &spec.source {
                Source::Git(git) => git.url.clone(),
                Source::FluxRef(flux) => {
                    Reference::shared(Kind::Flux(flux.kind), &workspace.namespace, &flux.object)
                        .to_string()
                }
                _ => continue,
            };
            repositories.entry(repository).or_default().push(workspace);
        }
        match repositories.pop_first() {
            Some((_, workspaces)) if repositories.is_empty() => Ok(workspaces),
            _ => Err(Error::new(
                "these Workspaces do not share one repository; name those that --source is for",
            )),
        }
    }

    fn print(&self, plans: &Plans) -> Result {
        match self.output {
            Form::Json => Format::Json.print(&Vec::from_iter(plans.iter().map(data))),
            Form::Yaml => Format::Yaml.print(&Vec::from_iter(plans.iter().map(data))),
            Form::TerraformJson => plans.iter().try_for_each(|(workspace, plan)| match plan {
                Outcome::Planned(plan) => plan.json.iter().try_for_each(|it| plan::print_json(it)),
                Outcome::NotYet(why) => {
                    terminal::note(format_args!("{}: {NOT_YET}. {why}", workspace.path()));
                    Ok(())
                }
                Outcome::Failed(_) => Ok(()),
            }),
            Form::Markdown => {
                terminal::print(markdown::comment(&Vec::from_iter(plans.iter().map(section))))
            }
            Form::Text => plans.iter().try_for_each(|(workspace, plan)| match plan {
                Outcome::Planned(plan) => match plan::with_results(&plan.text, &plan.results) {
                    text if plans.len() == 1 => plan::show(&text),
                    text => plan::show(&format!("# {workspace}\n\n{text}\n")),
                },
                Outcome::NotYet(why) => {
                    plan::show(&format!("# {workspace}\n\n{NOT_YET}. {why}\n\n"))
                }
                Outcome::Failed(_) => Ok(()),
            }),
        }
    }
}

fn section((workspace, plan): &(Reference, Outcome)) -> Section {
    let (summary, text) = match plan {
        Outcome::Planned(plan) if plan.has_changes => {
            (plan.status.summary.clone(), plan::with_results(&plan.text, &plan.results))
        }
        Outcome::Planned(plan) => (plan.status.summary.clone(), String::new()),
        Outcome::NotYet(why) => (NOT_YET.into(), why.clone()),
        Outcome::Failed(error) => ("The plan failed".into(), error.to_string()),
    };
    Section { name: workspace.path(), summary, text }
}

fn data((workspace, plan): &(Reference, Outcome)) -> Value {
    let mut data = json!({"namespace": workspace.namespace, "name": workspace.name});
    match plan {
        Outcome::Planned(plan) => {
            data["plan"] = json!(plan.status);
            data["plan"]["text"] = plan.text.as_str().into();
        }
        Outcome::NotYet(why) => data["notYet"] = why.as_str().into(),
        Outcome::Failed(error) => data["error"] = error.to_string().into(),
    }
    data
}
