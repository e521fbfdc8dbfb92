//! The pages. Maud escapes every text that they show.
//!
//! The script in the browser asks for the open page again every two seconds, and swaps the parts that
//! are marked `data-live`. Other parts, such as a plan, stay as they were while somebody reads them.

mod actions;
mod approval;
mod find;
mod fleet;
mod frame;
mod parts;
mod plan;
mod problem;
mod repositories;
mod run;
mod stack;
mod versions;
mod workspace;

use std::sync::Arc;

use axum::Router;
use axum::extract::FromRequestParts;
use axum::routing::{get, post};
use http::request::Parts;

pub use self::frame::{Frame, Page};
pub use self::problem::Problem;
use super::viewer::Viewer;
use crate::views::Workspace;
use crate::workspace::references::{Kind, Reference};

/// The header of the script's requests. It holds the shape of the page that is on the screen.
pub const POLL: &str = "furrow-poll";

type Result<T = Page> = std::result::Result<T, Problem>;

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/", get(fleet::show))
        .route("/workspaces/{namespace}/{name}", get(workspace::show))
        .route("/workspaces/{namespace}/{name}/runs/{number}", get(run::show))
        .route("/workspaces/{namespace}/{name}/approve", post(actions::approve))
        .route("/workspaces/{namespace}/{name}/{action}", post(actions::control))
        .route("/repositories", get(repositories::list))
        .route("/repositories/{namespace}/{name}", get(repositories::show))
        .route("/find", get(find::show))
        .route("/versions", get(versions::show))
        .fallback(async || Problem::no_page())
}

/// What every page knows of its request.
struct Asker {
    viewer: Arc<Viewer>,
    /// The shape of the page on the screen, if the script asks. It then needs only the live parts.
    poll: Option<String>,
}

impl<S: Sync> FromRequestParts<S> for Asker {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        let viewer = request.extensions.get().cloned().ok_or_else(Problem::no_page)?;
        let poll = request.headers.get(POLL).map(|it| it.to_str().unwrap_or_default().into());
        Ok(Self { viewer, poll })
    }
}

impl Asker {
    async fn workspace(&self, namespace: &str, name: &str) -> Result<Workspace> {
        let reference = Reference::new(Kind::Workspace, namespace, name);
        reference.check_names().map_err(|_| Problem::no_page())?;
        self.enter(namespace).await?;
        let found = self.viewer.cluster.find(&reference).await?;
        found.ok_or_else(|| Problem::gone(&reference.to_string()))
    }

    async fn enter(&self, namespace: &str) -> Result<()> {
        self.viewer.visit(namespace).await?.then_some(()).ok_or_else(|| Problem::outside(namespace))
    }
}
