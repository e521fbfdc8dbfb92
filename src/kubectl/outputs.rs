//! `outputs`.

use std::io::{self, IsTerminal};

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use serde_json::{Map, Value};

use super::cluster::Named;
use super::terminal::{self, Output};
use super::{Error, Result};
use crate::views::{Cluster, Workspace};
use crate::workspace::references::check_name;

#[derive(clap::Args)]
pub struct Outputs {
    #[command(flatten)]
    workspace: Named,

    /// Print this output alone: a string as it is, and anything else as JSON
    #[arg(value_name = "OUTPUT")]
    only: Option<String>,

    /// Also show the sensitive outputs, from the Secret that spec.outputs.secretName names
    #[arg(long)]
    show_sensitive: bool,

    #[command(flatten)]
    output: Output,
}

impl Outputs {
    pub async fn run(self, cluster: &Cluster) -> Result {
        let workspace = cluster.get(&self.workspace.name).await?;
        let outputs = self.read(cluster, &workspace).await?;
        let hint =
            if self.show_sensitive { "" } else { " A sensitive one needs --show-sensitive." };
        let Some(name) = &self.only else {
            if outputs.is_empty() {
                terminal::note(format_args!("{} shows no output.{hint}", workspace.name));
            }
            let lines = outputs.iter().map(|(name, value)| format!("{name} = {value}\n"));
            return match self.output.format {
                Some(format) => format.print(&outputs),
                None => terminal::print(lines.collect::<String>()),
            };
        };
        let missing = || Error::new(format!("{} shows no output {name:?}.{hint}", workspace.name));
        match (outputs.get(name).ok_or_else(missing)?, self.output.format) {
            (value, Some(format)) => format.print(value),
            // A script needs the very text, and has no screen to protect.
            (Value::String(text), None) if !io::stdout().is_terminal() => {
                terminal::print_exactly(format!("{text}\n"))
            }
            (Value::String(text), None) => terminal::print(format!("{text}\n")),
            (value, None) => terminal::print(format!("{value}\n")),
        }
    }

    /// The status has the outputs with their types. The objects have text, but also the large ones.
    async fn read(&self, cluster: &Cluster, workspace: &Workspace) -> Result<Map<String, Value>> {
        let objects = workspace.spec().ok().and_then(|spec| spec.outputs).unwrap_or_default();
        let texts = match (self.show_sensitive, objects.secret_name, objects.config_map_name) {
            (true, Some(name), _) => {
                check_name(&name)?;
                let api = Api::<Secret>::namespaced(cluster.client.clone(), &workspace.namespace);
                let data = api.get(&name).await?.data.into_iter().flatten();
                data.map(|(key, it)| (key, String::from_utf8_lossy(&it.0).into_owned())).collect()
            }
            (true, None, _) => {
                return Err(Error::new(
                    "sensitive outputs are published only to spec.outputs.secretName, which is \
                     not set",
                ));
            }
            (false, _, Some(name)) => {
                cluster.config_map(workspace, &name).await.unwrap_or_default()
            }
            (false, _, None) => Default::default(),
        };
        let mut outputs: Map<_, _> =
            texts.into_iter().map(|(name, it)| (name, value(it))).collect();
        outputs.extend(workspace.status.outputs.clone());
        Ok(outputs)
    }
}

/// A password may look like a number, so only lists and objects are taken for JSON.
fn value(text: String) -> Value {
    let parsed = serde_json::from_str::<Value>(&text).ok();
    parsed
        .filter(|it| {
            (it.is_array() || it.is_object())
                && serde_json::to_string(it).is_ok_and(|it| it == text)
        })
        .unwrap_or(text.into())
}
