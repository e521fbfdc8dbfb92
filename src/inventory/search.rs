//! What `furrow discover` and `kubectl furrow discover` share: their flags, and the search.

use std::collections::{HashMap, HashSet};

use super::{Error, Held, Kind, Object, ec2, storage};
use crate::aws::{Identity, Options};
use crate::diag::Diagnostic;

#[derive(clap::Args)]
pub struct Search {
    /// The region to look in. Default: AWS_REGION
    #[arg(long)]
    region: Option<String>,

    /// Only these resource types, such as aws_vpc,aws_subnet
    #[arg(long = "type", value_name = "TYPES", value_delimiter = ',')]
    kinds: Vec<Kind>,

    /// Only objects with this tag, of any value if none is given. Several must all fit
    #[arg(long = "tag", value_name = "KEY[=VALUE]")]
    tags: Vec<String>,

    /// Only this VPC and what is in it
    #[arg(long = "vpc", value_name = "ID")]
    vpcs: Vec<String>,

    /// Also list what AWS made by itself, such as root volumes, and what other accounts share
    #[arg(long, conflicts_with = "adopt")]
    all: bool,

    /// Print import blocks and resources for what is found
    #[arg(long)]
    pub adopt: bool,

    /// Print those as plain HCL, or inside a Workspace
    #[arg(long, requires = "adopt")]
    pub form: Option<Form>,

    /// The name of that Workspace
    #[arg(long, default_value = "adopted", requires = "adopt")]
    pub name: String,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Form {
    Hcl,
    Workspace,
}

impl Search {
    pub fn region(&self, identity: &Identity) -> Result<String, Diagnostic> {
        self.region.clone().or(identity.region()).ok_or_else(|| {
            Diagnostic::error("No region is set").detail("Give --region, or set AWS_REGION.")
        })
    }

    /// What `identity` can see and none of `held` is, sorted.
    pub async fn run(&self, identity: &Identity, held: &[Held]) -> Result<Vec<Object>, Diagnostic> {
        let region = self.region(identity)?;
        let failed = |error: &dyn std::fmt::Display| {
            Diagnostic::error(format!("Cannot look at {region}")).detail(error.to_string())
        };
        let options = Options { region: Some(region.clone()), ..Options::default() };
        let clients = identity.clients(&options).await.map_err(|error| failed(&error))?;
        let me = clients.sts().get_caller_identity().send().await;
        let account =
            me.map_err(|error| failed(&Error::of("sts:GetCallerIdentity", &error)))?.account;
        // Only a table's id can be the same in two places.
        let is_here = |it: &&Held| {
            it.owned_kind() != Some(Kind::Table)
                || it.region.as_ref().is_none_or(|it| *it == region)
                    && (it.account.is_none() || it.account == account)
        };
        let owned = held.iter().filter(is_here).filter_map(|it| Some((it.owned_kind()?, &*it.id)));
        let owned: HashSet<_> = owned.collect();

        let mut found = Vec::new();
        let looking = async {
            if self.kinds.is_empty() || self.kinds.iter().any(|kind| kind.is_of_ec2()) {
                found.extend(ec2::sweep(clients.ec2(), None).await?);
            }
            let is_free = |kind, name: &str| !owned.contains(&(kind, name));
            if self.vpcs.is_empty() && self.wants(Kind::Bucket) {
                let is_free = |name: &str| is_free(Kind::Bucket, name);
                found.extend(storage::buckets(&clients, &region, is_free).await?);
            }
            if self.vpcs.is_empty() && self.wants(Kind::Table) {
                found.extend(storage::tables(&clients, |name| is_free(Kind::Table, name)).await?);
            }
            Ok::<_, Error>(())
        };
        looking.await.map_err(|error| failed(&error))?;
        if let Some(vpc) = self.vpcs.iter().find(|vpc| !found.iter().any(|it| it.id == **vpc)) {
            return Err(failed(&format_args!("It has no VPC {vpc:?}.")));
        }

        // A group's rules may be written inside it, where a state keeps no ids for them.
        let ruled: HashSet<&str> = held.iter().map(|it| &*it.id).collect();
        let is_managed = |it: &Object| {
            let is_rule = matches!(it.kind, Kind::IngressRule | Kind::EgressRule);
            owned.contains(&(it.kind, &it.id))
                || is_rule && it.parent.as_deref().is_some_and(|group| ruled.contains(group))
        };
        let by_id: HashMap<_, _> = found.iter().map(|it| (&it.id, it)).collect();
        let wanted = found.iter().filter(|it| {
            let parent = it.parent.as_ref().and_then(|id| by_id.get(id));
            self.wants(it.kind)
                && !is_managed(it)
                && (self.all || !it.is_implied && (it.owner.is_none() || it.owner == account))
                && (self.vpcs.is_empty() || self.vpcs.iter().any(|id| it.vpc.as_ref() == Some(id)))
                && (self.is_tagged(it) || parent.is_some_and(|parent| self.is_tagged(parent)))
        });
        let mut wanted: Vec<_> = wanted.cloned().collect();
        wanted.sort_by(|a, b| (a.kind, &a.name, &a.id).cmp(&(b.kind, &b.name, &b.id)));
        Ok(wanted)
    }

    fn wants(&self, kind: Kind) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&kind)
    }

    fn is_tagged(&self, object: &Object) -> bool {
        self.tags.iter().all(|tag| match tag.split_once('=') {
            Some((key, value)) => object.tags.get(key).is_some_and(|it| it == value),
            None => object.tags.contains_key(tag),
        })
    }
}

/// A line for people about what a search of `region` found beside that many `states`.
pub fn summary(found: &[Object], region: &str, states: usize) -> String {
    let count = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let (objects, states) = (count(found.len(), "unmanaged object"), count(states, "state"));
    format!("Found {objects} in {region}, going by {states}.")
}
