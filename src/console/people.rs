//! From a provider's claims to a Kubernetes user, and from that user to a client that acts as them.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use kube::Config;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::viewer::{Pools, Reach, Viewer};
use crate::views::{Cluster, Result};

/// A person's watches end once they have had no page open for this long.
const IDLE: Duration = Duration::from_mins(15);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Person {
    pub user: String,
    pub groups: BTreeSet<String>,
}

// The flags that say whom the console may act as.
#[derive(clap::Args)]
#[group(requires = "listen")]
pub struct Naming {
    /// The Kubernetes users who may sign in
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = name)]
    users: Vec<String>,

    /// The Kubernetes groups that count, for those whom the provider puts in them
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = name)]
    groups: Vec<String>,

    /// The claim that holds a person's name. An email counts only if it is verified
    #[arg(long, value_name = "CLAIM", default_value = "email")]
    oidc_username_claim: String,

    /// The claim that holds a person's groups
    #[arg(long, value_name = "CLAIM", default_value = "groups")]
    oidc_groups_claim: String,

    /// What Kubernetes puts before that name
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    oidc_username_prefix: String,

    /// What Kubernetes puts before those groups
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    oidc_groups_prefix: String,
}

/// Those who have signed in.
pub struct People {
    pub naming: Naming,
    config: Config,
    namespaces: Vec<String>,
    pools: Arc<Pools>,
    present: Arc<Mutex<Present>>,
}

/// Each person's viewer, and when they last asked for a page.
type Present = HashMap<Person, (Arc<Viewer>, Instant)>;

impl Naming {
    /// The error says why these verified `claims` do not let anybody in.
    pub fn person(&self, claims: &Value) -> Result<Person, String> {
        let claim = &self.oidc_username_claim;
        let Some(name) = claims[claim].as_str().filter(|it| !it.is_empty()) else {
            return Err(format!("The provider did not give the claim {claim}."));
        };
        let verified = &claims["email_verified"];
        if claim == "email" && verified != true && verified != "true" {
            return Err(format!("The provider has not verified the address {name}."));
        }
        let user = format!("{}{name}", self.oidc_username_prefix);
        if !self.users.contains(&user) {
            return Err(format!("{user} is not among the console's users."));
        }
        let groups = &claims[&self.oidc_groups_claim];
        let groups = groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice);
        let groups = groups.iter().filter_map(Value::as_str);
        let groups = groups.map(|it| format!("{}{it}", self.oidc_groups_prefix));
        Ok(Person { user, groups: groups.filter(|it| self.groups.contains(it)).collect() })
    }
}

impl People {
    pub fn new(naming: Naming, config: Config, namespaces: Vec<String>) -> Self {
        let present = Arc::<Mutex<Present>>::default();
        let watched = Arc::clone(&present);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_mins(1)).await;
                let mut present = watched.lock().unwrap_or_else(PoisonError::into_inner);
                present.retain(|_, (_, seen)| seen.elapsed() < IDLE);
            }
        });
        Self { naming, config, namespaces, pools: Arc::default(), present }
    }

    pub fn viewer(&self, person: Person) -> Result<Arc<Viewer>> {
        let mut present = self.present.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((viewer, seen)) = present.get_mut(&person) {
            *seen = Instant::now();
            return Ok(Arc::clone(viewer));
        }
        let mut config = self.config.clone();
        config.auth_info.impersonate = Some(person.user.clone());
        config.auth_info.impersonate_groups = Some(person.groups.iter().cloned().collect());
        let cluster = Cluster::new(crate::api::connect(config)?);
        let (name, reach) = (Some(person.user.clone()), Reach::Any(self.namespaces.clone()));
        let viewer = Arc::new(Viewer::new(name, cluster, reach, Arc::clone(&self.pools)));
        viewer.prepare();
        present.insert(person, (Arc::clone(&viewer), Instant::now()));
        Ok(viewer)
    }
}

/// Only listed names are ever taken, so this keeps out Kubernetes' own. A header would lose the spaces
/// around a name.
fn name(text: &str) -> Result<String, &'static str> {
    if text.starts_with("system:") {
        return Err("the console never acts as a name that starts with system:");
    }
    if text.is_empty() || text.trim() != text || text.contains(char::is_control) {
        return Err("a name must not be empty, or start or end with a space");
    }
    Ok(text.into())
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};
    use serde_json::json;

    use super::*;

    fn naming(flags: &str) -> Result<Naming, clap::Error> {
        let command = clap::Command::new("").arg(clap::arg!(--listen)).no_binary_name(true);
        let words = ["--listen"].into_iter().chain(flags.split(' '));
        Naming::from_arg_matches(&Naming::augment_args(command).try_get_matches_from(words)?)
    }

    #[test]
    fn only_a_listed_user_with_a_verified_address_gets_in_and_only_with_listed_groups() {
        let naming = naming("--users=a@x.test --groups=o:dev --oidc-groups-prefix=o:").unwrap();
        let groups = ["dev", "ops", "system:masters"];
        let claims = json!({"email": "a@x.test", "email_verified": true, "groups": groups});
        let expected = Person { user: "a@x.test".into(), groups: ["o:dev".into()].into() };
        assert_eq!(naming.person(&claims), Ok(expected));
        let refused = [
            (json!({"email": "a@x.test"}), "not verified"),
            (json!({"email": "a@x.test", "email_verified": false}), "not verified"),
            (json!({"email": "b@x.test", "email_verified": true}), "not among"),
            (json!({"email": "system:admin", "email_verified": true}), "not among"),
            (json!({"sub": "a@x.test", "email_verified": true}), "did not give"),
        ];
        for (claims, why) in refused {
            assert!(naming.person(&claims).unwrap_err().contains(why), "{claims}");
        }
    }

    #[test]
    fn no_name_of_kubernetes_own_can_be_listed() {
        for flags in ["--users=a,system:admin", "--groups=system:masters", "--users=\tsystem:a"] {
            assert!(naming(flags).is_err(), "{flags}");
        }
    }
}
