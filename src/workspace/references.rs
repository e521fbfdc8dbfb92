//! The objects that a Workspace refers to, and when it may.

use std::collections::BTreeSet;
use std::fmt;

use kube::ResourceExt;

use crate::api::{
    ALLOW_NAMESPACES, DataRef, Failure, FluxKind, Reason, SharedRef, Source, ValueFrom, VarsRef,
    WorkspaceSpec,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Secret,
    ConfigMap,
    Module,
    Workspace,
    Flux(FluxKind),
}

/// It prints as `Secret shop/db`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Reference {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }

    /// What `object` means when it is written in the namespace `from`.
    pub fn shared(kind: Kind, from: &str, object: &SharedRef) -> Self {
        Self::new(kind, object.namespace.as_deref().unwrap_or(from), &object.name)
    }

    /// The object that holds a source, if the cluster has it.
    pub fn of_source(source: &Source, from: &str) -> Option<Self> {
        match source {
            Source::ModuleRef(it) => Some(Self::shared(Kind::Module, from, it)),
            Source::ConfigMapRef(it) => Some(Self::new(Kind::ConfigMap, from, &it.name)),
            Source::FluxRef(it) => Some(Self::shared(Kind::Flux(it.kind), from, &it.object)),
            Source::Inline(_) | Source::Git(_) | Source::Registry(_) => None,
        }
    }

    /// The object, and whether it is optional.
    pub fn of_data(data: &DataRef, from: &str) -> (Self, bool) {
        match data {
            DataRef::SecretRef(it) => (Self::new(Kind::Secret, from, &it.name), it.optional),
            DataRef::ConfigMapRef(it) => (Self::new(Kind::ConfigMap, from, &it.name), it.optional),
        }
    }

    pub fn of_vars(vars: &VarsRef, from: &str) -> (Self, bool) {
        match vars {
            VarsRef::SecretRef(it) => (Self::new(Kind::Secret, from, &it.name), it.optional),
            VarsRef::ConfigMapRef(it) => (Self::new(Kind::ConfigMap, from, &it.name), it.optional),
            VarsRef::WorkspaceRef(it) => (Self::shared(Kind::Workspace, from, it), false),
        }
    }

    pub fn of_value(value: &ValueFrom, from: &str) -> Self {
        match value {
            ValueFrom::SecretKeyRef(it) => Self::new(Kind::Secret, from, &it.name),
            ValueFrom::ConfigMapKeyRef(it) => Self::new(Kind::ConfigMap, from, &it.name),
        }
    }

    /// `NAMESPACE/NAME`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// `Secret db`, or with the namespace if that is not `from`.
    pub fn seen_from(&self, from: &str) -> String {
        if self.namespace == from {
            format!("{} {}", self.kind, self.name)
        } else {
            self.to_string()
        }
    }

    pub fn check_names(&self) -> Result<(), Failure> {
        check_name(&self.namespace).and(check_name(&self.name))
    }

    /// Refuses `object`, which this names, to a namespace that it does not consent to.
    pub fn check_consent(&self, object: &impl ResourceExt, from: &str) -> Result<(), Failure> {
        let listed = object.annotations().get(ALLOW_NAMESPACES).map_or("", String::as_str);
        if self.namespace == from || listed.split(',').any(|it| [from, "*"].contains(&it.trim())) {
            return Ok(());
        }
        Err(Reason::NotAllowed.because(format!(
            "{self} is in another namespace, and its annotation {ALLOW_NAMESPACES} does not list \
             {from}"
        )))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flux(kind) => write!(f, "{kind:?}"),
            other => write!(f, "{other:?}"),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.path())
    }
}

/// What a Workspace in `namespace` takes variables, files, environment and credentials from.
pub fn of_inputs(spec: &WorkspaceSpec, namespace: &str) -> BTreeSet<Reference> {
    let data = spec.files_from.iter().map(|it| &it.from);
    let data = data.chain(spec.env_from.iter().map(|it| &it.from));
    let values = spec.env.iter().filter_map(|it| it.value_from.as_ref());
    let secrets = (spec.credentials.iter().filter_map(|it| it.secret()))
        .chain(spec.profiles.values().filter_map(|it| it.secret()))
        .chain(spec.source_credentials.iter().map(|it| &it.secret_ref));
    (data.map(|it| Reference::of_data(it, namespace).0))
        .chain(spec.vars_from.iter().map(|it| Reference::of_vars(&it.from, namespace).0))
        .chain(values.map(|it| Reference::of_value(it, namespace)))
        .chain(secrets.map(|it| Reference::new(Kind::Secret, namespace, &it.name)))
        .collect()
}

/// Every object that a Workspace in `namespace` takes something from: its inputs and its source.
pub fn refers_to(spec: &WorkspaceSpec, namespace: &str) -> impl Iterator<Item = Reference> {
    of_inputs(spec, namespace).into_iter().chain(Reference::of_source(&spec.source, namespace))
}

/// A name goes into a URL, where a slash could lead to another namespace.
pub fn check_name(name: &str) -> Result<(), Failure> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_label = |label: &str| {
        label.starts_with(is_plain)
            && label.ends_with(is_plain)
            && label.chars().all(|c| is_plain(c) || c == '-')
    };
    if name.len() <= 253 && name.split('.').all(is_label) {
        return Ok(());
    }
    Err(Reason::InvalidSpec.because(format!("{name:?} cannot be the name of a Kubernetes object")))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;

    use super::*;

    #[test]
    fn a_name_cannot_leave_its_namespace() {
        assert!(check_name("db.prod-1").is_ok());
        for name in ["", "..", "../../other/secrets/db", "db?watch=1", "DB"] {
            assert!(check_name(name).is_err(), "{name}");
        }
    }

    #[test]
    fn another_namespace_needs_consent() {
        let allows = |listed: &str, from| {
            let mut object = ConfigMap::default();
            object.annotations_mut().insert(ALLOW_NAMESPACES.into(), listed.into());
            Reference::new(Kind::Module, "own", "m").check_consent(&object, from).is_ok()
        };
        assert!(allows("", "own") && allows("a, b", "b") && allows("*", "b"));
        assert!(!allows("", "b") && !allows("ab,bc", "b") && !allows("b*", "b"));
    }
}
