//! Asking for a run, and following a Workspace until that run has ended.

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, watch_object};

use super::{Error, Result, terminal};
use crate::api::{REQUESTED_AT, Reason};
use crate::views::{Cluster, Workspace};

/// `--wait` and `--timeout`.
#[derive(clap::Args)]
pub struct Waiting<const BY_DEFAULT: bool> {
    /// Wait for the run to end, and fail if it fails
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = if BY_DEFAULT { "true" } else { "false" })]
    #[arg(default_missing_value = "true", action = clap::ArgAction::Set, hide_possible_values = true)]
    pub wait: bool,

    /// How long to wait at most, such as 30s or 1h; 0 is for ever
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = timeout)]
    timeout: Duration,
}

impl<const BY_DEFAULT: bool> Waiting<BY_DEFAULT> {
    /// Watches `workspace` until `is_done`. `None` if it is deleted first.
    pub async fn until(
        &self,
        cluster: &Cluster,
        workspace: &Workspace,
        mut is_done: impl FnMut(&Workspace) -> bool,
    ) -> Result<Option<Workspace>> {
        let mut last = workspace.clone();
        let watch = async {
            let versions = watch_object(cluster.workspaces(&workspace.namespace), &workspace.name);
            let mut versions = pin!(versions.default_backoff());
            while let Some(version) = versions.next().await {
                match version.map(|it| it.map(Workspace::from)) {
                    Ok(Some(now)) if now.meta().uid == workspace.meta().uid => last = now,
                    Ok(_) => break,
                    Err(error) => {
                        tolerate(error)?;
                        continue;
                    }
                }
                if is_done(&last) {
                    return Ok(Some(last.clone()));
                }
            }
            Ok(None)
        };
        let ended = tokio::time::timeout(self.timeout, watch).await;
        ended.unwrap_or_else(|_| {
            Err(Error::new(format!("timed out waiting for {}", last.verdict())))
        })
    }

    /// Waits for the run that `with_request` asked of `workspace`, which is the reply to that
    /// patch. `None` if the Workspace is deleted first.
    pub async fn for_run(
        &self,
        cluster: &Cluster,
        workspace: &Workspace,
    ) -> Result<Option<Workspace>> {
        // Somebody may ask again before our request is answered. The answer to theirs will do.
        let mut tokens = BTreeSet::from_iter(workspace.annotation(REQUESTED_AT).cloned());
        let earlier = &workspace.status.last_handled_reconcile_at;
        let mut is_answered = |now: &Workspace| {
            tokens.extend(now.annotation(REQUESTED_AT).cloned());
            let handled = &now.status.last_handled_reconcile_at;
            handled != earlier && handled.as_ref().is_some_and(|it| tokens.contains(it))
        };
        let (mut answered, mut was_waiting) = (false, false);
        let is_over = |now: &Workspace| {
            answered = is_answered(now);
            // The Workspace runs again by itself, as soon as its upstream is ready.
            answered &= !(now.is(Reason::DependencyNotReady) || was_waiting && now.is_running());
            was_waiting |= now.is(Reason::DependencyNotReady);
            answered || now.is_suspended()
        };
        match self.until(cluster, workspace, is_over).await? {
            Some(now) if !answered => Err(Error::new(suspended(&now))),
            ended => Ok(ended),
        }
    }
}

/// Says how the run of `workspace` has `ended`. A run that failed is an error.
pub fn report(workspace: &Workspace, ended: Option<&Workspace>) -> Result {
    match ended {
        Some(now) if now.has_failed() => return Err(Error::new(now.verdict())),
        Some(now) => terminal::say(now.verdict()),
        None if workspace.meta().deletion_timestamp.is_some() => {
            terminal::say(format_args!("{workspace} deleted"));
        }
        None => return Err(Error::new(format!("{workspace} was deleted meanwhile"))),
    }
    Ok(())
}

pub fn suspended(workspace: &Workspace) -> String {
    format!(
        "{} is suspended, and nothing runs until {}",
        workspace.name,
        workspace.command("resume")
    )
}

/// A watch mends itself after anything but a lack of rights.
fn tolerate(error: watcher::Error) -> Result {
    use watcher::Error::{InitialListFailed, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
            if matches!(status.code, 401 | 403) =>
        {
            Err(Error::Server(status))
        }
        _ => Ok(()),
    }
}

fn timeout(text: &str) -> Result<Duration, humantime::DurationError> {
    humantime::parse_duration(text).map(|it| if it.is_zero() { Duration::MAX } else { it })
}
