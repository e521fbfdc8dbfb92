//! How each Workspace's last run has left it, as far as its dependents care.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::operator::fleet::Fleet;
use crate::operator::report::Exchange;
use crate::workspace::references::Reference;

/// The key is the Workspace's path. A restart empties this, and then every Workspace runs.
#[derive(Default)]
pub struct Standings(Mutex<HashMap<String, Standing>>);

/// A Workspace's dependents are woken when any of this changes.
#[derive(Clone, PartialEq)]
pub struct Standing {
    pub uid: String,
    pub generation: Option<i64>,
    /// The annotation that lets other namespaces refer to the Workspace.
    pub consent: Option<String>,
    pub ready: bool,
    pub revision: Option<String>,
    pub exchange: Exchange,
    /// When its last apply under this leader ended.
    pub applied_at: Option<Instant>,
}

impl Standings {
    /// `standing` is `None` for a Workspace that has gone.
    pub fn set(&self, fleet: &Fleet, workspace: &Reference, standing: Option<Standing>) {
        let before = match standing.clone() {
            Some(standing) => self.all().insert(workspace.path(), standing),
            None => self.all().remove(&workspace.path()),
        };
        // The rest matters only to a dependent that is waiting, and that one plans in any run.
        let for_plans = |it: &Option<Standing>| {
            it.clone().map(|it| Standing { ready: true, revision: None, ..it })
        };
        for path in if before == standing { Vec::new() } else { fleet.followers(workspace) } {
            match for_plans(&before) == for_plans(&standing) {
                true => fleet.wake_for_source(&path),
                false => fleet.wake(&path),
            }
        }
    }

    /// Holds the dependents back because an input has changed, or an apply begins. They are woken
    /// when the Workspace's run ends.
    pub fn mark_not_ready(&self, path: &str) {
        self.all().entry(path.into()).and_modify(|standing| standing.ready = false);
    }

    pub fn get(&self, path: &str) -> Option<Standing> {
        self.all().get(path).cloned()
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Standing>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
