//! `drift --patch`: the edit that keeps what was changed outside. Only the diff goes to standard output.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use serde_json::json;

use super::local::Local;
use super::preview::{PatchRequest, Proposal, propose};
use super::terminal::{self, Format};
use super::{Error, Result};
use crate::api::Source;
use crate::views::Cluster;
use crate::workspace::references::Reference;

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("own_credentials", |it| it.requires("patch")))]
#[command(mut_arg("allow_commands", |it| it.requires("patch")))]
pub struct Patch {
    /// Print a diff that makes one Workspace's configuration agree with AWS, once a plan has proved it
    #[arg(id = "patch", long = "patch", conflicts_with_all = ["format", "selector", "all_namespaces"])]
    pub is_asked_for: bool,

    /// A checkout to patch in place of spec.source. spec.path starts at its top
    #[arg(long, value_name = "DIR", requires = "patch")]
    source: Option<PathBuf>,

    /// Leave out of the proof a Workspace with the same source, such as one that you cannot plan
    #[arg(long, value_name = "[NAMESPACE/]NAME", requires = "patch")]
    skip: Vec<String>,

    #[command(flatten)]
    local: Local,
}

impl Patch {
    pub async fn run(self, cluster: &Cluster, names: &[String]) -> Result {
        let [name] = names else {
            return Err(Error::new("--patch needs the name of one Workspace"));
        };
        let workspace = cluster.get(name).await?;
        let request = PatchRequest {
            workspace: &workspace,
            checkout: self.source.as_deref(),
            skipped: &self.skip,
        };
        let proposing = self
            .local
            .with(cluster, Default::default(), async |it| propose(it, cluster, request).await);
        let proposal = proposing.await??;
        // The bytes of a diff must reach Git as they are, carriage returns included.
        match io::stdout().is_terminal() {
            true => terminal::print(&proposal.diff)?,
            false => terminal::print_exactly(&proposal.diff)?,
        }
        let holder = match workspace.spec()?.source {
            _ if self.source.is_some() => None,
            Source::Inline(_) => Some("spec.source.inline".to_owned()),
            Source::FluxRef(_) => None,
            source => Reference::of_source(&source, &workspace.namespace).map(|it| it.to_string()),
        };
        report(&proposal, name, holder)
    }
}

/// `holder` names what has the files, if they are in the cluster.
fn report(proposal: &Proposal, workspace: &str, holder: Option<String>) -> Result {
    let Proposal { diff, vars, kept, refused, has_other_changes } = proposal;
    kept.iter().for_each(|attribute| terminal::note(format_args!("Patched: {attribute}")));
    for refusal in refused {
        terminal::note(format_args!("Not patched: {}", refusal.attribute));
        refusal
            .reasons
            .iter()
            .flat_map(|it| it.lines())
            .for_each(|line| terminal::note(format_args!("  {line}")));
        if let Some((place, entry)) = &refusal.ignore {
            terminal::note(format_args!(
                "  To stop managing it, add this to the resource at {place}:\n    lifecycle {{ ignore_changes = [{entry}] }}"
            ));
        }
    }
    if let Some(holder) = holder.filter(|_| !diff.is_empty()) {
        terminal::note(format_args!(
            "The diff is of the files in {holder}. Make its edits in that manifest."
        ));
    }
    if !vars.is_empty() {
        let also = if diff.is_empty() { "Set" } else { "Besides the diff, set" };
        let fields = Format::Yaml.render(&json!({"spec": {"vars": vars}}))?;
        terminal::note(format_args!(
            "{also} this in the manifest of Workspace {workspace}:\n{}",
            fields.trim_end()
        ));
    }
    match (kept.len(), refused.len()) {
        (0, 0) => terminal::note("No drift found."),
        (_, 0) if *has_other_changes => {
            terminal::note("With the patch, the plan has only changes that are not drift.")
        }
        (_, 0) => terminal::note("With the patch, the plan has no changes."),
        (kept, left) => {
            return Err(Error::new(format!(
                "the patch leaves drift in {left} of {} places",
                kept + left
            )));
        }
    }
    Ok(())
}
