//! `replace` and `unlock`, which add to `spec.requests`.

use serde_json::json;

use super::cluster::Named;
use super::wait::{self, Waiting};
use super::{Error, Result, terminal};
use crate::addr::AbsInstance;
use crate::api::{ApplyMode, Operation, Reason, Request};
use crate::views::{Cluster, Workspace, actions};

/// The definition's limit on `spec.requests`.
const MAX_REQUESTS: usize = 100;
/// Each conflict means that another writer got through, so only a storm of them outlasts this.
const MAX_CONFLICTS: usize = 50;

#[derive(clap::Args)]
pub struct Replace {
    #[command(flatten)]
    workspace: Named,

    /// Resource instances, such as 'aws_instance.web[0]'
    #[arg(required = true, value_name = "ADDRESS")]
    addresses: Vec<AbsInstance>,

    #[command(flatten)]
    waiting: Waiting<true>,
}

#[derive(clap::Args)]
pub struct Unlock {
    #[command(flatten)]
    workspace: Named,

    /// The id of the lock. Default: the one that the Workspace is waiting for, after a question
    lock_id: Option<String>,

    /// Do not ask
    #[arg(short, long)]
    yes: bool,

    #[command(flatten)]
    waiting: Waiting<true>,
}

impl Replace {
    pub async fn run(self, cluster: &Cluster) -> Result {
        let workspace = cluster.get(&self.workspace.name).await?;
        let addresses = self.addresses.iter().map(ToString::to_string).collect();
        submit(cluster, workspace, "replace", Operation::Replace(addresses), &self.waiting).await
    }
}

impl Unlock {
    pub async fn run(self, cluster: &Cluster) -> Result {
        let workspace = cluster.get(&self.workspace.name).await?;
        if workspace.spec()?.apply == ApplyMode::Never {
            return Err(Error::new("spec.apply is Never, under which Furrow removes no lock"));
        }
        let id = match &self.lock_id {
            Some(id) => id.clone(),
            None => self.offer(&workspace)?,
        };
        submit(cluster, workspace, "unlock", Operation::ForceUnlock(id), &self.waiting).await
    }

    /// The id of the lock that the status tells of, if the user wants that one removed.
    fn offer(&self, workspace: &Workspace) -> Result<String> {
        let advice = workspace.message().rsplit_once("forceUnlock: ");
        let id = advice.and_then(|(_, rest)| rest.split_once('}')).map(|(id, _)| id);
        let Some(id) = id.filter(|_| workspace.is(Reason::StateLocked)) else {
            let (name, reason) = (&workspace.name, workspace.reason());
            return Err(Error::new(format!("{name} is {reason}, and names no lock; give its id")));
        };
        terminal::note(workspace.message());
        let question = format!(
            "If its holder is still at work, that can corrupt the state. Remove lock {id}?"
        );
        if !self.yes && !terminal::confirm(&question)? {
            return Err(Error::new("the lock stays: the answer was not yes"));
        }
        Ok(id.into())
    }
}

async fn submit(
    cluster: &Cluster,
    workspace: Workspace,
    verb: &str,
    operation: Operation,
    waiting: &Waiting<true>,
) -> Result {
    let id = format!("{verb}-{:08x}", rand::random::<u32>());
    let add = |requests: &mut Vec<Request>, handled: &[String]| {
        // Only when it must be: a handled request may be in Git, and its loss a difference.
        if requests.len() >= MAX_REQUESTS {
            requests.retain(|request| !handled.contains(&request.id));
        }
        requests.push(Request { id: id.clone(), operation: operation.clone() });
    };
    let workspace = edit(cluster, workspace, add).await?;
    terminal::say(format_args!("{workspace} {verb} requested: {id}"));
    if workspace.is_suspended() {
        terminal::warn(wait::suspended(&workspace));
    }
    if workspace.is_suspended() || !waiting.wait {
        return Ok(());
    }
    match waiting.for_run(cluster, &workspace).await? {
        // Left in place, a mistyped address would stall the Workspace until somebody edits it.
        Some(now) if now.is(Reason::InvalidRequest) && now.message().contains(&id) => {
            let refusal = Error::new(format!("{}. It has been withdrawn", now.message()));
            edit(cluster, now, |requests, _| requests.retain(|request| request.id != id)).await?;
            Err(refusal)
        }
        ended => wait::report(&workspace, ended.as_ref()),
    }
}

/// Lets `change` edit the requests, given the ids of those that are handled. A merge patch replaces
/// the whole list, so this starts over if anybody else has written meanwhile.
async fn edit(
    cluster: &Cluster,
    mut workspace: Workspace,
    change: impl Fn(&mut Vec<Request>, &[String]),
) -> Result<Workspace> {
    let mut conflicts = 0;
    loop {
        let mut requests = workspace.spec()?.requests;
        change(&mut requests, &workspace.status.handled_requests);
        let metadata = json!({"resourceVersion": workspace.meta().resource_version});
        let patch = json!({"metadata": metadata, "spec": {"requests": requests}});
        match cluster.patch(&workspace, actions::with_request(patch)).await {
            Err(Error::Server(status)) if status.code == 409 && conflicts < MAX_CONFLICTS => {
                conflicts += 1;
                workspace = cluster.get(&workspace.name).await?;
            }
            patched => return patched,
        }
    }
}
