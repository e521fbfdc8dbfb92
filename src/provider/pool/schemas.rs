//! Caches each binary's schema, in memory and on disk, and the blocks that it has found valid.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use super::digest::Digest;
use super::lock;
use crate::addr;
use crate::diag::Diagnostics;
use crate::provider::ProviderSchema;
use crate::provider::plugin::{Protocol, decode_schema};

/// When a cache reaches its size, the entries that are not in use are dropped.
const SCHEMAS_KEPT: usize = 64;
const VALIDATIONS_KEPT: usize = 100_000;
/// The files of release 0.1.0 have no suffix, and lack the schemas of identities.
const SUFFIX: &str = ".2";

pub(super) struct SchemaCache {
    dir: Option<PathBuf>,
    schemas: Mutex<HashMap<Digest, Arc<OnceCell<Arc<ProviderSchema>>>>>,
    validations: Mutex<HashMap<Digest, Bytes>>,
}

impl SchemaCache {
    pub(super) fn new(dir: Option<PathBuf>) -> Self {
        Self { dir, schemas: Mutex::default(), validations: Mutex::default() }
    }

    /// The schema from memory, from disk, or else from `ask`. Concurrent callers share one load.
    pub(super) async fn get(
        &self,
        provider: &addr::Provider,
        binary: Digest,
        ask: impl Future<Output = Result<(Protocol, Bytes), Diagnostics>>,
    ) -> Result<Arc<ProviderSchema>, Diagnostics> {
        let cell = {
            let mut schemas = lock(&self.schemas);
            if schemas.len() >= SCHEMAS_KEPT {
                schemas.retain(|key, cell| *key == binary || Arc::strong_count(cell) > 1);
            }
            schemas.entry(binary).or_default().clone()
        };
        let load = async {
            let file = self.dir.as_ref().map(|dir| dir.join(hex::encode(binary.0) + SUFFIX));
            if let Some(file) = file.clone()
                && let Ok(Some((protocol, reply))) = spawn_blocking(move || read(&file)).await
                && let Ok(schema) = decode_schema(provider, protocol, reply)
            {
                return Ok(Arc::new(schema));
            }
            let (protocol, reply) = ask.await?;
            let schema = decode_schema(provider, protocol, reply.clone())?;
            if let Some(file) = file
                && let Ok(Err(error)) = spawn_blocking(move || write(&file, protocol, &reply)).await
            {
                tracing::debug!(%provider, %error, "cannot cache a schema");
            }
            Ok(Arc::new(schema))
        };
        cell.get_or_try_init(|| load).await.cloned()
    }

    /// The reply to an earlier request to validate a block. For a `provider` block this saves the
    /// most, because the legacy SDK checks all of its own resource types again on each such request.
    pub(super) fn validation(&self, request: Digest) -> Option<Bytes> {
        lock(&self.validations).get(&request).cloned()
    }

    pub(super) fn remember_validation(&self, request: Digest, reply: &[u8]) {
        let mut validations = lock(&self.validations);
        if validations.len() >= VALIDATIONS_KEPT {
            validations.clear();
        }
        validations.insert(request, Bytes::copy_from_slice(reply));
    }
}

/// A file is a checksum, the protocol's number and the provider's reply. A damaged file is ignored.
fn read(file: &Path) -> Option<(Protocol, Bytes)> {
    let content = Bytes::from(std::fs::read(file).ok()?);
    let (sum, rest) = content.split_first_chunk()?;
    let (&number, reply) = rest.split_first()?;
    let protocol = Protocol::from_number(number)?;
    (*sum == checksum(protocol, reply)).then(|| (protocol, content.slice_ref(reply)))
}

fn write(file: &Path, protocol: Protocol, reply: &[u8]) -> io::Result<()> {
    let dir = file.parent().expect("the file is in the cache's directory");
    std::fs::create_dir_all(dir)?;
    let mut draft = tempfile::NamedTempFile::new_in(dir)?;
    for part in [&checksum(protocol, reply)[..], &[protocol as u8], reply] {
        draft.write_all(part)?;
    }
    draft.persist(file)?;
    Ok(())
}

fn checksum(protocol: Protocol, reply: &[u8]) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    crc.update(&[protocol as u8]);
    crc.update(reply);
    crc.sum().to_le_bytes()
}
