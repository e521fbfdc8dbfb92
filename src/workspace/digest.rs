//! Keyed hashes: the plan id, and what tells an edit from drift.

use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use sha2::Sha256;

use crate::engine::{Action, Plan};
use crate::value::{Type, Value, msgpack};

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

/// Names these changes, to this lineage, for the next apply of this Workspace and no other.
///
/// The generation and the serial are left out, so committing the approval does not undo it.
pub fn plan_id(mut digest: Digest, plan: &Plan) -> String {
    digest.add(&plan.prior.lineage);
    for it in plan.changes.iter().filter(|change| change.needs_apply()) {
        let import = it.import.as_ref().map(|import| &import.id);
        let what = (&it.address, &it.deposed, &it.moved_from, it.provider.to_string(), it.action);
        digest.add(format!("{what:?} {import:?}")).value(&it.before).value(&it.after);
    }
    for (name, it) in plan.outputs.iter().filter(|(_, output)| output.action != Action::NoOp) {
        digest.add("output").add(&**name).value(&it.before).value(&it.after);
    }
    // The letter keeps YAML from ever reading an id as a number.
    format!("p{}", digest.finish())
}
