//! A hash that stands for a sequence of parts.

use sha2::{Digest, Sha256};

use crate::value::{Step, Type, Value, msgpack};

/// It has no key, so it could help to guess a secret that went into it. Never show or store one;
/// hash it with a key first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    /// Starts a sequence. `kind` tells it from sequences that mean something else.
    pub fn new(kind: &str) -> Self {
        Self([0; 32]).and(kind)
    }

    #[must_use]
    pub fn and(self, part: impl AsRef<[u8]>) -> Self {
        Self(Sha256::new().chain_update(self.0).chain_update(part).finalize().into())
    }

    /// Adds a list, which may be empty.
    #[must_use]
    pub fn and_all(self, parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        self.and(parts.into_iter().fold(Self::new("list"), Self::and))
    }

    /// Adds a value with its type, and without its marks.
    #[must_use]
    pub fn and_value(self, value: &Value) -> Self {
        // A value with no encoding must equal nothing, least of all another such value.
        let unique = |_| rand::random::<[u8; 32]>().to_vec();
        self.and(msgpack::encode(value, &Type::Dynamic).unwrap_or_else(unique))
    }

    /// Stands for the part at `path` of what this stands for.
    #[must_use]
    pub fn at(self, path: &[Step]) -> Self {
        path.iter().fold(self, |whole, step| match step {
            Step::Attr(name) | Step::Key(name) => whole.and("name").and(&**name),
            Step::Index(index) => whole.and("index").and(index.to_string()),
        })
    }
}

impl AsRef<[u8]> for Fingerprint {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
