//! What a state session needs from the rest of the operator.

use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::retained::RetainedNotices;
use crate::api::Reason;
use crate::operator::fleet::Fleet;
use crate::operator::leader::Leadership;
use crate::operator::storage::{BlobStore, Journals, Records};

/// What the sessions of all runs share.
pub struct StateServices {
    pub records: Arc<Records>,
    pub blobs: BlobStore,
    pub journals: Journals,
    pub notices: RetainedNotices,
    pub fleet: Arc<Fleet>,
    pub leadership: Leadership,
    /// It is cancelled when the process is about to be killed.
    pub interrupt: CancellationToken,
    /// It is held from finding a state unclaimed until a record says that it is claimed.
    pub claiming: tokio::sync::Mutex<()>,
}

/// Tells a Workspace's users what has happened.
#[async_trait]
pub trait Notifier: Send + Sync {
    async fn tell(&self, reason: Reason, message: &str);
    async fn warn(&self, reason: Reason, message: &str);
}
