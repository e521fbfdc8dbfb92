//! What a run tells its caller while it goes on.

use std::time::Duration;

use async_trait::async_trait;

use crate::addr::{AbsInstance, DeposedKey};
use crate::state::State;
use crate::value::Value;

/// Work on one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Refresh,
    Import,
    Read,
    Create,
    Update,
    Delete,
    Forget,
}

/// An operation in a record, and as it starts and ends in a sentence.
pub struct Words {
    pub action: &'static str,
    pub doing: &'static str,
    pub noun: &'static str,
}

impl Operation {
    pub fn words(self) -> Words {
        let (action, doing, noun) = match self {
            Self::Refresh => ("read", "Refreshing state", "Refresh"),
            Self::Import => ("import", "Importing", "Import"),
            Self::Read => ("read", "Reading", "Read"),
            Self::Create => ("create", "Creating", "Creation"),
            Self::Update => ("update", "Modifying", "Modifications"),
            Self::Delete => ("delete", "Destroying", "Destruction"),
            Self::Forget => ("remove", "Forgetting", "Forgetting"),
        };
        Words { action, doing, noun }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Started {
        address: &'a AbsInstance,
        deposed: Option<&'a DeposedKey>,
        operation: Operation,
        /// The object's `id`, if it has one that is not secret.
        id: Option<&'a str>,
    },
    /// Follows every `Started`, after the object's provisioners.
    Finished {
        address: &'a AbsInstance,
        deposed: Option<&'a DeposedKey>,
        operation: Operation,
        id: Option<&'a str>,
        took: Duration,
        succeeded: bool,
    },
    /// A line from a provisioner. One that was given anything sensitive says only that.
    Provisioner { address: &'a AbsInstance, provisioner: &'a str, line: &'a str },
}

/// Hears of progress. It is called on the run's own thread, so it must be quick.
pub trait Observer: Send + Sync {
    fn notice(&self, event: Event<'_>);

    /// Text that was computed from a Secret is about to lose its mark, as an instance's key or
    /// as the id of an import.
    fn unmarked(&self, _secret: &str) {}

    /// A plan is about to read a data source with these arguments. The read may still fail.
    fn reading(&self, _: &AbsInstance, _arguments: &Value) {}
}

/// Hears nothing.
impl Observer for () {
    fn notice(&self, _: Event<'_>) {}
}

/// What came of a create.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// Every later call of [`Saver::save`] has the object.
    InState,
    NotMade,
    /// The object may exist, and the state lacks it.
    Unknown,
}

pub type Refusal = Box<dyn std::error::Error + Send + Sync>;

/// Stores the state while an apply goes on.
#[async_trait]
pub trait Saver: Send + Sync {
    /// Changes made during a call are folded into the next. After a failure nothing new is started.
    async fn save(&self, state: State) -> Result<(), Refusal>;

    /// Is awaited before each change is sent, with the address if it is a create. After a failure
    /// nothing new is started.
    async fn admit(&self, _creating: Option<&AbsInstance>) -> Result<(), Refusal> {
        Ok(())
    }

    /// Follows each create that was admitted.
    fn created(&self, _: &AbsInstance, _: Fate) {}

    /// The least time between the start of the apply, or the end of a call, and the next call.
    fn pause(&self) -> Duration {
        Duration::ZERO
    }
}
