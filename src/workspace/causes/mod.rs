//! Finds the cause of every change in a plan, and the way back from it to what has moved.
//!
//! The plan is made again from the same answers, with one thing after another put back as it was
//! when the resources last matched: the requests, the inputs, other Workspaces' outputs, and the
//! answers of data sources. What each step takes out of the plan has that step's cause. What is
//! left at the end was changed outside.
//!
//! | file | job |
//! | --- | --- |
//! | `settled` | keeps the inputs that the resources last matched |
//! | `since` | says what has changed since then |
//! | `named_files` | finds the files that only providers and provisioners read |
//! | `replays` | makes the plans to compare |
//! | `attribution` | compares them, and gives each attribute its causes |
//! | `remainder` | finds a cause for what the comparison leaves over |
//! | `trace` | follows one value back through the configuration |
//! | `roots` | says what has moved at the end of such a way |
//! | `explain`, `explanation` | turn all that into masked data, and that into text |

mod attribution;
mod explain;
mod explanation;
mod named_files;
mod remainder;
mod replays;
mod roots;
mod settled;
mod since;
mod trace;

use std::sync::Arc;

pub use attribution::{Attribute, Attribution, Item, Subject};
pub use explain::explain;
pub use explanation::{Explained, Explanation};
pub use roots::Surroundings;
pub use settled::{Settled, Upstreams};
pub use since::Since;

use self::replays::Replays;
use crate::diag::Diagnostic;
use crate::engine::{Engine, Plan};
use crate::state::State;

/// A plan's causes, with the plans that they were found from.
pub struct Causes {
    pub attribution: Attribution,
    replays: Replays,
    since: Option<Since>,
}

/// `plan` must have been made by `engine` from `stored`, and have kept its evaluation.
///
/// Without `since`, nobody knows what the inputs were. Then a change is an edit unless a data source
/// or a change made outside explains it. This fails only if the engine is stopped.
pub async fn find(
    engine: &Engine,
    plan: Arc<Plan>,
    stored: &State,
    since: Option<Since>,
) -> Result<Causes, Diagnostic> {
    let replays = Replays::make(engine, plan, stored, since.as_ref()).await?;
    let attribute = move || {
        let mut attribution = Attribution::of(&replays, since.is_some());
        if let Some(since) = &since {
            remainder::attribute(&mut attribution, &replays.plan, since);
        }
        Causes { attribution, replays, since }
    };
    Ok(super::blocking(attribute).await)
}
