//! Runs the Workspaces that are suspected of crashing the operator one at a time, before all others.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tokio::sync::OnceCell;

use super::crashes::CrashMarkers;
use crate::operator::fleet::Fleet;

const POLL_EVERY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Suspects {
    /// The paths of those whose run alone has not ended.
    left: OnceLock<Mutex<BTreeSet<String>>>,
    turn: tokio::sync::Mutex<()>,
    all_done: OnceCell<()>,
}

/// No other run starts until this is dropped.
pub struct Alone<'a> {
    suspects: &'a Suspects,
    path: &'a str,
    _turn: tokio::sync::MutexGuard<'a, ()>,
}

impl Suspects {
    /// Waits until the Workspace may run. A suspect gets its turn alone, and any other waits until
    /// every suspect has had one. Call it once the fleet is listed.
    pub async fn clear<'a>(
        &'a self,
        markers: &CrashMarkers,
        fleet: &Fleet,
        path: &'a str,
    ) -> Option<Alone<'a>> {
        self.left.get_or_init(|| {
            markers.retain(|path, uid| fleet.find(path, uid).is_some());
            Mutex::new(markers.suspects())
        });
        if self.left().contains(path) {
            let turn = self.turn.lock().await;
            if self.left().contains(path) {
                tracing::warn!(
                    workspace = path,
                    "after repeated crashes, this Workspace runs alone"
                );
                return Some(Alone { suspects: self, path, _turn: turn });
            }
        }
        let all_done = async || {
            while self.left().iter().any(|suspect| fleet.get(suspect).is_some()) {
                tokio::time::sleep(POLL_EVERY).await;
            }
        };
        self.all_done.get_or_init(all_done).await;
        None
    }

    fn left(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.left.get_or_init(Mutex::default).lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Alone<'_> {
    /// Lets every run start although this one goes on. No later suspect could then be alone either.
    pub fn give_way(self) {
        self.suspects.left().clear();
    }
}

impl Drop for Alone<'_> {
    fn drop(&mut self) {
        self.suspects.left().remove(self.path);
    }
}
