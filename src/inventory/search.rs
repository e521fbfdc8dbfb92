//! What `furrow discover` and `kubectl furrow discover` share: their flags, and the search.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::managed::{self, Managed, Scope};
use super::{Adopter, Error, Findings, Held, Kind, Object, ec2, listed, storage};
use crate::aws::{Clients, Identity, Options};
use crate::diag::{Diagnostic, Diagnostics, Severity};

#[derive(clap::Args)]
pub struct Search {
    /// The region to look in. Default: AWS_REGION
    #[arg(long)]
    region: Option<String>,

    /// Only these resource types, such as aws_vpc,aws_iam_role
    #[arg(long = "type", value_name = "TYPES", value_delimiter = ',')]
    kinds: Vec<Kind>,

    /// Only networks, instances, volumes, buckets and tables, which are found without the provider
    #[arg(long, conflicts_with = "kinds")]
    quick: bool,

    /// How long the provider may take to list one type
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = humantime::parse_duration)]
    time_limit: Duration,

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

    /// What the adopter's identity can see and no state has. A type that cannot be listed gives a
    /// warning, unless nothing could be listed at all.
    pub async fn run(
        &self,
        adopter: &Adopter<'_>,
        managed: &[Managed],
    ) -> Result<Findings, Diagnostics> {
        let search = adopter.stop.run_until_cancelled(self.look(adopter, managed));
        search.await.ok_or_else(Diagnostic::stopped)?
    }

    async fn look(
        &self,
        adopter: &Adopter<'_>,
        managed: &[Managed],
    ) -> Result<Findings, Diagnostics> {
        let region = &adopter.region;
        let failed = |error: &dyn std::fmt::Display| cannot_look(region, error);
        let options = Options { region: Some(region.clone()), ..Options::default() };
        let clients = adopter.identity.clients(&options).await.map_err(|error| failed(&error))?;
        let me = clients.sts().get_caller_identity().send().await;
        let account =
            me.map_err(|error| failed(&Error::of("sts:GetCallerIdentity", &error)))?.account;
        let scope = Scope { region, account: account.as_deref() };

        let mut findings = self.built_in(&clients, scope, managed).await?;
        let named = Vec::from_iter(self.kinds.iter().filter(|kind| kind.is_listed()));
        if !named.is_empty() || self.kinds.is_empty() && !self.quick {
            let is_tagged = |object: &Object| self.is_tagged(object);
            let query = listed::Query {
                named: named.iter().map(|kind| kind.resource_type()).collect(),
                managed: &managed::Keys::new(managed, scope),
                all: self.all,
                vpcs: &self.vpcs,
                is_tagged: (!self.tags.is_empty()).then_some(&is_tagged),
                time_limit: self.time_limit,
            };
            match listed::search(adopter, &query).await {
                Ok(more) => findings.extend(more),
                Err(errors) if named.is_empty() => {
                    findings.fail("the types that need the AWS provider", errors);
                }
                Err(errors) => return Err(errors),
            }
        }
        if !findings.has_answer && !findings.warnings.is_empty() {
            let error = |it| Diagnostic { severity: Severity::Error, ..it };
            return Err(findings.warnings.into_iter().map(error).collect());
        }
        findings.objects.sort_by(|a, b| (&a.kind, &a.name, &a.id).cmp(&(&b.kind, &b.name, &b.id)));
        Ok(findings)
    }

    /// Searches the types that need no provider.
    async fn built_in(
        &self,
        clients: &Clients,
        scope: Scope<'_>,
        managed: &[Managed],
    ) -> Result<Findings, Diagnostic> {
        let held = || managed.iter().flat_map(|state| &state.held);
        // Only a table's id can be the same in two places.
        let is_here = |it: &&Held| {
            it.owned_kind() != Some(&Kind::Table)
                || scope.may_be(it.region.as_deref(), it.account.as_deref())
        };
        let owned = held().filter(is_here).filter_map(|it| Some((it.owned_kind()?, &*it.id)));
        let owned: HashSet<_> = owned.collect();

        let mut findings = Findings::default();
        if !self.vpcs.is_empty() {
            let found = ec2::sweep(clients.ec2(), None).await;
            let found = found.map_err(|error| cannot_look(scope.region, &error))?;
            if let Some(vpc) = self.vpcs.iter().find(|vpc| !found.iter().any(|it| it.id == **vpc)) {
                return Err(cannot_look(scope.region, &format_args!("It has no VPC {vpc:?}.")));
            }
            findings.objects = found;
            findings.has_answer = Kind::built_in().any(|kind| self.wants(kind));
        } else {
            if Kind::built_in().any(|kind| kind.is_of_ec2() && self.wants(kind)) {
                findings.add("the types of EC2", ec2::sweep(clients.ec2(), None).await);
            }
            if self.wants(&Kind::Bucket) {
                let is_free = |name: &str| !owned.contains(&(&Kind::Bucket, name));
                findings.add(Kind::Bucket, storage::buckets(clients, scope.region, is_free).await);
            }
            if self.wants(&Kind::Table) {
                let is_free = |name: &str| !owned.contains(&(&Kind::Table, name));
                findings.add(Kind::Table, storage::tables(clients, is_free).await);
            }
        }

        // A group's rules may be written inside it, where a state keeps no ids for them.
        let ruled: HashSet<&str> = held().map(|it| &*it.id).collect();
        let is_managed = |it: &Object| {
            let is_rule = matches!(it.kind, Kind::IngressRule | Kind::EgressRule);
            owned.contains(&(&it.kind, &it.id))
                || is_rule && it.parent.as_deref().is_some_and(|group| ruled.contains(group))
        };
        let is_own = |it: &Object| it.owner.is_none() || it.owner.as_deref() == scope.account;
        let by_id: HashMap<_, _> = findings.objects.iter().map(|it| (&it.id, it)).collect();
        let wanted = findings.objects.iter().filter(|it| {
            let parent = it.parent.as_ref().and_then(|id| by_id.get(id));
            self.wants(&it.kind)
                && !is_managed(it)
                && (self.all || !it.is_implied && is_own(it))
                && (self.vpcs.is_empty() || self.vpcs.iter().any(|id| it.vpc.as_ref() == Some(id)))
                && (self.is_tagged(it) || parent.is_some_and(|parent| self.is_tagged(parent)))
        });
        let objects = wanted.cloned().collect();
        Ok(Findings { objects, ..findings })
    }

    fn wants(&self, kind: &Kind) -> bool {
        self.kinds.is_empty() || self.kinds.contains(kind)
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

fn cannot_look(region: &str, error: &dyn std::fmt::Display) -> Diagnostic {
    Diagnostic::error(format!("Cannot look at {region}")).detail(error.to_string())
}
