//! What a run tells the sources of drift signals about itself.

use std::time::Instant;

use crate::workspace::tenancy::Tenancy;

/// A Workspace whose objects are to be watched.
#[derive(Clone, Copy)]
pub struct Subscriber<'a> {
    pub path: &'a str,
    pub tenancy: &'a Tenancy,
    /// When the run that read the objects began.
    pub checked_at: Instant,
    pub has_applied: bool,
}
