//! Drafts as HCL, with references in place of one another's ids, ARNs and names.

use std::collections::{BTreeMap, HashMap};

use super::arguments::{PLACEHOLDER, is_secret};
use super::draft::{Draft, is_blank};
use crate::engine::render::hcl::{aligned, enclosed, expression};
use crate::inventory::listed::Parent;
use crate::provider::Block;
use crate::value::{Str, Value, is_identifier, json, quote};

/// The attributes that a reference may lead to.
#[derive(Default)]
struct Targets<'a> {
    /// The ids of EC2's objects. The id of any other is a name, which a text may happen to equal.
    ids: HashMap<&'a str, &'a Draft<'a>>,
    /// By ARN.
    arns: HashMap<&'a str, &'a Draft<'a>>,
    /// By type, attribute and value.
    parents: HashMap<(&'a str, &'a str, &'a str), &'a Draft<'a>>,
}

/// Writes the body of one draft.
struct Writer<'a> {
    draft: &'a Draft<'a>,
    targets: &'a Targets<'a>,
}

/// `main.tf` has the resources of the drafts that have been read, and `imports.tf` all imports.
pub fn files(region: &str, drafts: &[Draft]) -> BTreeMap<&'static str, String> {
    let targets = Targets::among(drafts);
    let resources =
        drafts.iter().filter_map(|draft| Writer { draft, targets: &targets }.resource());
    let provider = enclosed("provider \"aws\" {", &[format!("region = {}", quote(region))], "}");
    let imports = drafts.iter().map(|draft| {
        let key = match draft.object.identity.as_ref().filter(|_| draft.by_identity) {
            Some(identity) => format!("\nidentity = {}", expression(identity)),
            None => format!("id = {}", quote(&draft.object.import_id)),
        };
        enclosed("import {", &[format!("to = {}", draft.address()), key], "}")
    });
    let file = |blocks: Vec<String>| blocks.join("\n\n") + "\n";
    BTreeMap::from([
        ("main.tf", file([provider].into_iter().chain(resources).collect())),
        ("imports.tf", file(imports.collect())),
    ])
}

impl<'a> Targets<'a> {
    fn among(drafts: &'a [Draft<'a>]) -> Self {
        let mut targets = Self::default();
        for draft in drafts {
            let Some((schema, value)) = &draft.read else { continue };
            let ty = draft.object.kind.resource_type();
            if draft.object.kind.is_of_ec2() {
                targets.ids.insert(&draft.object.id, draft);
            }
            // An `arn` that must be given is another object's, as in the target of a rule.
            let is_own = schema.block.attributes.get("arn").is_some_and(|it| it.computed);
            if let Some(arn) = value.get("arn").and_then(Value::as_str).filter(|_| is_own) {
                targets.arns.insert(arn, draft);
            }
            let entries = value.as_entries().into_iter().flatten();
            let texts = entries.filter_map(|(name, it)| Some(((ty, &**name, it.as_str()?), draft)));
            targets.parents.extend(texts);
        }
        targets.arns.remove("");
        targets
    }
}

impl Writer<'_> {
    fn resource(&self) -> Option<String> {
        let Draft { read, arguments, ignored, .. } = self.draft;
        let (schema, value) = read.as_ref()?;
        let mut lines = self.body(Some(&schema.block), value, arguments.iter().map(String::as_str));
        if !ignored.is_empty() {
            let inside = [
                "# The true values of these are left out: they may be secret, or cannot be imported."
                    .into(),
                format!("ignore_changes = [{}]", ignored.join(", ")),
            ];
            lines.push(format!("\n{}", enclosed("lifecycle {", &inside, "}")));
        }
        Some(enclosed(&self.draft.header(), &lines, "}"))
    }

    /// Arguments of one line come first, and the rest are set apart by empty lines.
    fn body<'n>(
        &self,
        schema: Option<&Block>,
        object: &Value,
        names: impl Iterator<Item = &'n str>,
    ) -> Vec<String> {
        let (mut short, mut long) = (Vec::new(), Vec::new());
        for (name, value) in names.filter_map(|name| Some((name, object.get(name)?))) {
            let nested = schema.and_then(|it| it.blocks.get(name));
            let attribute = schema.and_then(|it| it.attributes.get(name));
            let items = value.as_items().unwrap_or_default();
            let is_secret = is_secret(self.draft.object.kind.resource_type(), schema, name);
            let is_unread = value.is_null() && self.draft.ignored.iter().any(|it| it == name);
            if attribute.is_some_and(|it| !it.optional && !it.required) {
                continue;
            } else if is_secret || is_unread {
                short.extend(attribute.map(|_| (name.to_owned(), placeholder(name, value))));
                continue;
            } else if let Some(nested) = nested {
                let objects = nested.objects(value).into_iter().filter(|(_, it)| !it.is_null());
                long.extend(objects.map(|(_, it)| self.block(name, Some(&nested.block), it)));
                continue;
            // The provider also takes a list of objects, such as `route`, as blocks.
            } else if !self.is_listed() && items.iter().any(|it| it.as_entries().is_some()) {
                long.extend(items.iter().map(|item| self.block(name, None, item)));
                continue;
            }
            match self.argument(name, value) {
                text if text.contains('\n') => long.push(format!("{name} = {text}")),
                text => short.push((name.to_owned(), text)),
            }
        }
        let mut lines = aligned(short.into_iter());
        for part in long {
            lines.push(if lines.is_empty() { part } else { format!("\n{part}") });
        }
        lines
    }

    fn block(&self, name: &str, schema: Option<&Block>, object: &Value) -> String {
        let attribute = |name: &str| schema.and_then(|it| it.attributes.get(name));
        // The provider reads a table's index and a listener's target back in two forms, and takes
        // only one.
        let has = |name| object.get(name).is_some_and(|it| !is_blank(it));
        let matters = |(name, value): &(&Str, &Value)| match attribute(name) {
            _ if has("key_schema") && matches!(&***name, "hash_key" | "range_key") => false,
            _ if has("target_group_arn") && &***name == "forward" => false,
            Some(it) if it.required => true,
            // A switch that is off may be on by default.
            _ => !is_blank(value) || value.as_bool().is_some(),
        };
        let entries = object.as_entries().into_iter().flatten();
        let names = entries.filter(matters).map(|(name, _)| &**name);
        enclosed(&format!("{name} {{"), &self.body(schema, object, names), "}")
    }

    fn argument(&self, name: &str, value: &Value) -> String {
        // The provider compares policies by their meaning, so their keys may be put in any order.
        let policy = value.as_str().filter(|_| name.ends_with("policy"));
        let policy = policy.and_then(|text| json::decode_plain(text).ok());
        match policy.filter(|it| it.as_entries().is_some()) {
            Some(policy) => format!("jsonencode({})", json_text(&policy)),
            None => self.link(name, value).unwrap_or_else(|| self.expression(value)),
        }
    }

    /// A reference to the object that this one is a part of.
    fn link(&self, name: &str, value: &Value) -> Option<String> {
        let parent = Parent::of(self.draft.object.kind.resource_type())?;
        let (_, theirs) = parent.links().next().filter(|(own, _)| *own == name)?;
        let target = self.targets.parents.get(&(parent.ty, theirs, value.as_str()?))?;
        Some(format!("{}.{theirs}", target.address()))
    }

    fn expression(&self, value: &Value) -> String {
        let text = value.as_str().unwrap_or_default();
        if let Some(target) = self.targets.ids.get(text) {
            return format!("{}.id", target.address());
        }
        // Two objects of one type may name each other, which would be a cycle.
        let is_other = |it: &&&Draft| self.is_listed() && it.object.kind != self.draft.object.kind;
        if let Some(target) = self.targets.arns.get(text).filter(is_other) {
            return format!("{}.arn", target.address());
        }
        match value.as_items().filter(|items| items.iter().all(|it| it.children().is_empty())) {
            Some(items) => {
                let items = Vec::from_iter(items.iter().map(|it| self.expression(it)));
                format!("[{}]", items.join(", "))
            }
            None => expression(value),
        }
    }

    fn is_listed(&self) -> bool {
        self.draft.object.kind.is_listed()
    }
}

/// As `expression`, but laid out as `tofu fmt` has it: entries of one line come first.
fn json_text(value: &Value) -> String {
    if value.children().is_empty() {
        return expression(value);
    }
    let Some(entries) = value.as_entries() else {
        let items = Vec::from_iter(value.children().iter().map(|it| json_text(it) + ","));
        return enclosed("[", &items, "]");
    };
    let key = |key: &str| if is_identifier(key) && key != "for" { key.into() } else { quote(key) };
    let entries = entries.iter().map(|(name, it)| (key(name), json_text(it)));
    let (long, short): (Vec<_>, Vec<_>) = entries.partition(|(_, text)| text.contains('\n'));
    let mut lines = aligned(short.into_iter());
    lines.extend(long.iter().map(|(key, text)| format!("{key} = {text}")));
    enclosed("{", &lines, "}")
}

/// Something of the right type that gives nothing of `value` away.
fn placeholder(name: &str, value: &Value) -> String {
    match value {
        _ if name == "container_definitions" => "jsonencode([])".into(),
        _ if value.as_entries().is_some() => "{}".into(),
        _ if value.as_items().is_some() => "[]".into(),
        _ => quote(PLACEHOLDER),
    }
}
