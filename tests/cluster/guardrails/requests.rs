//! Requests and migrations at the gate.

use super::*;

#[test]
fn a_request_needs_its_approvals_and_its_window_while_checks_go_on() {
    let (team, logs) = (Team::new("rail-request"), Logs("rail-request"));
    let ns = &team.ns;
    ns.workspace("w", on_s3(&logs.hcl(7), "rail-request", json!({"interval": "24h"})));
    ns.ready("w");
    let mut policy = freeze();
    policy["approvals"] = json!({"for": "HeldPlans"});
    team.policy(policy);
    logs.set_days(30);
    ns.edit("w", json!({"requests": [{"id": "free", "forceUnlock": "no-such-lock"}]}));
    let held = ns.held("w");
    assert_says(&held, "AwaitingApproval", &["remove the lock no-such-lock (request free)"]);
    assert!(has_condition(&held, "Drifted", "True") && held["handledRequests"].is_null());

    // The id covers what is asked.
    team.by("ann", "approve w -y --wait").ok().says("remove the lock").says("OutsideWindow");
    ns.edit("w", json!({"requests": [{"id": "free", "forceUnlock": "another"}]}));
    assert_ne!(ns.held("w")["plan"]["id"], held["plan"]["id"]);
    team.by("ann", "approve w -y --wait").ok().says("OutsideWindow");
    team.policy(json!({"approvals": {"for": "HeldPlans"}}));
    assert_eq!(ns.until("w", "DriftDetected")["handledRequests"], json!(["free"]));
    let record = &records(&Stage::shared().operator, "rail-request", 2)[1];
    assert_eq!((&record["audit"], &record["approvers"]), (&json!("Request"), &json!(["ann"])));
}

#[test]
fn a_migration_waits_for_its_approval() {
    let team = Team::new("rail-migration");
    team.workspace("w", DATA, json!({}));
    let from = team.ns.ready("w")["state"]["location"].clone();
    team.policy(json!({"approvals": {}}));
    team.ns
        .workspace("w", on_s3(DATA, "rail-migration", json!({"backend": {"migrateFrom": from}})));
    let held = team.ns.held("w");
    assert_says(&held, "AwaitingApproval", &["move the state from", "s3://state/rail-migration"]);
    assert!(Moto::shared().object("rail-migration").is_none() && held["state"]["location"] == from);
    team.by("bob", "approve w -y --wait").ok().says("InSync");
    assert_eq!(team.ns.ready("w")["state"]["location"], "s3://state/rail-migration");
}
