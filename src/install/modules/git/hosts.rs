//! Keeps Git to a list of hosts. Left to itself it goes wherever a redirect or a submodule says.

use url::Url;

use super::Git;
use crate::install::error::{Error, Result};
use crate::install::{Session, http};

/// What Git appends to a repository's URL for its first request.
const REFS: &str = "/info/refs";

impl Session {
    /// Does `work`. If Git was redirected and might not follow, we do, and it starts again there.
    pub(super) fn following<T>(
        &self,
        url: &Url,
        mut git: Git,
        work: impl Fn(&Git) -> Result<T>,
    ) -> Result<T> {
        match work(&git) {
            Err(Error::Git(said)) if self.hosts.are_limited() && said.contains("error: 30") => {
                let mut refs = http::under(url, &["info", "refs"]);
                refs.set_query(Some("service=git-upload-pack"));
                let mut moved = self.web().get(&refs)?.url().clone();
                moved.set_query(None);
                let _ = (moved.set_username(""), moved.set_password(None));
                let moved = moved.as_str().strip_suffix(REFS).ok_or(Error::Git(said))?;
                self.hosts.check_address(moved)?;
                git.change("remote.origin.url", moved);
                work(&git)
            }
            done => done,
        }
    }
}

impl Git {
    /// Gives a setting another value. Setting it again would add a second one.
    fn change(&mut self, key: &str, value: &str) {
        let is_its = |n: &usize| self.environment[&format!("GIT_CONFIG_KEY_{n}")] == key;
        if let Some(n) = (0..self.settings).rev().find(is_its) {
            self.environment.insert(format!("GIT_CONFIG_VALUE_{n}"), value.into());
        }
    }
}
