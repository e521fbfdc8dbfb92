//! Saved plans.
//!
//! A file is a first line that names the format and its writer, then gzipped JSON, whose checksum
//! shows any damage. It holds sensitive values in the clear, as a state does, but nothing ephemeral.

use std::collections::BTreeMap;
use std::io::{BufReader, BufWriter, Read};
use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Action, Change, Drift, Import, OutputChange, Plan, PlanOptions, Reason, Schemas};
use crate::addr::{AbsInstance, ConfigResource, DeposedKey, Name, ProviderConfig};
use crate::config::Snapshot;
use crate::diag::{Diagnostic, Diagnostics};
use crate::state::State;
use crate::value::{Marks, Path, Step, Type, Value, msgpack};

const MAGIC: &str = "furrow-plan ";

/// The format's number, and the release: another one might plan otherwise.
const WRITER: &str = concat!("1 ", env!("CARGO_PKG_VERSION"));

const MAX_UNPACKED_BYTES: u64 = 2 << 30;

/// A plan, with what is needed to apply it later.
pub struct SavedPlan {
    /// Its schemas and warnings are not saved.
    pub plan: Plan,
    pub snapshot: Snapshot,
    pub workspace: String,
    /// Where the state is, in the caller's own terms.
    pub backend: serde_json::Value,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("It is not a plan that Furrow saved.")]
    NotAPlan,
    #[error("Another version of Furrow saved it. Plan again.")]
    OtherVersion,
    #[error("It is damaged. Plan again.")]
    Damaged,
}

/// Whether the bytes start as a saved plan does, of any version.
pub fn is_plan(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC.as_bytes())
}

impl SavedPlan {
    pub fn to_bytes(&self) -> Result<Vec<u8>, Diagnostic> {
        let write = || -> std::io::Result<_> {
            let first_line = format!("{MAGIC}{WRITER}\n").into_bytes();
            let mut out = BufWriter::new(GzEncoder::new(first_line, Compression::fast()));
            serde_json::to_writer(&mut out, &File::new(self)?)?;
            out.into_inner()?.finish()
        };
        write().map_err(|why| Diagnostic::error(format!("The plan cannot be saved: {why}")))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ReadError> {
        let rest = bytes.strip_prefix(MAGIC.as_bytes()).ok_or(ReadError::NotAPlan)?;
        let packed = rest.strip_prefix(format!("{WRITER}\n").as_bytes());
        let unpacked = GzDecoder::new(packed.ok_or(ReadError::OtherVersion)?);
        // The parser's own message is dropped, as it may quote a sensitive value.
        let file = serde_json::from_reader(BufReader::new(unpacked.take(MAX_UNPACKED_BYTES)));
        file.ok().and_then(File::into_saved).ok_or(ReadError::Damaged)
    }
}

#[derive(Serialize, Deserialize)]
struct File {
    snapshot: Snapshot,
    workspace: String,
    backend: serde_json::Value,
    options: PlanOptions,
    timestamp: jiff::Timestamp,
    variables: BTreeMap<Name, Own<Value>>,
    /// A state file.
    prior: Box<RawValue>,
    changes: Vec<Own<Change>>,
    drift: Vec<Own<Drift>>,
    outputs: BTreeMap<Name, Own<OutputChange>>,
}

impl File {
    fn new(saved: &SavedPlan) -> serde_json::Result<Self> {
        let Plan {
            options,
            timestamp,
            variables,
            prior,
            changes,
            drift,
            outputs,
            origins: _,
            evaluation: _,
            schemas: _,
            warnings: _,
        } = saved.plan.clone();
        Ok(Self {
            snapshot: saved.snapshot.clone(),
            workspace: saved.workspace.clone(),
            backend: saved.backend.clone(),
            options,
            timestamp,
            variables: variables.into_iter().map(|(name, it)| (name, Own(it))).collect(),
            prior: serde_json::from_slice(&prior.to_bytes())?,
            changes: changes.into_iter().map(Own).collect(),
            drift: drift.into_iter().map(Own).collect(),
            outputs: outputs.into_iter().map(|(name, it)| (name, Own(it))).collect(),
        })
    }

    fn into_saved(self) -> Option<SavedPlan> {
        let Self { snapshot, workspace, backend, options, timestamp, .. } = self;
        let plan = Plan {
            options,
            timestamp,
            variables: self.variables.into_iter().map(|(name, it)| (name, it.0)).collect(),
            prior: State::from_bytes(self.prior.get().as_bytes()).ok()??,
            changes: self.changes.into_iter().map(|it| it.0).collect(),
            drift: self.drift.into_iter().map(|it| it.0).collect(),
            outputs: self.outputs.into_iter().map(|(name, it)| (name, it.0)).collect(),
            origins: Default::default(),
            evaluation: None,
            schemas: Schemas::new(),
            warnings: Diagnostics::new(),
        };
        Some(SavedPlan { plan, snapshot, workspace, backend })
    }
}

/// A part of a plan in this file's form. The parts themselves cannot be serialised, so that no
/// value reaches a log or a status by accident.
struct Own<T>(T);

macro_rules! saved_as {
    ($($part:ty => $form:ident),*) => {$(
        impl Serialize for Own<$part> {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                $form::serialize(&self.0, to)
            }
        }

        impl<'de> Deserialize<'de> for Own<$part> {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                $form::deserialize(from).map(Own)
            }
        }
    )*};
}

saved_as!(
    Change => ChangeForm,
    Drift => DriftForm,
    OutputChange => OutputForm,
    Step => StepForm,
    Value => ValueForm
);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Change")]
struct ChangeForm {
    address: AbsInstance,
    deposed: Option<DeposedKey>,
    moved_from: Option<AbsInstance>,
    provider: ProviderConfig,
    action: Action,
    reason: Option<Reason>,
    #[serde(with = "ValueForm")]
    before: Value,
    #[serde(with = "ValueForm")]
    after: Value,
    #[serde(with = "PathsForm")]
    replace_paths: Vec<Path>,
    private: Vec<u8>,
    import: Option<Import>,
    dependencies: Arc<[ConfigResource]>,
    create_before_destroy: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Drift")]
struct DriftForm {
    address: AbsInstance,
    moved_from: Option<AbsInstance>,
    provider: ProviderConfig,
    #[serde(with = "ValueForm")]
    before: Value,
    #[serde(with = "ValueForm")]
    after: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "OutputChange")]
struct OutputForm {
    action: Action,
    #[serde(with = "ValueForm")]
    before: Value,
    #[serde(with = "ValueForm")]
    after: Value,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Step")]
enum StepForm {
    Attr(Name),
    Key(Name),
    Index(usize),
}

type Steps = Vec<Own<Step>>;

fn steps(path: &Path) -> Steps {
    path.iter().cloned().map(Own).collect()
}

fn path(steps: Steps) -> Path {
    steps.into_iter().map(|step| step.0).collect()
}

struct PathsForm;

impl PathsForm {
    fn serialize<S: Serializer>(paths: &[Path], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(paths.iter().map(steps))
    }

    fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Path>, D::Error> {
        Ok(Vec::deserialize(from)?.into_iter().map(path).collect())
    }
}

/// The value and its type in msgpack, which keeps unknowns, and then where its marks are.
struct ValueForm;

impl ValueForm {
    fn serialize<S: Serializer>(value: &Value, to: S) -> Result<S::Ok, S::Error> {
        if value.deep_marks().contains(Marks::EPHEMERAL) {
            return Err(S::Error::custom("it holds an ephemeral value"));
        }
        let bytes = msgpack::encode(value, &Type::Dynamic).map_err(S::Error::custom)?;
        let marked = value.marked_paths();
        let marked: Vec<_> = marked.iter().map(|(at, marks)| (steps(at), marks.bits())).collect();
        (BASE64_STANDARD.encode(bytes), marked).serialize(to)
    }

    fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Value, D::Error> {
        let (text, marked) = <(String, Vec<(Steps, u8)>)>::deserialize(from)?;
        let bytes = BASE64_STANDARD.decode(text).map_err(D::Error::custom)?;
        let value = msgpack::decode(&bytes, &Type::Dynamic).map_err(D::Error::custom)?;
        let marked =
            marked.into_iter().map(|(at, bits)| (path(at), Marks::from_bits_truncate(bits)));
        Ok(value.mark_paths(&marked.collect::<Vec<_>>()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::Number;

    fn saved(value: Value) -> SavedPlan {
        let plan = Plan {
            options: PlanOptions::default(),
            timestamp: jiff::Timestamp::UNIX_EPOCH,
            variables: BTreeMap::from([("v".into(), value)]),
            prior: State::default(),
            changes: Vec::new(),
            drift: Vec::new(),
            outputs: BTreeMap::new(),
            origins: Default::default(),
            evaluation: None,
            schemas: Schemas::new(),
            warnings: Diagnostics::new(),
        };
        let (snapshot, backend) = Default::default();
        SavedPlan { plan, snapshot, workspace: "default".to_owned(), backend }
    }

    #[test]
    fn a_value_keeps_its_types_unknowns_and_marks() {
        let value = Value::object([
            ("big", Number::parse("123456789012345678901234567890.1").unwrap().into()),
            ("empty", Value::set(Type::Bool, [])),
            ("later", Value::unknown_with_prefix("arn:").with_marks(Marks::SENSITIVE)),
            ("mixed", Value::tuple([Value::NULL, Value::DYNAMIC, Value::null(Type::Number)])),
            ("tags", Value::map(Type::String, [("k", Value::from("v").with_marks(Marks::SECRET))])),
        ]);
        let read = SavedPlan::from_bytes(&saved(value.clone()).to_bytes().unwrap()).unwrap();
        assert_eq!(read.plan.variables["v"], value);
    }

    #[test]
    fn an_ephemeral_value_is_never_written() {
        let value = Value::tuple([Value::from("token").with_marks(Marks::EPHEMERAL)]);
        assert!(saved(value).to_bytes().unwrap_err().summary.contains("ephemeral"));
    }

    #[test]
    fn a_file_that_is_cut_altered_or_foreign_is_refused() {
        let bytes = saved(Value::NULL).to_bytes().unwrap();
        let refusal = |bytes: &[u8]| SavedPlan::from_bytes(bytes).err();
        assert!((0..bytes.len()).all(|length| refusal(&bytes[..length]).is_some()));
        let mut altered = bytes.clone();
        altered[bytes.len() - 6] ^= 1;
        assert!(matches!(refusal(&altered), Some(ReadError::Damaged)));
        assert!(matches!(refusal(b"furrow-plan 2 9.0.0\n"), Some(ReadError::OtherVersion)));
        assert!(matches!(refusal(b"PK\x03\x04"), Some(ReadError::NotAPlan)));
    }
}
