//! The identities behind the names in `profile = "NAME"`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Error, Identity};

/// The profile that stands for the identity itself, unless it is given one of its own.
pub const DEFAULT_PROFILE: &str = "default";

#[derive(Clone, Default)]
pub(super) struct Profiles {
    identities: BTreeMap<String, Identity>,
    /// The names that the configuration is known to use.
    expected: BTreeSet<String>,
}

impl Identity {
    /// The same identity, with these for the profiles of their names.
    #[must_use]
    pub fn with_profiles(self, identities: BTreeMap<String, Identity>) -> Self {
        Self { profiles: Arc::new(Profiles { identities, ..Profiles::default() }), ..self }
    }

    /// The same identity. When it lacks a profile, its error lists all of `names` that it lacks.
    #[must_use]
    pub fn expecting_profiles(self, expected: BTreeSet<String>) -> Self {
        let identities = self.profiles.identities.clone();
        Self { profiles: Arc::new(Profiles { identities, expected }), ..self }
    }

    pub fn has_profile(&self, name: &str) -> bool {
        self.profiles.identities.contains_key(name)
    }

    /// The identity behind a name. It is `None` if the name is left to this process's own files.
    pub fn profile(&self, name: &str) -> Result<Option<Identity>, Error> {
        let Profiles { identities, expected } = &*self.profiles;
        if let Some(identity) = identities.get(name) {
            return Ok(Some(identity.clone()));
        } else if self.is_ambient() {
            return Ok(None);
        } else if name == DEFAULT_PROFILE {
            return Ok(Some(self.clone()));
        }
        let mut lacking = expected.clone();
        lacking.retain(|it| it != DEFAULT_PROFILE && !identities.contains_key(it));
        lacking.insert(name.into());
        Err(Error::NoProfile { name: name.into(), lacking })
    }
}

/// The lines of a manifest that would give each profile an identity.
pub(super) fn manifest_for(names: &BTreeSet<String>) -> String {
    let line = |name| format!("\n    {}: {{roleArn: ROLE}}", serde_json::json!(name));
    format!("spec:\n  profiles:{}", String::from_iter(names.iter().map(line)))
}
