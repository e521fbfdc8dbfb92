//! What a provider says of its configuration, resource types and functions.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use super::plugin::EncodedSchema;
use crate::addr::{self, Mode, Name};
use crate::diag::Diagnostic;
use crate::value::{Path, Step, Type, Value};

/// Everything one provider offers.
pub struct ProviderSchema {
    /// The body of its `provider` block.
    pub config: Block,
    pub functions: BTreeMap<Name, Function>,
    pub(super) provider: addr::Provider,
    pub(super) resources: BTreeMap<Mode, HashMap<Name, LazySchema>>,
    /// The arguments with which each resource type that can be listed is listed.
    pub(super) lists: BTreeMap<Name, LazySchema>,
    pub(super) identities: HashMap<Name, IdentitySchema>,
    pub(super) capabilities: Capabilities,
}

/// What identifies the objects of one resource type.
pub(super) struct IdentitySchema {
    pub(super) version: u64,
    /// An object type.
    pub(super) ty: Type,
    /// The attributes that an import must give.
    pub(super) required: Vec<Name>,
}

/// A large provider has thousands of types, of which a run uses a handful.
pub(super) enum LazySchema {
    Decoded(Arc<Schema>),
    Encoded(EncodedSchema, OnceLock<Result<Arc<Schema>, String>>),
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Capabilities {
    pub(super) plans_destroy: bool,
    /// A process works without having been asked for its schema.
    pub(super) schema_call_optional: bool,
    pub(super) moves_state: bool,
    pub(super) takes_meta: bool,
}

/// One resource type.
#[derive(Debug)]
pub struct Schema {
    pub version: u64,
    pub block: Block,
}

/// The body of a resource, a provider or a nested block; also the object of a nested attribute.
#[derive(Clone, Debug)]
pub struct Block {
    pub attributes: BTreeMap<Name, Attribute>,
    pub blocks: BTreeMap<Name, Nested>,
    pub deprecated: bool,
    ty: Type,
    has_sensitive: bool,
    has_write_only: bool,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    /// The type of its value, whether or not it is `nested`.
    pub ty: Type,
    /// Protocol 6: the attributes inside it, each with flags of its own.
    pub nested: Option<Nested>,
    pub required: bool,
    pub optional: bool,
    pub computed: bool,
    pub sensitive: bool,
    /// Sent to the provider in the configuration, and null in every plan and state.
    pub write_only: bool,
    pub deprecated: bool,
}

/// A nested block type, or the inside of a nested attribute.
#[derive(Clone, Debug)]
pub struct Nested {
    pub nesting: Nesting,
    pub block: Block,
    pub min_items: usize,
    /// Zero means no limit.
    pub max_items: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    /// At most one, and null if absent.
    Single,
    /// At most one, and an empty object if absent.
    Group,
    List,
    Set,
    /// Blocks with one label.
    Map,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub parameters: Vec<Parameter>,
    pub variadic: Option<Parameter>,
    pub returns: Type,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: Name,
    pub ty: Type,
    pub allow_null: bool,
    pub allow_unknown: bool,
}

impl ProviderSchema {
    /// The schema of a resource type, decoded on first use. The error suggests a similar name.
    pub fn resource(&self, mode: Mode, ty: &str) -> Result<Arc<Schema>, Diagnostic> {
        let schema = self.resources.get(&mode).and_then(|types| types.get(ty));
        self.decoded(ty, schema.ok_or_else(|| self.no_such_type(mode, ty))?)
    }

    /// The names of the resource types whose objects the provider can list, sorted.
    pub fn listable_types(&self) -> impl Iterator<Item = &Name> {
        self.lists.keys()
    }

    /// The arguments that [`Provider::list`](super::Provider::list) takes for a resource type.
    pub fn list_arguments(&self, ty: &str) -> Result<Arc<Schema>, Diagnostic> {
        self.decoded(ty, self.lists.get(ty).ok_or_else(|| super::cannot_list(ty))?)
    }

    fn decoded(&self, ty: &str, schema: &LazySchema) -> Result<Arc<Schema>, Diagnostic> {
        match schema {
            LazySchema::Decoded(schema) => Ok(schema.clone()),
            LazySchema::Encoded(encoded, decoded) => {
                decoded.get_or_init(|| encoded.decode().map(Arc::new)).clone().map_err(|why| {
                    Diagnostic::error(format!("The schema of {ty} is not valid"))
                        .detail(format!("This is a fault in {}: {why}.", self.provider.short()))
                })
            }
        }
    }

    /// The names of the resource types of one mode, sorted.
    pub fn types(&self, mode: Mode) -> impl Iterator<Item = &Name> {
        BTreeSet::from_iter(self.resources.get(&mode).into_iter().flat_map(HashMap::keys))
            .into_iter()
    }

    pub(super) fn no_such_type(&self, mode: Mode, ty: &str) -> Diagnostic {
        let describe = |mode| match mode {
            Mode::Managed => ("resource type", "resource"),
            Mode::Data => ("data source", "data"),
            Mode::Ephemeral => ("ephemeral resource type", "ephemeral"),
        };
        let (kind, provider) = (describe(mode).0, self.provider.short());
        let error = Diagnostic::error(format!("Unknown {kind} \"{ty}\""));
        let detail = format!("The provider {provider} has no {kind} of this name.");
        match self.resources.iter().rev().find(|(_, types)| types.contains_key(ty)) {
            Some((other, _)) => {
                let keyword = describe(*other).1;
                error.detail(format!("{detail} It has one for `{keyword}` blocks."))
            }
            None => error.detail(detail).suggest(ty, self.types(mode)),
        }
    }
}

impl Block {
    pub fn new(
        attributes: impl IntoIterator<Item = (Name, Attribute)>,
        blocks: impl IntoIterator<Item = (Name, Nested)>,
    ) -> Self {
        let (attributes, blocks) = (BTreeMap::from_iter(attributes), BTreeMap::from_iter(blocks));
        let attribute_types = attributes.iter().map(|(name, it)| (name.clone(), it.ty.clone()));
        let block_types = blocks.iter().map(|(name, it)| (name.clone(), it.implied_type()));
        let inner = attributes.values().flat_map(|it| &it.nested).chain(blocks.values());
        Self {
            ty: Type::object(attribute_types.chain(block_types)),
            has_sensitive: attributes.values().any(|it| it.sensitive)
                || inner.clone().any(|it| it.block.has_sensitive),
            has_write_only: attributes.values().any(|it| it.write_only)
                || inner.clone().any(|it| it.block.has_write_only),
            attributes,
            blocks,
            deprecated: false,
        }
    }

    /// The object type of its values. O(1).
    pub fn implied_type(&self) -> &Type {
        &self.ty
    }

    /// The value of a body with nothing in it.
    pub fn empty_value(&self) -> Value {
        self.object(|name, ty| match self.blocks.get(name) {
            Some(nested) => nested.collect(Vec::new()),
            None => Value::null(ty.clone()),
        })
    }

    /// An object of this block, made from the name and type of each attribute and block type.
    pub fn object(&self, part: impl FnMut(&Name, &Type) -> Value) -> Value {
        Value::object_of(self.ty.as_object().expect("a block's type is an object"), part)
    }

    /// The inside of a nested block type or of a nested attribute.
    pub fn nested(&self, name: &str) -> Option<&Nested> {
        self.blocks.get(name).or_else(|| self.attributes.get(name)?.nested.as_ref())
    }

    /// The attribute that `path` leads to, or into.
    pub fn attribute_at(&self, path: &Path) -> Option<&Attribute> {
        self.attributes_along(path).last().map(|(_, attribute)| *attribute)
    }

    /// The attributes that `path` passes, outermost first, each with the steps taken to reach it.
    pub(super) fn attributes_along(&self, path: &[Step]) -> Vec<(usize, &Attribute)> {
        let (mut block, mut taken, mut found) = (self, 0, Vec::new());
        while let Some(name) = path.get(taken).and_then(Step::name) {
            taken += 1;
            found.extend(block.attributes.get(name).map(|attribute| (taken, attribute)));
            let Some(nested) = block.nested(name) else { break };
            taken += usize::from(!nested.nesting.is_single());
            block = &nested.block;
        }
        found
    }

    /// Where the schema calls `value` sensitive. A set with anything sensitive inside is, as a whole.
    pub fn sensitive_paths(&self, value: &Value) -> Vec<Path> {
        self.paths(value, |block| block.has_sensitive, |attribute| attribute.sensitive)
    }

    /// The write-only attributes of `value`, null or not.
    pub fn write_only_paths(&self, value: &Value) -> Vec<Path> {
        self.paths(value, |block| block.has_write_only, |attribute| attribute.write_only)
    }

    /// `value` with every write-only attribute null.
    pub fn without_write_only(&self, value: &Value) -> Value {
        if !self.has_write_only {
            return value.clone();
        }
        value.map_children(|step, part| {
            let name = step.name().map_or("", |name| name);
            match (self.attributes.get(name), self.nested(name)) {
                (Some(attribute), _) if attribute.write_only => Value::null(attribute.ty.clone()),
                (_, Some(nested)) => {
                    nested.map_objects(part, |_, object| nested.block.without_write_only(object))
                }
                _ => part.clone(),
            }
        })
    }

    fn paths(
        &self,
        value: &Value,
        has_any: fn(&Self) -> bool,
        is_one: fn(&Attribute) -> bool,
    ) -> Vec<Path> {
        let mut found = Vec::new();
        for (name, part) in value.as_entries().filter(|_| has_any(self)).into_iter().flatten() {
            let here = || Path::attr(name.clone());
            if self.attributes.get(name).is_some_and(is_one) {
                found.push(here());
            }
            let Some(nested) = self.nested(name) else { continue };
            for (step, object) in nested.objects(part) {
                let inner = nested.block.paths(object, has_any, is_one);
                if nested.nesting == Nesting::Set && !inner.is_empty() {
                    found.push(here());
                    break;
                }
                let whole =
                    |path: &Path| here().iter().chain(&step).chain(&**path).cloned().collect();
                found.extend(inner.iter().map(whole).collect::<Vec<Path>>());
            }
        }
        found.dedup();
        found
    }
}

impl Attribute {
    /// An attribute with no flag set.
    pub fn new(ty: Type) -> Self {
        Self {
            ty,
            nested: None,
            required: false,
            optional: false,
            computed: false,
            sensitive: false,
            write_only: false,
            deprecated: false,
        }
    }

    /// A nested attribute with no flag set.
    pub fn nesting(nested: Nested) -> Self {
        let ty = nested.nesting.wrap(nested.block.ty.clone());
        Self { nested: Some(nested), ..Self::new(ty) }
    }

    /// The type that an expression is converted to: `ty`, with the attributes of a nested one
    /// optional unless they are required.
    pub fn config_type(&self) -> Type {
        let Some(Nested { nesting, block, .. }) = &self.nested else { return self.ty.clone() };
        let types = block.attributes.iter().map(|(name, it)| (name.clone(), it.config_type()));
        let optional = block.attributes.iter().filter(|(_, it)| !it.required);
        nesting.wrap(Type::object_with_optional(types, optional.map(|(name, _)| name.clone())))
    }
}

impl Nested {
    /// With no limit on the number of blocks.
    pub fn new(nesting: Nesting, block: Block) -> Self {
        Self { nesting, block, min_items: 0, max_items: 0 }
    }

    /// The type of all the blocks together. It is dynamic for a list or map of blocks that have a
    /// dynamic type inside, and the value is then a tuple or an object.
    pub fn implied_type(&self) -> Type {
        match self.nesting {
            Nesting::List | Nesting::Map if self.block.ty.has_dynamic() => Type::Dynamic,
            nesting => nesting.wrap(self.block.ty.clone()),
        }
    }

    /// The value of these blocks together. Labels count only for [`Nesting::Map`].
    pub fn collect(&self, blocks: Vec<(Name, Value)>) -> Value {
        let ty = self.block.ty.clone();
        let unlabelled = |blocks: Vec<(Name, Value)>| blocks.into_iter().map(|(_, value)| value);
        match self.nesting {
            Nesting::Single => unlabelled(blocks).next().unwrap_or(Value::null(ty)),
            Nesting::Group => unlabelled(blocks).next().unwrap_or_else(|| self.block.empty_value()),
            Nesting::List if ty.has_dynamic() => Value::tuple(unlabelled(blocks)),
            Nesting::List => Value::list(ty, unlabelled(blocks)),
            Nesting::Set => Value::set(ty, unlabelled(blocks)),
            Nesting::Map if ty.has_dynamic() => Value::object(blocks),
            Nesting::Map => Value::map(ty, blocks),
        }
    }

    /// The objects in `value`, each with the step to it, unless it is `value` itself.
    pub fn objects<'a>(&self, value: &'a Value) -> Vec<(Option<Step>, &'a Value)> {
        if self.nesting.is_single() {
            return vec![(None, value)];
        }
        value.steps().map(|(step, object)| (Some(step), object)).collect()
    }

    /// `value` with each of its [`objects`](Self::objects) changed.
    pub fn map_objects(
        &self,
        value: &Value,
        mut change: impl FnMut(Option<Step>, &Value) -> Value,
    ) -> Value {
        if self.nesting.is_single() {
            return change(None, value);
        }
        value.map_children(|step, object| change(Some(step), object))
    }
}

impl Nesting {
    /// Whether the value is one object, not a collection of them.
    pub fn is_single(self) -> bool {
        matches!(self, Self::Single | Self::Group)
    }

    fn wrap(self, object: Type) -> Type {
        match self {
            Self::Single | Self::Group => object,
            Self::List => Type::list(object),
            Self::Set => Type::set(object),
            Self::Map => Type::map(object),
        }
    }
}

impl Function {
    /// The parameter that takes the argument at `position`.
    pub fn parameter(&self, position: usize) -> Option<&Parameter> {
        self.parameters.get(position).or(self.variadic.as_ref())
    }
}
