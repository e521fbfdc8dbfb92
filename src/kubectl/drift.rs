//! `drift`: what the last checks found. It starts no check itself.

use serde_json::{Value, json};

use super::Result;
use super::cluster::Selection;
use super::patch::Patch;
use super::table::{self, Row, age};
use super::terminal::{self, Output};
use crate::api::ChangedBy;
use crate::views::{Cluster, Workspace};

#[derive(clap::Args)]
pub struct Drift {
    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    patch: Patch,
}

impl Drift {
    pub async fn run(self, cluster: &Cluster) -> Result {
        if self.patch.is_asked_for {
            return self.patch.run(cluster, &self.selection.names).await;
        }
        let all = self.selection.of(cluster).await?;
        // Silence about these would pass for "no drift".
        let is_unchecked = |it: &&Workspace| {
            it.has_failed() || it.is_suspended() || it.status.last_checked_at.is_none()
        };
        for it in all.iter().filter(is_unchecked) {
            terminal::warn(format_args!("{} is not being checked: {}", it.name, it.reason()));
        }
        if let Some(format) = self.output.format {
            return format.print(&Vec::from_iter(all.iter().map(data)));
        }
        let mut drifted = all.iter().flat_map(|it| &it.status.drift).flat_map(|it| &it.resources);
        let has_authors = drifted.any(|it| it.changed_by.is_some());
        let rows: Vec<Row> = all.iter().flat_map(|it| self.rows(it, has_authors)).collect();
        if rows.is_empty() && !all.is_empty() {
            return terminal::print("No drift found.\n");
        }
        table::print(rows)
    }

    fn rows(&self, workspace: &Workspace, has_authors: bool) -> Vec<Row> {
        let Some(drift) = &workspace.status.drift else { return Vec::new() };
        let row = |address: &str,
                   repair: String,
                   attributes: &[String],
                   author: Option<&ChangedBy>| {
            Row::default()
                .cell_if(self.selection.all_namespaces, "NAMESPACE", &workspace.namespace)
                .cell("WORKSPACE", &workspace.name)
                .cell("RESOURCE", address)
                .cell("REPAIR", repair)
                .cell("STATUS", if workspace.drifted() == "True" { "Drifted" } else { "Repaired" })
                .cell("AGE", age(&drift.detected_at))
                .cell("ATTRIBUTES", attributes.join(","))
                .cell_if(
                    has_authors,
                    "CHANGED BY",
                    author.map(ToString::to_string).unwrap_or_default(),
                )
        };
        if drift.resources.is_empty() {
            return vec![row("(outputs)", "Update".into(), &[], None)];
        }
        let each = drift.resources.iter();
        each.map(|it| {
            row(&it.address, format!("{:?}", it.action), &it.attributes, it.changed_by.as_ref())
        })
        .collect()
    }
}

fn data(workspace: &Workspace) -> Value {
    let drift = workspace.status.drift.as_ref();
    json!({
        "namespace": workspace.namespace,
        "name": workspace.name,
        "drifted": workspace.drifted() == "True",
        "lastCheckedAt": workspace.status.last_checked_at,
        "detectedAt": drift.map(|it| &it.detected_at),
        "resources": drift.map_or(&[][..], |it| &it.resources),
    })
}
