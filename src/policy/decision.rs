//! The policies' part of the gate: denied, awaiting approval, outside a window, or free to go.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Closed, Consent, Judgement, Policy, Shortfall, windows};
use crate::api::{ApprovalScope, PolicyResult, RuleAction};

/// What somebody has asked for.
#[derive(Clone, Copy)]
pub enum Asked<'a> {
    /// A plan, which `is_held` if the Workspace's own settings would hold it without an approval.
    Plan { judgement: &'a Judgement, is_held: bool },
    /// A `restore`, `untaint`, `forceUnlock` or migration. No rule can see what it does, so it needs
    /// the approvals of every policy that asks for any.
    Request,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// The denials. No approval passes them.
    Denied(Vec<PolicyResult>),
    /// The policies that lack named approvals. With none, any one approval will do.
    AwaitingApproval(Vec<Shortfall>),
    OutsideWindow(Closed),
    Go(Permit),
}

/// Who has let a change through, for its record.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Permit {
    /// The approvers and reviewers whose names are proven, sorted.
    pub approvers: Vec<String>,
    /// Who has overridden a window, if one is closed.
    pub window_overridden_by: Option<String>,
}

/// `policies` are those that select the Workspace. The first step that fails decides.
pub fn decide(
    policies: &[Arc<Policy>],
    asked: Asked<'_>,
    consent: &Consent<'_>,
    now: Timestamp,
) -> Decision {
    let mut denials: Vec<_> = policies.iter().filter_map(|it| it.fault()).collect();
    let mut is_held = false;
    if let Asked::Plan { judgement, is_held: by_workspace } = asked {
        denials.extend(judgement.with_action(RuleAction::Deny).cloned());
        is_held = by_workspace || judgement.holds();
    }
    if !denials.is_empty() {
        denials.sort();
        denials.dedup();
        return Decision::Denied(denials);
    }

    let (mut shortfalls, mut approvers, mut has_names) = (Vec::new(), consent.approvers(), false);
    for policy in policies {
        let Some(required) = &policy.approvals else { continue };
        if required.r#for == ApprovalScope::AllPlans || is_held || matches!(asked, Asked::Request) {
            let counted = consent.counted(required);
            has_names = true;
            approvers.extend(counted.clone());
            if counted.len() < required.minimum as usize {
                shortfalls.push(Shortfall {
                    policy: policy.name.clone(),
                    minimum: required.minimum,
                    approvers: counted,
                    names_are_verified: consent.verified_since.is_some(),
                });
            }
        }
    }
    if !shortfalls.is_empty() || (is_held && !has_names && !consent.is_approved()) {
        return Decision::AwaitingApproval(shortfalls);
    }

    approvers.sort();
    approvers.dedup();
    match (windows::closed(policies, now), consent.overrider()) {
        (Some(closed), None) => Decision::OutsideWindow(closed),
        (closed, overrider) => {
            Decision::Go(Permit { approvers, window_overridden_by: closed.and(overrider) })
        }
    }
}
