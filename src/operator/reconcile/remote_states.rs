//! Links a Workspace to those whose states it reads with `terraform_remote_state`.
//!
//! A state that no Workspace has is only read. So is its own, and one whose Workspace is in another
//! shard, has not consented, or depends on this one.

use std::collections::{BTreeMap, BTreeSet};

use super::run::Run;
use super::{dependencies, open_state};
use crate::addr::AbsInstance;
use crate::api::Failure;
use crate::backend::{DEFAULT_WORKSPACE, Settings};
use crate::operator::fleet::{path_of, reference_to};
use crate::operator::leader::shard::shard_of;
use crate::operator::storage::Record;
use crate::value::Value;
use crate::workspace::causes::Upstreams;
use crate::workspace::load::Loaded;

/// `reads` has the arguments of each data source. Unless the plan `is_complete`, it may not have
/// come to all of them, and so no link is dropped.
pub async fn link(
    run: &Run<'_>,
    record: &mut Record,
    loaded: &Loaded,
    reads: BTreeMap<AbsInstance, Value>,
    is_complete: bool,
) -> Result<Upstreams, Failure> {
    let (cx, mut upstreams, mut circular) = (run.cx, Upstreams::new(), BTreeSet::new());
    // A destroy keeps the links that it had, and has already waited for its dependents.
    if run.is_leaving {
        return Ok(upstreams);
    }
    for (address, arguments) in reads {
        let Some(claim) = claim_of(run, loaded, &arguments).await else { continue };
        let has_state = |other: &Record| !other.released && other.claim() == Some(&claim);
        let owner =
            cx.records.workspaces_where(&cx.fleet, &run.uid, has_state).pop().filter(|it| {
                shard_of(it) == shard_of(run.workspace)
                    && reference_to(it).check_consent(&**it, &run.namespace).is_ok()
            });
        match owner {
            Some(owner) if dependencies::leads_back(run, &owner) => {
                circular.extend([path_of(&owner)])
            }
            owner => upstreams.extend(owner.map(|it| (address, path_of(&it)))),
        }
    }
    let mut linked = BTreeSet::from_iter(upstreams.values().cloned());
    if !is_complete {
        linked.extend(&record.state_upstreams - &circular);
        circular.extend(&record.circular_reads - &linked);
    }
    record.circular_reads = circular;
    if record.state_upstreams != linked {
        record.state_upstreams = linked;
        dependencies::follow(run, record)?;
    }
    Ok(upstreams)
}

/// It is `None` for a state that no Workspace can have, and for settings that the read will refuse too.
async fn claim_of(run: &Run<'_>, loaded: &Loaded, arguments: &Value) -> Option<String> {
    let kind = arguments.get("backend")?.as_str().filter(|kind| *kind == "s3")?;
    let settings = Settings::from_value(kind, arguments.get("config")?).ok()?;
    let workspace = arguments.get("workspace").and_then(Value::as_str).unwrap_or(DEFAULT_WORKSPACE);
    let opener = open_state::opener(run, loaded.context.clone());
    Some(opener.open(opener.backend(Some(settings), workspace)).await.ok()?.claim)
}
