//! The state while an apply changes it, and the saving of it.

use std::cell::{Ref, RefCell};
use std::pin::pin;

use futures::future::{Either, select};
use tokio::sync::Notify;

use crate::diag::Diagnostic;
use crate::engine::Saver;
use crate::engine::eval::Pass;
use crate::state::State;

pub(super) struct Ledger {
    state: RefCell<State>,
    unsaved: Notify,
}

impl Ledger {
    pub fn new(state: State) -> Self {
        Self { state: RefCell::new(state), unsaved: Notify::new() }
    }

    pub fn read(&self) -> Ref<'_, State> {
        self.state.borrow()
    }

    /// For what has happened to a remote object: the state is saved as soon as it may be.
    pub fn edit<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        self.unsaved.notify_one();
        self.edit_quietly(change)
    }

    /// For what can wait for the next save.
    pub fn edit_quietly<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        change(&mut self.state.borrow_mut())
    }

    pub fn into_state(self) -> State {
        self.state.into_inner()
    }

    /// Runs `work` to its end, with one save in flight at most. A save is never abandoned, and
    /// after one that fails nothing new is started.
    pub async fn save_during(
        &self,
        work: impl Future<Output = ()>,
        saver: &dyn Saver,
        run: &Pass<'_>,
    ) {
        let finished = Notify::new();
        let work = async {
            work.await;
            finished.notify_one();
        };
        let saving = async {
            loop {
                let due = async {
                    let pause = saver.pause();
                    if !pause.is_zero() {
                        tokio::time::sleep(pause).await;
                    }
                    self.unsaved.notified().await;
                };
                if let Either::Left(_) = select(pin!(finished.notified()), pin!(due)).await {
                    return;
                }
                let state = self.read().clone();
                if let Err(cause) = saver.save(state).await {
                    let failed = Diagnostic::error("The state could not be saved during the apply");
                    run.report(failed.detail(cause.to_string()).transient());
                    return run.halt.cancel();
                }
            }
        };
        futures::join!(work, saving);
    }
}
