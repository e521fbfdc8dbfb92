//! `list`.

use serde_json::json;

use super::Result;
use super::cluster::Selection;
use super::table::{self, Row, age};
use super::terminal::{self, Format};
use crate::views::{Cluster, Workspace, short_revision};

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    selection: Selection,

    /// The form of the list
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Form>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Form {
    Json,
    Yaml,
    Wide,
    Name,
}

impl List {
    pub async fn run(self, cluster: &Cluster) -> Result {
        let all = self.selection.of(cluster).await?;
        let data = || {
            let items: Vec<_> = all.iter().map(Workspace::to_json).collect();
            json!({"apiVersion": "v1", "kind": "List", "items": items})
        };
        match self.output {
            Some(Form::Json) => Format::Json.print(&data()),
            Some(Form::Yaml) => Format::Yaml.print(&data()),
            Some(Form::Name) => all.iter().try_for_each(|it| terminal::print(format!("{it}\n"))),
            Some(Form::Wide) | None => table::print(all.iter().map(|it| self.row(it))),
        }
    }

    fn row(&self, workspace: &Workspace) -> Row {
        let (status, wide) = (&workspace.status, self.output == Some(Form::Wide));
        let created = workspace.meta().creation_timestamp.as_ref();
        Row::default()
            .cell_if(self.selection.all_namespaces, "NAMESPACE", &workspace.namespace)
            .cell("NAME", &workspace.name)
            .cell("READY", workspace.ready())
            .styled("REASON", workspace.reason(), table::colour(workspace))
            .cell("PLAN", workspace.plan_summary())
            .cell("DRIFT", workspace.drifted())
            .cell("REVISION", short_revision(workspace.revision()))
            .cell("AGE", created.map(age).unwrap_or_default())
            .cell_if(wide, "STATE", status.state.as_ref().map_or("", |it| &it.location))
            .cell_if(wide, "MESSAGE", workspace.message())
    }
}
