//! `discover`, with the cluster's Workspaces as the states.

use futures::{StreamExt, stream};

use super::cluster::{self};
use super::local::Local;
use super::preview::{self, Preview, Supplied};
use super::table::{self, Row};
use super::terminal::{self, Output};
use super::{Error, Result};
use crate::api::Reason;
use crate::inventory::{self, Form, Managed, Object, Search};
use crate::views::Cluster;
use crate::workspace::references::{Kind, Reference};

/// How many states are read at once.
const AT_ONCE: usize = 8;

#[derive(clap::Args)]
pub struct Discover {
    #[command(flatten)]
    search: Search,

    /// Look with the AWS keys in this Secret, and name it in the Workspace. Default: look with your
    /// own environment, and name the Secret aws
    #[arg(long, value_name = "SECRET", value_parser = cluster::name)]
    credentials: Option<String>,

    /// Read the Workspaces of these namespaces alone. Default: all
    #[arg(long, value_name = "NAMESPACES", value_delimiter = ',', value_parser = cluster::name)]
    states_in: Vec<String>,

    /// Go on without the states that you cannot read. Their objects then look unmanaged
    #[arg(long)]
    skip_unreadable: bool,

    #[command(flatten)]
    local: Local,

    #[command(flatten)]
    output: Output,
}

impl Discover {
    pub async fn run(self, cluster: &Cluster) -> Result {
        if self.search.adopt && self.output.format.is_some() {
            return Err(Error::new("-o is for the list; --form chooses what --adopt prints"));
        }
        let work = async |preview: &Preview| self.look(cluster, preview).await;
        self.local.with(cluster, Supplied::new(), work).await?
    }

    async fn look(&self, cluster: &Cluster, preview: &Preview) -> Result {
        let (search, namespace) = (&self.search, &cluster.namespace);
        let secret =
            self.credentials.as_ref().map(|it| Reference::new(Kind::Secret, namespace, it));
        let (identity, environment) = preview::identity(preview, secret.as_ref()).await?;
        let region = search.region(&identity).map_err(Error::new)?;
        let states = self.managed(cluster, preview).await?;
        let adopter = preview.adopter(&identity, environment, region);
        let findings = search.run(&adopter, &states).await.map_err(Error::new)?;
        findings.warnings.iter().for_each(terminal::warn);
        let found = findings.objects;
        terminal::note(inventory::summary(&found, &adopter.region, states.len()));
        if let Some(format) = self.output.format {
            return format.print(&found);
        } else if !search.adopt || found.is_empty() {
            return terminal::print_exactly(listing(&found));
        }
        let adoption = adopter.adopt(&found).await?;
        adoption.warnings.iter().for_each(terminal::warn);
        let namespace = cluster.namespace_is_given.then_some(namespace.as_str());
        let credentials = self.credentials.as_deref().unwrap_or("aws");
        terminal::print(match search.form {
            Some(Form::Hcl) => adoption.hcl(),
            None | Some(Form::Workspace) => {
                adoption.workspace(&search.name, namespace, credentials)
            }
        })
    }

    /// What each state holds.
    async fn managed(&self, cluster: &Cluster, preview: &Preview) -> Result<Vec<Managed>> {
        let mut workspaces = Vec::new();
        let scopes = self.states_in.iter().map(|it| Some(it.as_str()));
        for scope in scopes.chain(self.states_in.is_empty().then_some(None)) {
            workspaces.extend(cluster.list(scope, None).await?);
        }
        // One that has not found its state yet may well have one, and counts as unreadable.
        workspaces.retain(|it| it.status.state.as_ref().is_none_or(|it| it.serial.is_some()));
        let read =
            workspaces.iter().map(async |it| (it, preview::held(preview, &it.reference()).await));
        let mut read = stream::iter(read).buffer_unordered(AT_ONCE);
        let mut states = Vec::new();
        while let Some((workspace, held)) = read.next().await {
            let is_lost = workspace
                .status
                .conditions
                .iter()
                .any(|it| it.reason == Reason::StateLost.to_string());
            let workspace = workspace.reference();
            match held {
                Ok(held) => states.push(held),
                Err(failure) if is_lost || self.skip_unreadable => {
                    terminal::warn(format_args!(
                        "going on without {workspace}: {}",
                        failure.message
                    ));
                }
                Err(failure) => {
                    return Err(Error::new(format!(
                        "cannot read the state of {workspace}, so its objects would look \
                         unmanaged; --skip-unreadable accepts that: {}",
                        failure.message
                    )));
                }
            }
        }
        Ok(states)
    }
}

/// The objects as a table.
pub fn listing(objects: &[Object]) -> String {
    table::render(objects.iter().map(|it| {
        let row = Row::default().cell("TYPE", &it.kind).cell("ID", &it.id).cell("NAME", &it.name);
        row.cell("VPC", it.vpc.as_deref().unwrap_or_default())
    }))
}
