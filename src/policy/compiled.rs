//! A PlanPolicy that is ready for use, and the Workspaces that it selects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;

use super::cel::Rule;
use super::rego::Rego;
use super::windows::Window;
use crate::api::{
    Guarded, NamespacedRef, PlanPolicy, PlanPolicySpec, PolicyResult, RequiredApprovals, RuleAction,
};
use crate::workspace::text::shorten;

const MAX_ERRORS: usize = 20;
const MAX_ERROR_LENGTH: usize = 500;

pub type Labels = BTreeMap<String, String>;

/// The `data` of each ConfigMap that a policy names and that exists.
pub type ConfigMaps = BTreeMap<NamespacedRef, BTreeMap<String, String>>;

/// A Workspace, as selectors and rules see it.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub name: String,
    pub namespace: String,
    pub labels: Labels,
    pub namespace_labels: Labels,
}

/// A compiled PlanPolicy. One with [`Policy::errors`] denies every change that it applies to.
#[derive(Default)]
pub struct Policy {
    pub(super) name: String,
    /// A selector that is absent or not valid selects everything.
    namespaces: Option<Selector>,
    workspaces: Option<Selector>,
    pub(super) rules: Vec<Rule>,
    pub(super) rego: Option<Rego>,
    pub(super) approvals: Option<RequiredApprovals>,
    pub(super) windows: Vec<Window>,
    errors: Vec<String>,
}

/// The parts of a spec that say whom it restricts. They may parse where the whole does not.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Scope {
    namespace_selector: Option<LabelSelector>,
    workspace_selector: Option<LabelSelector>,
}

/// The policies that apply to a Workspace, by name.
pub fn select<'a>(
    policies: impl IntoIterator<Item = &'a Arc<Policy>>,
    target: &Target,
) -> Vec<Arc<Policy>> {
    let mut selected: Vec<_> =
        policies.into_iter().filter(|it| it.selects(target)).cloned().collect();
    selected.sort_by(|a, b| a.name.cmp(&b.name));
    selected
}

impl Policy {
    pub fn compile(name: &str, spec: &PlanPolicySpec, config_maps: &ConfigMaps) -> Self {
        let mut policy = Self { name: name.into(), ..Self::default() };
        let selector = |it: &Option<LabelSelector>| {
            it.clone().map(Selector::try_from).transpose().map_err(|why| why.to_string())
        };
        policy.namespaces =
            policy.keep("namespaceSelector", selector(&spec.namespace_selector)).flatten();
        policy.workspaces =
            policy.keep("workspaceSelector", selector(&spec.workspace_selector)).flatten();

        let mut names = BTreeSet::new();
        for (index, rule) in spec.rules.iter().enumerate() {
            let compiled = match names.insert(&rule.name) {
                true => Rule::compile(rule),
                false => Err("an earlier rule has the same name".into()),
            };
            let compiled = policy.keep(&format!("rules[{index}] ({})", rule.name), compiled);
            policy.rules.extend(compiled);
        }
        if !spec.rego.is_empty() {
            policy.rego = policy.keep("rego", Rego::compile(&spec.rego, config_maps));
        }
        if let Some(approvals) = &spec.approvals {
            policy.approvals = policy.keep("approvals", super::approvals::validate(approvals));
        }
        for (index, window) in spec.windows.iter().enumerate() {
            let compiled = policy.keep(&format!("windows[{index}]"), Window::compile(window));
            policy.windows.extend(compiled);
        }
        policy
    }

    /// As [`Policy::compile`], for an object whose spec may not parse.
    pub fn read(object: &Guarded<PlanPolicy>, config_maps: &ConfigMaps) -> Self {
        let name = object.name_any();
        object.spec().map(|spec| Self::compile(&name, &spec, config_maps)).unwrap_or_else(|why| {
            let Scope { namespace_selector, workspace_selector } =
                object.spec().unwrap_or_default();
            let scope =
                PlanPolicySpec { namespace_selector, workspace_selector, ..Default::default() };
            let mut policy = Self::compile(&name, &scope, config_maps);
            policy.keep::<()>("spec", Err(why.to_string()));
            policy
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Why the policy does not compile, for its status.
    pub fn errors(&self) -> &[String] {
        &self.errors
    }

    pub fn selects(&self, target: &Target) -> bool {
        self.namespaces.as_ref().is_none_or(|it| it.matches(&target.namespace_labels))
            && self.workspaces.as_ref().is_none_or(|it| it.matches(&target.labels))
    }

    /// The denial that a policy with errors gives to every change.
    pub(super) fn fault(&self) -> Option<PolicyResult> {
        self.errors.first().map(|error| PolicyResult {
            action: RuleAction::Deny,
            policy: self.name.clone(),
            rule: None,
            address: None,
            message: format!("The policy denies every change until it is corrected: {error}"),
        })
    }

    fn keep<T>(&mut self, place: &str, result: Result<T, String>) -> Option<T> {
        if let Err(why) = &result
            && self.errors.len() < MAX_ERRORS
        {
            self.errors.push(shorten(&format!("{place}: {why}"), MAX_ERROR_LENGTH));
        }
        result.ok()
    }
}
