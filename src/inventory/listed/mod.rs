//! The search among the types that the AWS provider can list.
//!
//! Some types are listed one parent at a time, as DNS records are by zone. So the types form trees,
//! and each type is listed as soon as its parent has been. A managed parent may have unmanaged parts.

mod implied;
mod lister;
mod types;

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};

use self::implied::{first_at, is_implied};
use self::lister::{CALLS_AT_ONCE, Lister, Listing};
pub(super) use self::types::Parent;
use self::types::{INLINE, ON_REQUEST, composed_id};
use super::adopt::{aws_provider, cannot_write};
use super::managed::{Keys, attribute, identity_names};
use super::{Adopter, Findings, Kind, Object};
use crate::addr::Mode;
use crate::diag::{Diagnostic, Diagnostics};
use crate::provider::{Listed, ProviderSchema};
use crate::value::Value;

/// The attributes in which the types name their VPC.
const VPC_PATHS: [&str; 3] = ["vpc_id", "vpc_config.vpc_id", "vpc.vpc_id"];

pub(super) struct Query<'a> {
    /// The types that were asked for by name. If there are none, all usual types are searched.
    pub named: Vec<&'a str>,
    pub managed: &'a Keys<'a>,
    /// Whether to keep what AWS made by itself.
    pub all: bool,
    pub vpcs: &'a [String],
    /// `None` if no tag is asked for.
    pub is_tagged: Option<&'a dyn Fn(&Object) -> bool>,
    pub time_limit: Duration,
}

struct Walk<'a> {
    query: &'a Query<'a>,
    lister: Lister,
    wanted: BTreeSet<&'a str>,
    /// The wanted types and the parents that they need, each under the parent that it waits for.
    children: HashMap<Option<&'a str>, BTreeSet<&'a str>>,
}

struct Item {
    listed: Listed,
    object: Object,
    /// Whether it or something that it is a part of has the tags that are asked for.
    is_tagged: bool,
}

/// Fails if the provider cannot be started, or cannot list a type that was asked for by name.
pub(super) async fn search(
    adopter: &Adopter<'_>,
    query: &Query<'_>,
) -> Result<Findings, Diagnostics> {
    let dir = tempfile::tempdir().map_err(cannot_write)?;
    let providers = adopter.providers(dir.path()).await?;
    let schema = providers.schema(&aws_provider()).await?;
    let wanted = wanted_types(&schema, query)?;
    let mut children = HashMap::<_, BTreeSet<_>>::new();
    let is_filtered = query.is_tagged.is_some() || !query.vpcs.is_empty();
    for mut ty in wanted.iter().copied() {
        loop {
            let is_needed = is_filtered || !required_arguments(&schema, ty).is_empty();
            let parent = Parent::of(ty).filter(|_| is_needed).map(|parent| parent.ty);
            children.entry(parent).or_default().insert(ty);
            let Some(parent) = parent else { break };
            ty = parent;
        }
    }
    let lister =
        Lister::new(&*providers, schema.clone(), &adopter.region, query.time_limit).await?;
    Ok(Walk { query, lister, wanted, children }.below(None, &[], None).await)
}

impl<'a> Walk<'a> {
    /// Searches the types that wait for `parent`. `failure` says why `parents` may lack some.
    async fn below(
        &self,
        parent: Option<&'a str>,
        parents: &[Item],
        failure: Option<&str>,
    ) -> Findings {
        let types = self.children.get(&parent).into_iter().flatten();
        let mut findings = Findings::default();
        for more in join_all(types.map(|ty| Box::pin(self.tree(ty, parents, failure)))).await {
            findings.extend(more);
        }
        findings
    }

    /// Searches `ty` and the types below it.
    async fn tree(&self, ty: &'a str, parents: &[Item], inherited: Option<&str>) -> Findings {
        let (query, is_wanted) = (self.query, self.wanted.contains(ty));
        let (mut found, failure) = self.list(ty, parents).await;
        let mut failure = failure.or(inherited.map(String::from));
        let listed = Vec::from_iter(found.iter().map(|(it, _)| it));
        let managed = query.managed.are_managed(ty, &listed);

        // Tags cost a call for each object, so they are read only where they are used.
        let is_shown = |is_managed: bool| is_wanted && !is_managed;
        let untagged = found.iter_mut().zip(&managed);
        let untagged = untagged.filter(|(_, it)| query.is_tagged.is_some() || is_shown(**it));
        let reads = stream::iter(untagged).map(|((it, _), _)| self.lister.add_tags(ty, it));
        let reads: Vec<bool> = reads.buffer_unordered(CALLS_AT_ONCE).collect().await;
        if query.is_tagged.is_some() && reads.contains(&false) {
            failure.get_or_insert("The tags of some objects cannot be read.".into());
        }
        let items = Vec::from_iter(found.into_iter().map(|(it, parent)| self.item(ty, it, parent)));

        let mut findings = Findings::default();
        if is_wanted {
            let shown = items.iter().zip(managed).filter(|(it, managed)| !managed && self.fits(it));
            findings.objects.extend(shown.map(|(item, _)| item.object.clone()));
            findings.has_answer = failure.is_none() || !items.is_empty();
            match &failure {
                Some(why) if items.is_empty() => findings.fail(ty, why),
                Some(why) => findings.fail(format_args!("every {ty}"), why),
                None => {}
            }
        }
        let failure = failure.map(|why| match is_wanted {
            true => format!("It depends on listing {ty}."),
            false => format!("It depends on listing {ty}: {why}"),
        });
        findings.extend(self.below(Some(ty), &items, failure.as_deref()).await);
        findings
    }

    /// The objects of `ty`, each with its parent, and why some may be missing.
    async fn list<'p>(
        &self,
        ty: &str,
        parents: &'p [Item],
    ) -> (Vec<(Listed, Option<&'p Item>)>, Option<String>) {
        let schema = &self.lister.schema;
        let empty = schema.list_arguments(ty).map_or(Value::NULL, |it| it.block.empty_value());
        let links = Vec::from_iter(Parent::of(ty).into_iter().flat_map(Parent::links));
        let required = required_arguments(schema, ty);
        if required.is_empty() {
            let Listing { objects, failure, .. } = self.lister.list(ty, &[empty]).await;
            let (own, theirs) = links.first().copied().unwrap_or_default();
            let by_link =
                parents.iter().filter_map(|it| Some((attribute(&it.listed, theirs)?, it)));
            let by_link: HashMap<_, _> = by_link.collect();
            let with_parent = |(_, it): (usize, Listed)| {
                let parent = attribute(&it, own).and_then(|link| by_link.get(&link).copied());
                (it, parent)
            };
            return (objects.into_iter().map(with_parent).collect(), failure);
        }
        let arguments_for = |parent: &'p Item| {
            let mut given = links.iter().filter(|(own, _)| required.iter().any(|it| it == own));
            let arguments = given.try_fold(empty.clone(), |all, (own, theirs)| {
                Some(all.with_entry(own, Value::string(attribute(&parent.listed, theirs)?)))
            });
            Some((parent, arguments?))
        };
        let (parents, arguments): (Vec<_>, Vec<_>) =
            parents.iter().filter_map(arguments_for).unzip();
        let Listing { objects, failure, .. } = self.lister.list(ty, &arguments).await;
        (objects.into_iter().map(|(at, it)| (it, parents.get(at).copied())).collect(), failure)
    }

    fn item(&self, ty: &str, listed: Listed, parent: Option<&Item>) -> Item {
        let text = |name: &str| attribute(&listed, name);
        let id = composed_id(ty, text).or_else(|| text("id")).unwrap_or_else(|| {
            Vec::from_iter(identity_names(&listed.identity).filter_map(text)).join(",")
        });
        let tags = listed.value.get("tags").and_then(Value::as_entries).into_iter().flatten();
        let tags = tags.filter_map(|(key, it)| Some((key.to_string(), it.as_str()?.to_owned())));
        // For an object without a name, such as a listener, the provider gives the ARN.
        let name = text("name").or(Some(listed.name.clone())).filter(|it| !it.starts_with("arn:"));
        let name = name.or_else(|| Some(parent?.object.name.clone())).unwrap_or_default();
        let mut object = Object::new(Kind::Listed(ty.into()), &id, tags.collect()).or_named(&name);
        let vpc = VPC_PATHS.iter().find_map(|path| first_at(&listed.value, path)?.as_str());
        let vpc = vpc.filter(|it| !it.is_empty()).map(String::from);
        object.vpc = vpc.or_else(|| parent?.object.vpc.clone());
        object.parent = Parent::of(ty).and_then(|it| text(it.links().next()?.0));
        object.identity = Some(listed.identity.clone());
        object.is_implied = is_implied(ty, &listed, parent.map(|it| &it.listed));
        let is_tagged = self.query.is_tagged.is_none_or(|is_tagged| is_tagged(&object))
            || parent.is_some_and(|it| it.is_tagged);
        Item { listed, object, is_tagged }
    }

    fn fits(&self, Item { object, is_tagged, .. }: &Item) -> bool {
        let Query { all, vpcs, .. } = self.query;
        *is_tagged
            && (*all || !object.is_implied)
            && (vpcs.is_empty() || object.vpc.as_ref().is_some_and(|vpc| vpcs.contains(vpc)))
    }
}

fn wanted_types<'a>(
    schema: &'a ProviderSchema,
    query: &Query<'a>,
) -> Result<BTreeSet<&'a str>, Diagnostic> {
    let listable = schema.listable_types().map(|ty| &**ty);
    let listable = listable.filter(|ty| Kind::of_type(ty).is_none() && !INLINE.contains(ty));
    let listable = BTreeSet::from_iter(listable.filter(|ty| {
        let is_linked = |name: &String| {
            Parent::of(ty).is_some_and(|parent| parent.links().any(|(own, _)| own == name))
        };
        required_arguments(schema, ty).iter().all(is_linked)
    }));
    if listable.is_empty() {
        let error = Diagnostic::error("This version of the AWS provider cannot list objects");
        return Err(error.detail("Make a newer one available, or pass --quick."));
    }
    if let Some(ty) = query.named.iter().find(|ty| !listable.contains(*ty)) {
        let mut all: Vec<&str> = Kind::built_in().map(Kind::resource_type).collect();
        all.extend(listable);
        let error = Diagnostic::error(format!("Cannot search for the type {ty}"));
        return Err(error.detail(format!("The types are {}.", all.join(", "))).suggest(ty, all));
    }
    let is_asked_for = |ty: &&str| match query.named.is_empty() {
        true => !ON_REQUEST.contains(ty),
        false => query.named.contains(ty),
    };
    let asked = listable.into_iter().filter(is_asked_for);
    Ok(asked.filter(|ty| query.vpcs.is_empty() || may_be_in_vpc(schema, ty)).collect())
}

fn required_arguments(schema: &ProviderSchema, ty: &str) -> Vec<String> {
    let Ok(arguments) = schema.list_arguments(ty) else { return Vec::new() };
    let required = arguments.block.attributes.iter().filter(|(_, it)| it.required);
    required.map(|(name, _)| name.to_string()).collect()
}

fn may_be_in_vpc(schema: &ProviderSchema, ty: &str) -> bool {
    let names_vpc = schema.resource(Mode::Managed, ty).is_ok_and(|it| {
        let mut names = VPC_PATHS.iter().filter_map(|path| path.split('.').next());
        names.any(|name| it.block.implied_type().attribute(name).is_some())
    });
    names_vpc || Parent::of(ty).is_some_and(|parent| may_be_in_vpc(schema, parent.ty))
}
