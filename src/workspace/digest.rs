//! Keyed hashes: the plan id, and what tells an edit from drift.

use std::collections::BTreeSet;

use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use sha2::Sha256;

use crate::api::Credentials;
use crate::engine::Plan;
use crate::install::{Environment, Selections};
use crate::value::{Type, Value, msgpack};

/// The starts of the variables that say where the AWS provider acts, and as whom. Keys are left
/// out, because they are rotated.
const IDENTITY_VARIABLES: [&str; 5] =
    ["AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL", "AWS_PROFILE", "AWS_ROLE_ARN"];

pub struct Digest(Hmac<Sha256>);

impl Digest {
    pub fn new(key: &str, purpose: &str) -> Self {
        let mut digest = Self(Hmac::new_from_slice(key.as_bytes()).expect("any key suits HMAC"));
        digest.add(purpose);
        digest
    }

    /// Each part goes in with its length, so that no two sequences of parts hash alike.
    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        self.0.update(&(part.as_ref().len() as u64).to_be_bytes());
        self.0.update(part.as_ref());
        self
    }

    pub fn value(&mut self, value: &Value) -> &mut Self {
        // A value with no encoding must equal nothing, least of all another such value.
        let unique = |_| rand::random::<[u8; 32]>().to_vec();
        self.add(msgpack::encode(value, &Type::Dynamic).unwrap_or_else(unique))
    }

    pub fn json(&mut self, data: &impl Serialize) -> &mut Self {
        self.add(serde_json::to_vec(data).expect("it has only text for keys"))
    }

    pub fn finish(self) -> String {
        hex::encode(&self.0.finalize().into_bytes()[..12])
    }
}

/// Sixteen hex digits that stand for `scope/name`. It needs no key, so it hides nothing.
pub fn short_digest(scope: &str, name: &str) -> String {
    hex::encode(&<Sha256 as sha2::Digest>::digest(format!("{scope}/{name}"))[..8])
}

/// Names the plan's changes, to its lineage, by these providers with this identity. `digest` already
/// holds what ties the id to one apply of one Workspace.
///
/// The generation and the serial are left out, so committing the approval does not undo it.
/// `credentials` is `spec.credentials`, and `env` has the variables that the Workspace sets.
pub fn plan_id(
    mut digest: Digest,
    plan: &Plan,
    selections: &Selections,
    credentials: Option<&Credentials>,
    env: &Environment,
) -> String {
    digest.add(&plan.prior.lineage).add(plan.fingerprint()).json(&credentials);
    let changes = plan.changes.iter().filter(|change| change.needs_apply());
    for provider in BTreeSet::from_iter(changes.map(|change| &change.provider.provider)) {
        let version = selections.providers.get(provider).map(|it| it.version.to_string());
        digest.add("provider").add(provider.to_string()).add(version.unwrap_or_default());
    }
    for (name, value) in env {
        if IDENTITY_VARIABLES.iter().any(|start| name.starts_with(start)) {
            digest.add("variable").add(name).add(value);
        }
    }
    // The letter keeps YAML from ever reading an id as a number.
    format!("p{}", digest.finish())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::addr::ProviderConfig;
    use crate::engine::{Action, Change};

    fn creating_a_vpc() -> Plan {
        let change = Change {
            address: "aws_vpc.main".parse().unwrap(),
            deposed: None,
            moved_from: None,
            provider: ProviderConfig::default_for("hashicorp/aws".parse().unwrap()),
            action: Action::Create,
            reason: None,
            before: Value::NULL,
            after: Value::DYNAMIC,
            replace_paths: Vec::new(),
            private: Vec::new(),
            import: None,
            dependencies: Default::default(),
            create_before_destroy: false,
        };
        let (options, timestamp, variables, prior, drift) = Default::default();
        let (changes, (outputs, origins, schemas, warnings)) = (vec![change], Default::default());
        Plan {
            options,
            timestamp,
            variables,
            prior,
            changes,
            drift,
            outputs,
            origins,
            evaluation: None,
            schemas,
            warnings,
        }
    }

    /// `versions` are those of the providers `aws` and `tls`.
    fn id(versions: [&str; 2], role: &str, variable: (&str, &str)) -> String {
        let mut selections = Selections::default();
        for (name, version) in ["hashicorp/aws", "hashicorp/tls"].into_iter().zip(versions) {
            let selection = serde_json::from_value(json!({"version": version, "constraint": ""}));
            selections.providers.insert(name.parse().unwrap(), selection.unwrap());
        }
        let credentials = serde_json::from_value(json!({"operator": {"roleArn": role}})).unwrap();
        let env = Environment::from([(variable.0.into(), variable.1.into())]);
        plan_id(
            Digest::new("key", "plan"),
            &creating_a_vpc(),
            &selections,
            Some(&credentials),
            &env,
        )
    }

    #[test]
    fn the_id_covers_the_providers_version_and_identity_but_not_its_keys() {
        let (versions, key) = (["6.0.0", "4.0.0"], ("AWS_ACCESS_KEY_ID", "old"));
        let first = id(versions, "dev", key);
        assert_eq!(first, id(versions, "dev", ("AWS_SESSION_TOKEN", "new")));
        assert_eq!(first, id(["6.0.0", "4.1.0"], "dev", key));
        assert_ne!(first, id(["6.1.0", "4.0.0"], "dev", key));
        assert_ne!(first, id(versions, "prod", key));
        assert_ne!(first, id(versions, "dev", ("AWS_REGION", "eu-west-1")));
        assert_ne!(first, id(versions, "dev", ("AWS_ENDPOINT_URL_EC2", "http://127.0.0.1:9")));
    }
}
