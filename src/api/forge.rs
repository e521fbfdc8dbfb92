//! The services that host pull requests.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ForgeKind {
    GitHub,
    GitLab,
    Gitea,
}
