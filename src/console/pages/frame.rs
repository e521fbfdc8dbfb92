//! What stands around every page.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use crate::console::viewer::Viewer;
use crate::workspace::text::harmless;

const SECTIONS: [(&str, &str); 4] = [
    ("/", "Workspaces"),
    ("/repositories", "Repositories"),
    ("/find", "Find"),
    ("/versions", "Versions"),
];

#[derive(Clone)]
pub struct Page {
    title: String,
    /// Pages of one shape have the same live parts. The script loads a page again if it changes.
    shape: String,
    body: Markup,
}

pub struct Frame {
    pub path: String,
    pub viewer: Option<Arc<Viewer>>,
    /// Whether the script is to keep the page up to date.
    pub is_live: bool,
    pub has_sign_in: bool,
}

impl Page {
    pub fn new(title: &str, body: Markup) -> Self {
        Self { title: title.into(), shape: "page".into(), body }
    }

    #[must_use]
    pub fn with_shape(self, shape: String) -> Self {
        Self { shape, ..self }
    }
}

/// The server finds it there, and frames it.
impl IntoResponse for Page {
    fn into_response(self) -> Response {
        axum::Extension(self).into_response()
    }
}

impl Frame {
    /// Characters that would reorder or hide text are spelt out, wherever they stand.
    pub fn around(&self, page: Page) -> String {
        let current = SECTIONS.iter().rfind(|(path, _)| self.path.starts_with(path));
        let document = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (page.title) " · Furrow" }
                    link rel="icon" href="/assets/logo.svg";
                    link rel="stylesheet" href="/assets/console.css";
                    script type="module" src="/assets/console.js" {}
                }
                body {
                    a.skip href="#main" { "Skip to the content" }
                    header.top {
                        a.brand href="/" { img src="/assets/logo.svg" alt=""; "Furrow" }
                        nav aria-label="Sections" {
                            @for section @ (path, name) in &SECTIONS {
                                a href=(path) aria-current=[(current == Some(section)).then_some("page")] {
                                    (name)
                                }
                            }
                        }
                        (self.person())
                    }
                    #connection role="status" {}
                    main #main tabindex="-1" data-shape=[self.is_live.then_some(&page.shape)] {
                        (page.body)
                    }
                }
            }
        };
        harmless(&document.into_string())
    }

    fn person(&self) -> Markup {
        html! {
            @if let Some(viewer) = &self.viewer {
                .person {
                    span { (viewer.name.as_deref().unwrap_or("Read-only")) }
                    @if self.has_sign_in {
                        form method="post" action="/auth/sign-out" { button.plain { "Sign out" } }
                    }
                }
            }
        }
    }
}
