//! Finds the edits that might make a configuration agree with an object that was changed outside.
//!
//! Nothing here plans, and nothing here is trusted: an edit is only a guess until its caller has
//! planned it and compared the [`Changes`].
//!
//! | file | job |
//! | --- | --- |
//! | `changes` | what a plan changes, in a form that two plans can be compared in |
//! | `drifted` | which of those changes undo drift, and which can never be patched |
//! | `blocks` | finds the argument or the nested block that makes an attribute |
//! | `trace` | follows an expression back, and gives an edit for each place on the way |
//! | `variables` | the same for the places that give a variable its value |
//! | `frame` | what the names in an expression mean, and which objects it depends on |
//! | `edit`, `splice`, `literal` | an edit, its changes to a text, and values as text |
//! | `draft` | the edits that have been accepted, and their diff |

mod blocks;
mod changes;
mod draft;
mod drifted;
mod edit;
mod frame;
mod literal;
mod splice;
mod trace;
mod variables;

pub use blocks::{Candidates, candidates};
pub use changes::Changes;
pub use draft::{Draft, Editor, Originals};
pub use drifted::{Drifted, drifted};
pub use edit::Edit;
