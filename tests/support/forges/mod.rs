//! Forges on loopback: the real Gitea, and a GitHub and a GitLab written from their API
//! descriptions. A [`Project`] drives any of them.

mod gitea;
mod github;
mod gitlab;
mod project;
mod records;
mod simulated;

pub use gitea::{Gitea, PASSWORD};
pub use project::{BOT, Method, Project};
pub use simulated::{APP_ID, Simulated, app_key};
