//! Publishes each Workspace's [`ObjectList`] in a ConfigMap, which the console searches.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::ConfigMap;

use super::owned::{Owned, Texts};
use crate::engine::Plan;
use crate::install::Selections;
use crate::operator::fleet::path_of;
use crate::operator::storage::Record;
use crate::state::State;
use crate::workspace::blocking;
use crate::workspace::object_list::{KEY, LABEL, ObjectList};
use crate::workspace::redact::Redactor;

/// A list that has not changed is written again after this long, in case somebody has deleted it.
const REWRITE_AFTER: Duration = Duration::from_hours(1);

/// The lineage and the serial of a state, and the versions in use.
type Basis = (String, u64, Selections);

/// What each list was last made from and when, by the Workspace's path.
#[derive(Default)]
pub struct ObjectLists(Mutex<HashMap<String, (Basis, Instant)>>);

impl ObjectLists {
    /// A failure is only logged, because no run is worth stopping for a search.
    pub async fn publish(
        &self,
        owned: &Owned,
        record: &Record,
        (plan, state): (&Plan, &State),
        redactor: &Redactor,
    ) {
        let path = path_of(&owned.owner);
        let basis = (state.lineage.clone(), state.serial, record.selections.clone());
        let is_current =
            |(known, at): &(Basis, Instant)| *known == basis && at.elapsed() < REWRITE_AFTER;
        if self.written().get(&path).is_some_and(is_current) {
            return;
        }
        let (plan, state, redactor) = (plan.clone(), state.clone(), redactor.clone());
        let (places, selections) = (record.secret_places.clone(), record.selections.clone());
        let list = blocking(move || {
            let redactor = places.redactor_for(&plan, &state, &redactor);
            serde_json::json!(ObjectList::of(&state, &selections, &places, &redactor)).to_string()
        });
        let (data, name) =
            (Texts::from([(KEY.into(), list.await)]), owned.name_with("furrow-objects"));
        match owned.labelled(LABEL).put::<ConfigMap>(&name, data).await {
            Ok(()) => drop(self.written().insert(path, (basis, Instant::now()))),
            Err(failure) => tracing::warn!(workspace = path, "{failure}"),
        }
    }

    pub fn forget(&self, path: &str) {
        self.written().remove(path);
    }

    fn written(&self) -> MutexGuard<'_, HashMap<String, (Basis, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
