//! Ephemeral resources: opened when a run comes to them, renewed while it lasts, closed at its end.

use std::cell::RefCell;
use std::time::SystemTime;

use tokio::sync::{Mutex, Notify};

use super::{Each, Frame, Outcome, Pass};
use crate::addr::{AbsInstance, InstanceKey};
use crate::config::Resource;
use crate::diag::Diagnostics;
use crate::provider::{Ephemeral, Reply, contract};
use crate::value::Marks;

#[derive(Default)]
pub(super) struct Opened {
    /// Waiting to be taken into `held`, which a renewal may have locked.
    new: RefCell<Vec<Open>>,
    added: Notify,
    held: Mutex<Vec<Open>>,
}

type Open = (AbsInstance, Box<dyn Ephemeral>);

impl<'a> Pass<'a> {
    /// Gives one instance its value. It is not opened if it is `deferred` or its arguments are unknown.
    pub async fn open(
        &self,
        frame: &Frame<'a>,
        resource: &'a Resource,
        (key, each): (InstanceKey, Each),
        deferred: bool,
    ) -> Outcome {
        let address = resource.address.in_instance(&frame.address).instance(key.clone());
        let scope = self.scope(frame).within(each);
        let subject = scope.subject(resource, address).await?;
        scope.preconditions(resource, &key)?;
        let config = scope.arguments(resource, &subject.schema.block)?;
        subject.validate(&config).await?;
        let plain = config.unmarked_deep();
        let value = if deferred || !config.is_wholly_known() {
            contract::deferred_data(&subject.schema.block, &plain)
        } else {
            let reply = subject.client.open(subject.ty(), &plain).await;
            let (value, handle) = subject.settle(&[&config], reply)?;
            self.opened.new.borrow_mut().push((subject.address.clone(), handle));
            self.opened.added.notify_one();
            value
        };
        let value = subject.marked(&value, &[&config]).with_marks(Marks::EPHEMERAL);
        frame.set_instance(&resource.address, &key, value.clone());
        scope.postconditions(resource, &key, &value)
    }

    /// Never ends.
    pub(super) async fn keep_renewing(&self) {
        let mut held = self.opened.held.lock().await;
        let mut failed = Vec::new();
        loop {
            held.append(&mut self.opened.new.borrow_mut());
            let due = held.iter().enumerate().filter(|(at, _)| !failed.contains(at));
            let Some((time, at)) = due.filter_map(|(at, (_, it))| Some((it.renew_at()?, at))).min()
            else {
                self.opened.added.notified().await;
                continue;
            };
            let wait = time.duration_since(SystemTime::now()).unwrap_or_default();
            if tokio::time::timeout(wait, self.opened.added.notified()).await.is_err() {
                let (address, handle) = &mut held[at];
                let reply = handle.renew().await;
                failed.extend(reply.has_errors().then_some(at));
                self.report(problems(address, reply));
            }
        }
    }

    /// The last to be opened is closed first, as it may rest on the others.
    pub(super) async fn close_all(&self) {
        let mut held = self.opened.held.lock().await;
        held.append(&mut self.opened.new.borrow_mut());
        while let Some((address, handle)) = held.pop() {
            self.report(problems(&address, handle.close().await));
        }
    }
}

fn problems(address: &AbsInstance, reply: Reply<()>) -> Diagnostics {
    reply.problems.into_iter().map(|problem| problem.diagnostic.about(address)).collect()
}
