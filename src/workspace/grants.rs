//! Which providers, provisioners, hosts and identity a namespace may use.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use kube::{Api, Client, ResourceExt};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::addr::Provider;
use crate::api::{
    Failure, Guarded, ProvisionerGrant, Reason, WorkspacePolicy, WorkspacePolicySpec,
};
use crate::config::Config;
use crate::install::Hosts;
use crate::provisioner::Kind;

const DEFAULT_PROVIDERS: [&str; 8] =
    ["aws", "archive", "cloudinit", "local", "null", "random", "time", "tls"];

/// A data source of the default provider `local`, which does what `local-exec` does.
const RUNS_COMMANDS: &str = "local_command";

#[derive(Clone, Default)]
pub struct Grants {
    providers: Vec<String>,
    pub provisioners: BTreeSet<Kind>,
    operator_identity: bool,
    hosts: Hosts,
    /// False for an operator with Roles only.
    reads_policies: bool,
    /// The policies that may select the namespace, but are not valid. They grant nothing.
    invalid: Vec<InvalidPolicy>,
}

/// What the operator's flags grant to every namespace.
pub struct DefaultPolicy<'a> {
    pub providers: &'a [String],
    pub provisioners: &'a [String],
    pub operator_identity: bool,
    pub source_hosts: &'a [String],
}

#[derive(Clone)]
struct InvalidPolicy {
    /// A sentence that names the policy and what is wrong with it.
    problem: String,
    may_limit_hosts: bool,
}

/// The parts of a policy that say whom it restricts. They may parse where the whole does not.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Scope {
    namespace_selector: Option<LabelSelector>,
    source_hosts: Option<IgnoredAny>,
}

impl Grants {
    /// What every Workspace gets.
    pub fn common(policy: DefaultPolicy<'_>, reads_policies: bool) -> Self {
        let providers = DEFAULT_PROVIDERS.map(String::from).into_iter();
        Self {
            providers: providers.chain(policy.providers.to_vec()).collect(),
            provisioners: policy.provisioners.iter().flat_map(|it| Kind::named(it)).collect(),
            operator_identity: policy.operator_identity,
            hosts: Hosts(policy.source_hosts.iter().filter(|it| !it.is_empty()).cloned().collect()),
            reads_policies,
            invalid: Vec::new(),
        }
    }

    /// These grants, and those that the policies for `namespace` add.
    ///
    /// The policies are read afresh, because a watch could be late with a policy that has just narrowed the hosts.
    pub async fn of(&self, client: &Client, namespace: &str) -> Result<Self, Failure> {
        let mut grants = self.clone();
        if !self.reads_policies {
            return Ok(grants);
        }
        let failed = |error| Failure::cluster("read the WorkspacePolicies", error);
        let policies = Api::<Guarded<WorkspacePolicy>>::all(client.clone());
        let policies = policies.list(&Default::default()).await.map_err(failed)?.items;
        if policies.is_empty() {
            return Ok(grants);
        }
        let namespace =
            Api::<Namespace>::all(client.clone()).get(namespace).await.map_err(failed)?;
        policies.iter().for_each(|policy| grants.add(policy, namespace.labels()));
        Ok(grants)
    }

    /// The hosts that the namespace may download from. While a policy that may limit them is not
    /// valid, nobody can say which those are, and so nothing may be downloaded.
    pub fn hosts(&self) -> Result<Hosts, Failure> {
        match self.invalid.iter().find(|policy| policy.may_limit_hosts) {
            None => Ok(self.hosts.clone()),
            Some(policy) => Err(Reason::NotAllowed.because(format!(
                "{}. It may limit this namespace's sourceHosts, so nothing is planned until an \
                 administrator corrects or deletes it",
                policy.problem
            ))),
        }
    }

    /// Whether every namespace may use `provider`.
    pub fn is_default(provider: &Provider) -> bool {
        provider.is_builtin() || DEFAULT_PROVIDERS.iter().any(|pattern| matches(pattern, provider))
    }

    /// Refuses the providers and provisioners that are not granted. The message names the first, and
    /// gives the lines that grant them all.
    pub fn check(&self, config: &Config, providers: &[Provider]) -> Result<(), Failure> {
        let granted = |it: &Provider| self.providers.iter().any(|pattern| matches(pattern, it));
        let providers = providers.iter().filter(|it| !it.is_builtin() && !granted(it));
        let providers = BTreeSet::from_iter(providers.map(Provider::short));
        let mut refused = Vec::from_iter(providers.iter().map(|it| format!("the provider {it}")));

        let resources = || config.modules.values().flat_map(|module| module.resources.values());
        let removed = config.modules.values().flat_map(|module| &module.removed);
        let blocks = resources().flat_map(|it| &it.provisioners);
        let blocks = blocks.chain(removed.flat_map(|it| &it.provisioners));
        let blocks =
            blocks.map(|it| (&*it.kind, format!("{}: the provisioner {}", it.span, it.kind)));
        let commands = resources().filter(|it| &*it.address.ty == RUNS_COMMANDS).map(|it| {
            (Kind::LocalExec.name(), as_local_exec(&format!("{}: {RUNS_COMMANDS}", it.span)))
        });
        let mut provisioners = BTreeSet::new();
        for (name, what) in blocks.chain(commands) {
            if !self.provisioners.iter().any(|kind| kind.name() == name) {
                provisioners.insert(name.to_owned());
                refused.push(what);
            }
        }
        let Some(first) = refused.first() else { return Ok(()) };
        let lists = [("providers", providers), ("provisioners", provisioners)];
        let lines = lists.iter().filter(|(_, names)| !names.is_empty()).map(|(field, names)| {
            format!("{field}: [{}]", Vec::from_iter(names.iter().cloned()).join(", "))
        });
        Err(self.refuse(first, &Vec::from_iter(lines).join("\n")))
    }

    /// Refuses `what`, which runs a command, unless `local-exec` is granted.
    pub fn check_commands(&self, what: &str) -> Result<(), Failure> {
        match self.provisioners.contains(&Kind::LocalExec) {
            true => Ok(()),
            false => Err(self.refuse(&as_local_exec(what), "provisioners: [local-exec]")),
        }
    }

    /// Refuses `what`, which leads to the operator's AWS identity, unless that is granted.
    pub fn check_identity(&self, what: &str) -> Result<(), Failure> {
        if self.operator_identity {
            Ok(())
        } else {
            Err(self.refuse(what, "operatorIdentity: true"))
        }
    }

    /// `lines` are the YAML that would grant `what`.
    fn refuse(&self, what: &str, lines: &str) -> Failure {
        let policy = if self.reads_policies { "in the spec of a WorkspacePolicy, or " } else { "" };
        Reason::NotAllowed.because(format!(
            "{what} is not allowed in this namespace. {}An administrator can grant it with these \
             lines, {policy}under the chart's defaultPolicy:\n{lines}",
            String::from_iter(self.invalid.iter().map(|policy| format!("{}. ", policy.problem)))
        ))
    }

    /// Takes in a policy, unless it is certain not to select a namespace with these `labels`.
    fn add(&mut self, policy: &Guarded<WorkspacePolicy>, labels: &BTreeMap<String, String>) {
        let scope = policy.spec::<Scope>();
        let may_limit_hosts = !scope.as_ref().is_ok_and(|it| it.source_hosts.is_none());
        let add = || {
            let selector = Selector::try_from(scope?.namespace_selector.unwrap_or_default())?;
            if selector.matches(labels) { self.grant(policy.spec()?) } else { Ok(()) }
        };
        if let Err(error) = add() {
            let problem = format!("WorkspacePolicy {} is not valid: {error}", policy.name_any());
            self.invalid.push(InvalidPolicy { problem, may_limit_hosts });
        }
    }

    fn grant(&mut self, policy: WorkspacePolicySpec) -> Result<(), Box<dyn std::error::Error>> {
        let named = |name: &String| Kind::named(name).ok_or(format!("no provisioner is {name:?}"));
        let provisioners: Vec<Kind> = match policy.provisioners {
            None | Some(ProvisionerGrant::All(false)) => Vec::new(),
            Some(ProvisionerGrant::All(true)) => Kind::ALL.into(),
            Some(ProvisionerGrant::Only(names)) => {
                names.iter().map(named).collect::<Result<_, _>>()?
            }
        };
        self.hosts.0.extend(policy.source_hosts);
        self.provisioners.extend(provisioners);
        self.providers.extend(policy.providers);
        self.operator_identity |= policy.operator_identity;
        Ok(())
    }
}

fn as_local_exec(what: &str) -> String {
    format!("{what}, which counts as the provisioner local-exec,")
}

/// What a pattern leaves out is as in `required_providers`, except that a lone `*` means all.
fn matches(pattern: &str, provider: &Provider) -> bool {
    let public = Provider::TERRAFORM_HOST;
    let [host, namespace, name] = match pattern.split('/').collect::<Vec<_>>()[..] {
        ["*"] => return true,
        [name] => [public, "hashicorp", name],
        [namespace, name] => [public, namespace, name],
        [host, namespace, name] => [host, namespace, name],
        _ => return false,
    };
    let fits = |part: &str, actual: &str| part == "*" || part.eq_ignore_ascii_case(actual);
    let is_public = [public, Provider::OPENTOFU_HOST].contains(&host) && provider.is_public();
    (is_public || fits(host, &provider.host))
        && fits(namespace, &provider.namespace)
        && fits(name, &provider.name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pattern_names_a_host_even_when_it_leaves_it_out() {
        let fits = |pattern, provider: &str| matches(pattern, &provider.parse().unwrap());
        assert!(fits("aws", "registry.opentofu.org/hashicorp/aws"));
        assert!(fits("Hashicorp/*", "hashicorp/http"));
        assert!(fits("example.com/acme/*", "example.com/acme/dns"));
        assert!(fits("*", "example.com/acme/dns"));
        assert!(!fits("aws", "acme/aws"));
        assert!(!fits("aws", "example.com/hashicorp/aws"));
        assert!(!fits("acme/*", "example.com/acme/dns"));
    }

    /// What a namespace with the label `team: a` gets from one policy.
    fn granted(spec: serde_json::Value) -> Grants {
        let policy = json!({"metadata": {"name": "p"}, "spec": spec}).to_string();
        let mut grants = Grants::default();
        let labels = BTreeMap::from([("team".into(), "a".into())]);
        grants.add(&serde_json::from_str(&policy).unwrap(), &labels);
        grants
    }

    fn of(team: &str) -> serde_json::Value {
        json!({"matchLabels": {"team": team}})
    }

    #[test]
    fn a_policy_grants_to_the_namespaces_it_selects() {
        let count = |policy| granted(policy).provisioners.len();
        assert_eq!(count(json!({"provisioners": true})), 3);
        assert_eq!(count(json!({"provisioners": ["file"], "namespaceSelector": of("a")})), 1);
        assert_eq!(count(json!({"provisioners": true, "namespaceSelector": of("b")})), 0);
        assert_eq!(count(json!({"provisioners": ["file", "chef"]})), 0);
    }

    #[test]
    fn a_limit_on_hosts_holds_even_if_its_policy_is_not_valid() {
        let unknown_operator = json!({"matchExpressions": [{"key": "team", "operator": "Like"}]});
        for policy in [
            json!({"sourceHosts": ["example.com"], "provisioners": "all"}),
            json!({"sourceHosts": ["example.com"], "provisioners": ["chef"]}),
            json!({"sourceHosts": ["example.com"], "namespaceSelector": unknown_operator}),
            json!({"sourceHosts": ["example.com"], "namespaceSelector": "a"}),
            json!({"sourceHosts": "example.com"}),
        ] {
            let refusal = granted(policy.clone()).hosts().expect_err(&policy.to_string());
            assert_eq!(refusal.reason, Reason::NotAllowed);
            assert!(refusal.message.contains("WorkspacePolicy p is not valid"), "{refusal}");
        }
    }

    #[test]
    fn an_invalid_policy_stops_nobody_whom_it_cannot_restrict() {
        assert!(granted(json!({"provisioners": "all"})).hosts().is_ok());
        let elsewhere = json!({"sourceHosts": "example.com", "namespaceSelector": of("b")});
        assert!(granted(elsewhere).hosts().is_ok());
    }
}
