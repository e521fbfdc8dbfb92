//! Reads what a Workspace refers to from the cluster, in one round of requests.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client};
use serde::{Deserialize, Serialize};

use super::flux;
use super::references::{self, Kind, Reference};
use crate::api::{Failure, Guarded, Module, ModuleSpec, Reason, Source, WorkspaceSpec};
use crate::install::Remote;
use crate::value::{Marks, Type, Value, json};

/// The keys of a Secret or ConfigMap, or files by path.
pub type Data = BTreeMap<String, ByteString>;

/// Everything a run takes from the cluster besides the spec. What does not exist is absent.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Fetched {
    /// The error says what is missing.
    pub source: Result<Content, String>,
    /// Secrets and ConfigMaps, by their references as those print.
    pub objects: BTreeMap<String, Data>,
    /// The outputs of other Workspaces, likewise.
    pub outputs: BTreeMap<String, Outputs>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Content {
    Files(Data),
    Remote(Remote),
}

pub type Outputs = BTreeMap<String, Output>;

/// A value on its way from one Workspace to another.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Output {
    /// JSON, with the type beside the value.
    typed: String,
    /// It takes the place of `typed` in a speculative plan, because JSON has no unknown values.
    #[serde(skip)]
    planned: Option<Value>,
    pub sensitive: bool,
    /// The value holds something from a Secret.
    pub secret: bool,
}

impl Fetched {
    /// Leaves `outputs` empty: those are not in the Workspace's namespace.
    pub async fn read(
        client: &Client,
        namespace: &str,
        spec: &WorkspaceSpec,
    ) -> Result<Self, Failure> {
        let wanted = references::of_inputs(spec, namespace);
        let each = wanted.iter().filter(|it| it.kind != Kind::Workspace).map(async |it| {
            Ok::<_, Failure>(data(client, it).await?.map(|data| (it.to_string(), data)))
        });
        let each: Vec<_> = each.collect();
        let (source, objects) =
            tokio::try_join!(source(client, namespace, &spec.source), try_join_all(each))?;
        let objects = objects.into_iter().flatten().collect();
        Ok(Self { source, objects, outputs: BTreeMap::new() })
    }

    pub fn data(&self, object: &Reference, optional: bool) -> Result<&Data, Failure> {
        static EMPTY: Data = Data::new();
        let data = self.objects.get(&object.to_string()).or(optional.then_some(&EMPTY));
        let missing = || format!("{} does not exist", object.seen_from(&object.namespace));
        data.ok_or_else(|| Reason::InputMissing.because(missing()))
    }

    pub fn text(
        &self,
        object: &Reference,
        key: &str,
        optional: bool,
    ) -> Result<Option<String>, Failure> {
        let name = object.seen_from(&object.namespace);
        let problem = match self.data(object, optional)?.get(key).map(|it| str::from_utf8(&it.0)) {
            Some(Ok(text)) => return Ok(Some(text.into())),
            None if optional => return Ok(None),
            None => format!("{name} has no key {key:?}"),
            Some(Err(_)) => format!("the key {key:?} of {name} is not UTF-8 text"),
        };
        Err(Reason::InputMissing.because(problem))
    }
}

impl Content {
    pub fn of_texts(files: BTreeMap<String, String>) -> Self {
        Self::Files(files.into_iter().map(|(path, text)| (path, ByteString(text.into()))).collect())
    }
}

impl Output {
    pub fn new(value: &Value, sensitive: bool, secret: bool) -> Self {
        let typed = json::encode(value, &Type::Dynamic).unwrap_or_default();
        Self { typed, planned: None, sensitive, secret }
    }

    /// An output that no state has yet. `value` has its own marks, and may be unknown.
    pub fn planned(value: Value) -> Self {
        Self { typed: String::new(), planned: Some(value), sensitive: false, secret: false }
    }

    pub fn value(&self) -> Result<Value, Failure> {
        if let Some(value) = &self.planned {
            return Ok(value.clone());
        }
        let mut marks = Marks::empty();
        marks.set(Marks::SENSITIVE, self.sensitive);
        marks.set(Marks::SECRET, self.secret);
        let unreadable = |error| {
            Reason::InternalError
                .caused_by(error)
                .reworded(|_| "an upstream output cannot be read".into())
        };
        Ok(json::decode(&self.typed, &Type::Dynamic).map_err(unreadable)?.with_marks(marks))
    }
}

pub async fn data(client: &Client, object: &Reference) -> Result<Option<Data>, Failure> {
    object.check_names()?;
    let Reference { kind, namespace, name } = object;
    let failed = |error| Failure::cluster(format_args!("read {kind} {name}"), error);
    if *kind == Kind::Secret {
        let secret = Api::<Secret>::namespaced(client.clone(), namespace).get_opt(name).await;
        return Ok(secret.map_err(failed)?.map(|it| it.data.unwrap_or_default()));
    }
    let map = Api::<ConfigMap>::namespaced(client.clone(), namespace).get_opt(name).await;
    Ok(map.map_err(failed)?.map(|it| {
        let texts = it.data.into_iter().flatten().map(|(key, text)| (key, ByteString(text.into())));
        texts.chain(it.binary_data.unwrap_or_default()).collect()
    }))
}

pub async fn source(
    client: &Client,
    from: &str,
    source: &Source,
) -> Result<Result<Content, String>, Failure> {
    let absent = |object: &Reference| format!("{} does not exist", object.seen_from(from));
    let remote = match source {
        Source::Inline(files) => return Ok(Ok(Content::of_texts(files.clone()))),
        Source::ModuleRef(it) => {
            let object = Reference::shared(Kind::Module, from, it);
            return Ok(module(client, &object, from).await?.ok_or_else(|| absent(&object)));
        }
        Source::ConfigMapRef(it) => {
            let object = Reference::new(Kind::ConfigMap, from, &it.name);
            return Ok(data(client, &object).await?.map(Content::Files).ok_or(absent(&object)));
        }
        Source::FluxRef(it) => {
            return Ok(flux::artifact(client, it, from).await?.map(Content::Remote));
        }
        Source::Git(it) => Remote::Git { url: it.url.clone(), reference: it.r#ref.clone() },
        Source::Registry(it) => Remote::Registry {
            module: it.module.clone(),
            version: it.version.clone().unwrap_or_default(),
        },
    };
    Ok(Ok(Content::Remote(remote)))
}

async fn module(
    client: &Client,
    object: &Reference,
    from: &str,
) -> Result<Option<Content>, Failure> {
    object.check_names()?;
    let name = object.seen_from(from);
    let api = Api::<Guarded<Module>>::namespaced(client.clone(), &object.namespace);
    let module = api.get_opt(&object.name).await;
    let module = module.map_err(|error| Failure::cluster(format_args!("read {name}"), error))?;
    let Some(module) = module else { return Ok(None) };
    object.check_consent(&module, from)?;
    let invalid = |error| Reason::InvalidSpec.caused_by(error).context(&name);
    Ok(Some(Content::of_texts(module.spec::<ModuleSpec>().map_err(invalid)?.files)))
}

#[cfg(test)]
pub mod samples {
    use super::*;

    pub fn spec(mut fields: serde_json::Value) -> WorkspaceSpec {
        fields["source"] = serde_json::json!({"inline": {}});
        serde_json::from_value(fields).unwrap()
    }

    /// In the namespace `ns`: Secret `s`, ConfigMap `c` and Workspace `w`, each with the key `A`.
    pub fn fetched() -> Fetched {
        let data = |text: &str| Data::from([("A".into(), ByteString(text.into()))]);
        let set = json::decode("[1]", &Type::set(Type::Number)).unwrap();
        let outputs = Outputs::from([("A".into(), Output::new(&set, true, false))]);
        Fetched {
            source: Ok(Content::Files(Data::new())),
            objects: [
                ("Secret ns/s".into(), data("hunter2\n")),
                ("ConfigMap ns/c".into(), data("plain")),
            ]
            .into(),
            outputs: [("Workspace ns/w".into(), outputs)].into(),
        }
    }
}
