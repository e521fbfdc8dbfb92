//! A Repository's status, which all its loops write.

use kube::{Api, Resource, ResourceExt};
use tokio::sync::Mutex;

use crate::api::condition::{PULL_REQUESTS_READY, RECONCILING, STALLED};
use crate::api::{Failure, Guarded, Reason, Repository, RepositoryStatus};
use crate::operator::reconcile::Context;
use crate::operator::report::{Moment, write_status};

pub struct Status {
    api: Api<Guarded<Repository>>,
    object: Guarded<Repository>,
    /// What it should be, and what was last written.
    both: Mutex<(RepositoryStatus, RepositoryStatus)>,
}

impl Status {
    pub fn new(cx: &Context, object: &Guarded<Repository>) -> Self {
        let api = Api::namespaced(cx.client.clone(), &object.namespace().unwrap_or_default());
        Self { api, object: object.clone(), both: Mutex::new((object.status(), object.status())) }
    }

    /// A write that fails is only logged, and the next update makes up for it.
    pub async fn update(&self, edit: impl FnOnce(&mut RepositoryStatus, Moment)) {
        let (wanted, written) = &mut *self.both.lock().await;
        edit(wanted, Moment::now(self.object.meta().generation));
        if wanted != written {
            match write_status(&self.api, &self.object, wanted).await {
                Ok(_) => *written = wanted.clone(),
                Err(error) => {
                    tracing::warn!(repository = self.object.name_any(), %error, "cannot write the status");
                }
            }
        }
    }

    pub async fn fail(&self, failure: &Failure) {
        self.update(|status, at| set_failed(status, at, failure)).await;
    }

    /// Says whether the forge can be reached, and pull requests planned.
    pub async fn of_pull_requests(&self, result: Result<(), &Failure>) {
        let (reason, message) = match result {
            Ok(()) => (Reason::Watching, "Pull requests are planned"),
            Err(failure) => (failure.reason, failure.message.as_str()),
        };
        self.update(|status, at| {
            at.set(
                &mut status.conditions,
                PULL_REQUESTS_READY,
                Some(result.is_ok()),
                reason,
                message,
            );
        })
        .await;
    }
}

pub fn set_failed(status: &mut RepositoryStatus, at: Moment, failure: &Failure) {
    let Failure { reason, message, .. } = failure;
    let companion = if reason.stalls() { STALLED } else { RECONCILING };
    status.observed_generation = at.generation;
    at.set_ready(&mut status.conditions, Some(false), Some(companion), *reason, message);
}
