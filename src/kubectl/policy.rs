//! `policy test`: what a PlanPolicy would catch, before it is applied.

use std::path::PathBuf;

use serde::Serialize;

use super::cluster::Selection;
use super::control::all_of;
use super::local::Local;
use super::manifests::Manifests;
use super::preview::{Policies, Preview, Trial, try_on};
use super::table::{self, Row};
use super::terminal::{self, Output};
use super::{Error, Result};
use crate::api::{PolicyResult, REMOVED};
use crate::engine::PlanMode;
use crate::views::{Cluster, Workspace};

#[derive(clap::Subcommand)]
pub enum Policy {
    /// Show which pending plans and existing resources a PlanPolicy would catch
    #[command(
        after_help = "It looks in every namespace, unless -n or the name of a Workspace is given."
    )]
    Test(Test),
}

#[derive(clap::Args)]
pub struct Test {
    /// Manifests of PlanPolicies and of their Rego ConfigMaps; a folder of them; or - for stdin
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    local: Local,

    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Caught {
    namespace: String,
    workspace: String,
    /// It is `Plan` or `State`.
    r#in: &'static str,
    #[serde(flatten)]
    result: PolicyResult,
}

impl Policy {
    pub async fn run(self, cluster: &Cluster) -> Result {
        let Self::Test(mut test) = self;
        let manifests = Manifests::read(&test.files, false, cluster)?;
        let policies = compile(cluster, &manifests).await?;
        test.selection.all_namespaces |= !cluster.namespace_is_given;
        let workspaces = test.selection.of(cluster).await?;
        let set_up = |preview: &mut Preview| preview.policies = policies;
        let try_all = async |preview: &Preview| {
            let mut trials = Vec::new();
            for workspace in &workspaces {
                trials.push(try_on(preview, &workspace.reference(), mode_of(workspace)).await);
            }
            trials
        };
        let trials = test.local.with_settings(cluster, Default::default(), set_up, try_all).await?;

        let (mut caught, mut ends) = (Vec::new(), Vec::new());
        for (workspace, trial) in workspaces.iter().zip(trials) {
            let Some(trial) = trial.transpose() else { continue };
            let path = workspace.reference().path();
            let trial =
                trial.map_err(|failure| Error::new(format!("{path} was not tried: {failure}")));
            ends.push(trial.map(|trial| caught.extend(list(workspace, trial))));
        }
        match test.output.format {
            Some(format) => format.print(&caught)?,
            None if caught.is_empty() => {}
            None => table::print(caught.iter().map(row))?,
        }
        terminal::note(format_args!(
            "Workspaces selected: {}. Results: {}.",
            ends.len(),
            caught.len()
        ));
        all_of(ends)
    }
}

async fn compile(cluster: &Cluster, manifests: &Manifests) -> Result<Policies> {
    if manifests.policies.is_empty() {
        return Err(Error::new("the files hold no PlanPolicy"));
    }
    let mut policies = Policies::default();
    for (name, spec) in &manifests.policies {
        policies.add(&cluster.client, name, spec, &manifests.supplied).await?;
    }
    let errors = policies.all.iter().flat_map(|policy| {
        let name = policy.name();
        policy.errors().iter().map(move |it| Err(Error::new(format!("PlanPolicy {name}: {it}"))))
    });
    all_of(errors.collect()).map(|()| policies)
}

fn mode_of(workspace: &Workspace) -> PlanMode {
    let meta = workspace.meta();
    let is_leaving =
        meta.deletion_timestamp.is_some() || meta.labels.iter().any(|it| it.contains_key(REMOVED));
    if is_leaving { PlanMode::Destroy } else { PlanMode::Normal }
}

fn list(workspace: &Workspace, Trial { plan, existing }: Trial) -> impl Iterator<Item = Caught> {
    let both =
        plan.into_iter().map(|it| ("Plan", it)).chain(existing.into_iter().map(|it| ("State", it)));
    both.map(|(r#in, result)| Caught {
        namespace: workspace.namespace.clone(),
        workspace: workspace.name.clone(),
        r#in,
        result,
    })
}

fn row(Caught { namespace, workspace, r#in, result }: &Caught) -> Row {
    let rule = result.rule.iter().map(|rule| format!("/{rule}")).collect::<String>();
    Row::default()
        .cell("NAMESPACE", namespace)
        .cell("WORKSPACE", workspace)
        .cell("IN", r#in)
        .cell("ACTION", format!("{:?}", result.action))
        .cell("RULE", format!("{}{rule}", result.policy))
        .cell("ADDRESS", result.address.as_deref().unwrap_or_default())
        .cell("MESSAGE", &result.message)
}
