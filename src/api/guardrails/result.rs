//! What the rules of PlanPolicies say about a plan.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RuleAction;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub struct PolicyResult {
    /// What follows: `Deny`, `RequireApproval` or `Warn`. It is `Deny` for any rule that cannot be
    /// evaluated, and `RequireApproval` for a denial that depends on a value which is not known yet.
    pub action: RuleAction,
    /// The name of the PlanPolicy.
    pub policy: String,
    /// The name of the CEL or Rego rule. Absent if the policy as a whole is at fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The address of the resource instance, if the result is about one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// The rule's message, without sensitive values.
    pub message: String,
}

impl std::fmt::Display for PolicyResult {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.policy)?;
        self.rule.iter().try_for_each(|rule| write!(f, "/{rule}"))?;
        self.address.iter().try_for_each(|address| write!(f, " on {address}"))?;
        write!(f, ": {}", self.message)
    }
}
