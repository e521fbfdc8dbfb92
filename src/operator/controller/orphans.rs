//! Releases the records of Workspaces that have gone without the operator, because somebody removed
//! their finalizers. A record with unfinished work stays for the next Workspace on its state.

use std::time::Duration;

use super::runner::Runner;
use crate::api::Failure;
use crate::operator::fleet::path_of;
use crate::operator::state::heirs;

/// Looking costs no request while every record has its Workspace.
const LOOK_EVERY: Duration = Duration::from_secs(5);

/// It returns only when this process is no longer the leader.
pub async fn keep_releasing(runner: &Runner) {
    let cx = &runner.cx;
    cx.fleet.until_listed().await;
    while cx.leadership.is_held().await {
        for (uid, path) in cx.records.matching(|record| !record.released) {
            let is_orphan = cx.fleet.has_listed(&path) && cx.fleet.find(&path, &uid).is_none();
            // An apply goes on to its end even if its Workspace has gone.
            if is_orphan
                && !cx.records.is_open(&uid)
                && let Err(failure) = release(runner, &uid, &path).await
            {
                tracing::warn!(
                    workspace = path,
                    "cannot release the record of a deleted Workspace: {failure}"
                );
            }
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

async fn release(Runner { cx, shard, .. }: &Runner, uid: &str, path: &str) -> Result<(), Failure> {
    // The watch may be behind, so only the API server can say that the Workspace has gone.
    if shard.read_workspace(path, uid).await?.is_some() || !shard.adopt_record(uid, path).await? {
        return Ok(());
    }
    let mut record = cx.records.open(uid, path).await?;
    record.release(&cx.blobs).await?;
    cx.memories().remove(uid);
    heirs(&cx.state_services, uid, &record).iter().for_each(|heir| cx.fleet.wake(&path_of(heir)));
    Ok(())
}
