//! `state list` and `state show`. They take no lock.

use super::Result;
use super::cluster::Named;
use super::local::Local;
use super::preview::{self, Preview, Supplied};
use super::terminal::{self, Output};
use crate::addr::{AbsInstance, Target};
use crate::views::Cluster;

#[derive(clap::Subcommand)]
pub enum State {
    /// List the resource instances in the state
    List {
        #[command(flatten)]
        workspace: Named,

        /// Only these resources and modules
        #[arg(value_name = "ADDRESS")]
        addresses: Vec<Target>,

        #[command(flatten)]
        local: Local,

        #[command(flatten)]
        output: Output,
    },
    /// Show one instance, with what is sensitive masked
    Show {
        #[command(flatten)]
        workspace: Named,

        /// The instance, such as 'aws_instance.web[0]'
        address: AbsInstance,

        #[command(flatten)]
        local: Local,
    },
}

impl State {
    pub async fn run(self, cluster: &Cluster) -> Result {
        let (Self::List { workspace, local, .. } | Self::Show { workspace, local, .. }) = &self;
        let workspace = &cluster.get(&workspace.name).await?.reference();
        match &self {
            Self::List { addresses, output, .. } => {
                let list =
                    async |preview: &Preview| preview::list(preview, workspace, addresses).await;
                let found = local.with(cluster, Supplied::new(), list).await??;
                match output.format {
                    Some(format) => format.print(&found),
                    None => found.iter().try_for_each(|it| terminal::print(format!("{it}\n"))),
                }
            }
            Self::Show { address, .. } => {
                let show =
                    async |preview: &Preview| preview::show(preview, workspace, address).await;
                terminal::print(local.with(cluster, Supplied::new(), show).await??)
            }
        }
    }
}
