//! The provider `terraform.io/builtin/terraform`, which needs no process.

mod data;
mod remote_state;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use tokio::runtime::Handle;

use super::schema::{Capabilities, LazySchema};
use super::{
    Applied, Block, Directory, Ephemeral, Function, FunctionError, Moved, Object, Parameter,
    Planned, Problem, Provider, ProviderSchema, Reply, RunSettings, Schema, Stored,
};
use crate::addr::{self, Mode};
use crate::backend;
use crate::diag::Diagnostic;
use crate::lang::functions;
use crate::value::{Path, Type, Value};

static SCHEMA: LazyLock<Arc<ProviderSchema>> = LazyLock::new(|| {
    let only = |name: &str, schema: &Arc<Schema>| {
        HashMap::from([(name.into(), LazySchema::Decoded(schema.clone()))])
    };
    let function = |name: &str, parameter: &str, ty: Type, returns| {
        let (allow_null, allow_unknown) = (name == "encode_expr", false);
        let parameter = Parameter { name: parameter.into(), ty, allow_null, allow_unknown };
        (name.into(), Function { parameters: vec![parameter], variadic: None, returns })
    };
    Arc::new(ProviderSchema {
        provider: addr::Provider::builtin(),
        config: Block::new([], []),
        resources: BTreeMap::from([
            (Mode::Managed, only(data::NAME, &data::SCHEMA)),
            (Mode::Data, only(remote_state::NAME, &remote_state::SCHEMA)),
        ]),
        functions: BTreeMap::from([
            function("decode_tfvars", "text", Type::String, Type::Dynamic),
            function("encode_expr", "value", Type::Dynamic, Type::String),
            function("encode_tfvars", "value", Type::Dynamic, Type::String),
        ]),
        lists: BTreeMap::new(),
        identities: HashMap::new(),
        capabilities: Capabilities::default(),
    })
});

/// It has one type of each mode, so a type that its schema knows needs no telling apart.
pub(super) struct Builtin {
    backends: backend::Context,
    runtime: Handle,
}

impl Builtin {
    pub(super) fn new(run: &RunSettings, runtime: Handle) -> Self {
        let confine = match &run.directory {
            Directory::Lasting(_) => None,
            Directory::Disposable { root, .. } => Some(root.clone()),
        };
        let (dir, identity) = (run.directory.path().into(), run.aws.clone());
        Self { backends: backend::Context { dir, confine, identity }, runtime }
    }

    pub(super) fn schema() -> Arc<ProviderSchema> {
        SCHEMA.clone()
    }
}

#[async_trait]
impl Provider for Builtin {
    async fn validate_config(&self, _: &Value) -> Reply<()> {
        Reply::ok(())
    }

    async fn validate(&self, mode: Mode, ty: &str, config: &Value) -> Reply<()> {
        attempt!(SCHEMA.resource(mode, ty));
        let problems = match mode {
            Mode::Managed => data::validate(config),
            Mode::Data | Mode::Ephemeral => remote_state::validate(config, &self.backends).await,
        };
        Reply { value: Some(()), problems }
    }

    async fn upgrade(&self, ty: &str, stored: Stored<'_>) -> Reply<Value> {
        managed(ty, || data::upgrade(stored))
    }

    async fn read(&self, ty: &str, prior: &Object) -> Reply<Object> {
        managed(ty, || Ok(prior.clone()))
    }

    async fn plan(&self, ty: &str, prior: &Object, proposed: &Value, _: &Value) -> Reply<Planned> {
        managed(ty, || Ok(data::plan(&prior.value, proposed)))
    }

    async fn apply(&self, ty: &str, _: &Value, planned: &Object, _: &Value) -> Reply<Applied> {
        managed(ty, || Ok(Applied { object: data::apply(&planned.value), legacy: false }))
    }

    async fn import(&self, ty: &str, id: &str) -> Reply<Object> {
        managed(ty, || Ok(data::import(id)))
    }

    async fn move_state(&self, ty: &str, from: Moved<'_>) -> Reply<Object> {
        managed(ty, || data::move_from(from))
    }

    async fn read_data(&self, ty: &str, config: &Value) -> Reply<Value> {
        attempt!(SCHEMA.resource(Mode::Data, ty));
        let read = self.runtime.spawn(remote_state::read(config.clone(), self.backends.clone()));
        read.await.unwrap_or_else(|_| super::interrupted().into())
    }

    async fn open(&self, ty: &str, _: &Value) -> Reply<(Value, Box<dyn Ephemeral>)> {
        SCHEMA.no_such_type(Mode::Ephemeral, ty).into()
    }

    async fn call(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        let result = match (name, arguments) {
            ("decode_tfvars", [text]) => functions::decode_tfvars(text),
            ("encode_expr", [value]) => functions::encode_expr(value),
            ("encode_tfvars", [value]) => functions::encode_tfvars(value),
            _ => return Err(FunctionError::no_such(name)),
        };
        result.map_err(|error| FunctionError { message: error.message, argument: error.argument })
    }
}

fn managed<T>(ty: &str, work: impl FnOnce() -> Result<T, Diagnostic>) -> Reply<T> {
    SCHEMA.resource(Mode::Managed, ty).and_then(|_| work()).into()
}

fn attribute(object: &Value, name: &str) -> Value {
    object.get(name).cloned().unwrap_or(Value::NULL)
}

fn problem(attribute: &str, diagnostic: Diagnostic) -> Problem {
    Problem { diagnostic, path: Path::attr(attribute) }
}
