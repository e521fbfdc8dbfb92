//! The entries of `spec.requests` that act on the state. Each id runs once.

use futures::FutureExt;

use super::services::Notifier;
use super::session::StateSession;
use crate::api::{Failure, Operation, Reason, Request, WorkspaceSpec};
use crate::backend;
use crate::operator::storage::Record;
use crate::state::{EditError, State};
use crate::workspace::location::StateHandle;
use crate::workspace::spec::{addresses, invalid_request, pending_requests};

/// How many ids are remembered after they have left the spec.
const MAX_REMEMBERED: usize = 1000;

/// The requests of one run.
pub struct Requests<'a> {
    pub spec: &'a WorkspaceSpec,
    /// Whether the gate lets requests run. If it does not, they all stay pending.
    pub are_allowed: bool,
    pub notifier: &'a dyn Notifier,
}

impl<'a> Requests<'a> {
    /// Removes the named locks from whichever of `handles` has them.
    pub async fn force_unlock(
        &self,
        session: &mut StateSession,
        handles: &[&StateHandle],
    ) -> Result<(), Failure> {
        for request in self.runnable(&session.record) {
            let Operation::ForceUnlock(id) = &request.operation else { continue };
            let mut result = format!("nothing was done, as the state has no lock {id:?}");
            for handle in handles {
                match handle.store.force_unlock(id).await {
                    Ok(()) => result = format!("removed the lock {id}"),
                    Err(backend::Error::NotLocked { .. } | backend::Error::OtherLock { .. }) => {}
                    Err(error) => return Err(error.into()),
                }
            }
            self.finish(session, request, &result).await?;
        }
        Ok(())
    }

    /// A `restore` that comes with a new Workspace was meant for an earlier one, unless the state is
    /// gone or corrupt. Running it would drop from the state everything that was made since.
    pub async fn skip_old_restores(
        &self,
        session: &mut StateSession,
        handle: &StateHandle,
    ) -> Result<(), Failure> {
        for request in pending_requests(self.spec, &session.record.handled_requests) {
            let is_restore = matches!(request.operation, Operation::Restore(_));
            if is_restore && session.record.state.is_none() && is_sound(handle).await? {
                self.finish(session, request, "nothing was done, as it came with a new Workspace")
                    .await?;
            }
        }
        Ok(())
    }

    pub async fn restore(
        &self,
        session: &mut StateSession,
        handle: &StateHandle,
    ) -> Result<(), Failure> {
        for request in self.runnable(&session.record) {
            let Operation::Restore(version) = &request.operation else { continue };
            session.check_unclaimed(handle).await?;
            let restore = async |session: &mut StateSession| {
                handle.store.restore(version).await?;
                let state = handle.store.read().await?.unwrap_or_default();
                session.claim(handle, &state).await?;
                self.finish(session, request, &format!("restored the version {version}")).await
            };
            session.with_lock(handle, "Restore", restore).boxed().await?;
        }
        Ok(())
    }

    /// Returns the state as it is afterwards.
    pub async fn untaint(
        &self,
        session: &mut StateSession,
        handle: &StateHandle,
        mut state: State,
    ) -> Result<State, Failure> {
        for request in self.runnable(&session.record) {
            let Operation::Untaint(instances) = &request.operation else { continue };
            let instances = addresses(&request.id, instances)?;
            let untaint = async |session: &mut StateSession| {
                let mut state = session.read(handle).await?;
                for instance in &instances {
                    match state.untaint(instance) {
                        Ok(()) | Err(EditError::NotTainted(_)) => {}
                        Err(error) => return Err(invalid_request(&request.id, error)),
                    }
                }
                state.serial = handle.store.write(&state).await?.serial;
                session.claim(handle, &state).await?;
                self.finish(session, request, "the instances are not tainted now").await?;
                Ok(state)
            };
            state = session.with_lock(handle, "Untaint", untaint).boxed().await?;
        }
        Ok(state)
    }

    async fn finish(
        &self,
        session: &mut StateSession,
        request: &Request,
        result: &str,
    ) -> Result<(), Failure> {
        mark_handled(&mut session.record, self.spec, &request.id);
        session.record.save().await?;
        self.notifier
            .tell(Reason::RequestHandled, &format!("Request {}: {result}", request.id))
            .await;
        Ok(())
    }

    fn runnable(&self, record: &Record) -> Vec<&'a Request> {
        if self.are_allowed {
            pending_requests(self.spec, &record.handled_requests)
        } else {
            Vec::new()
        }
    }
}

/// The ids in the spec whose requests have run.
pub fn handled(record: &Record, spec: &WorkspaceSpec) -> Vec<String> {
    let ids = spec.requests.iter().map(|request| request.id.clone());
    ids.filter(|id| record.handled_requests.contains(id)).collect()
}

pub fn mark_handled(record: &mut Record, spec: &WorkspaceSpec, id: &str) {
    let handled = &mut record.handled_requests;
    handled.push(id.into());
    let has_left_spec = |id: &String| !spec.requests.iter().any(|request| request.id == *id);
    if let Some(oldest) = handled.iter().position(has_left_spec)
        && handled.len() > MAX_REMEMBERED
    {
        handled.remove(oldest);
    }
}

/// Whether the state exists and can be read.
async fn is_sound(handle: &StateHandle) -> Result<bool, Failure> {
    match handle.store.read().await {
        Ok(state) => Ok(state.is_some()),
        Err(backend::Error::Vanished { .. } | backend::Error::Unreadable { .. }) => Ok(false),
        Err(error) => Err(error.into()),
    }
}
