//! What the buttons do. Each ends on the Workspace's page.

use axum::Form;
use axum::extract::Path;
use axum::response::Redirect;
use http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::parts::address;
use super::{Asker, Problem, Result};
use crate::views::Workspace;
use crate::views::actions::{Offer, with_request};

#[derive(Deserialize)]
pub struct Consent {
    /// The id of the plan on the screen.
    plan: String,
    #[serde(default)]
    comment: String,
    #[serde(default)]
    r#override: bool,
}

pub async fn approve(
    asker: Asker,
    Path((namespace, name)): Path<(String, String)>,
    Form(consent): Form<Consent>,
) -> Result<Redirect> {
    let workspace = to_change(&asker, &namespace, &name).await?;
    let page = address(&workspace);
    if workspace.plan_id() != Some(&consent.plan) || workspace.is_behind() {
        let advice = "The plan has changed since the page showed it. Read the present plan first.";
        return Err(
            Problem::new(StatusCode::CONFLICT, "Nothing was approved", advice).back_to(page)
        );
    }
    let failed = |error| Problem::from(error).back_to(page.clone());
    let offer = Offer::of(workspace).map_err(failed)?;
    let comment = consent.comment.replace("\r\n", "\n");
    offer
        .approve(&asker.viewer.cluster, comment.trim(), consent.r#override)
        .await
        .map_err(failed)?;
    Ok(Redirect::to(&page))
}

pub async fn control(
    asker: Asker,
    Path((namespace, name, action)): Path<(String, String, String)>,
) -> Result<Redirect> {
    let patch = match action.as_str() {
        "reconcile" => with_request(json!({})),
        "suspend" => json!({"spec": {"suspend": true}}),
        "resume" => with_request(json!({"spec": {"suspend": false}})),
        _ => return Err(Problem::no_page()),
    };
    let workspace = to_change(&asker, &namespace, &name).await?;
    let (page, patched) =
        (address(&workspace), asker.viewer.cluster.patch(&workspace, patch).await);
    patched.map_err(|error| Problem::from(error).back_to(page.clone()))?;
    Ok(Redirect::to(&page))
}

/// A console without sign-in changes nothing, whatever its ServiceAccount may do.
async fn to_change(asker: &Asker, namespace: &str, name: &str) -> Result<Workspace> {
    if asker.viewer.name.is_none() {
        let advice = "Use kubectl furrow, which acts in your own name.";
        return Err(Problem::new(StatusCode::FORBIDDEN, "This console is read-only", advice));
    }
    asker.workspace(namespace, name).await
}
