//! Installations that lack a part: the admission policy, a right, a definition, or all cluster roles.

use super::*;

#[test]
fn what_an_installation_lacks_never_lets_a_plan_through() {
    let mut values =
        json!({"approvals": {"admissionPolicy": false}, "archiveBucket": {"name": "absent"}});
    let env = Moto::shared().credentials();
    values["env"] =
        Value::from_iter(env.iter().map(|(name, value)| json!({"name": name, "value": value})));
    let stage = Stage::start(values);
    let (team, cluster) = (Team::on(&stage, "rail-lacking"), &stage.cluster);
    let ns = &team.ns;
    team.policy(json!({"approvals": {}}));
    team.workspace("w", &saying("one"), json!({}));
    ns.held("w");
    team.by("ann", "approve w -y --wait").ok().says("No Approval counts").says("not installed");

    let mut role = cluster.kubectl("get clusterrole furrow -o json").json();
    for rule in role["rules"].as_array_mut().unwrap() {
        rule["resources"].as_array_mut().unwrap().retain(|it| it != "planpolicies");
    }
    cluster.apply(role);
    let forbidden = eventually("the right to go", || {
        Some(ns.reconcile("w")).filter(|it| reason(it) != "AwaitingApproval")
    });
    assert_says(&forbidden, "ClusterFailed", &["cannot read the PlanPolicies", "forbidden"]);

    // Without their definitions there are no policies, and the annotation is all there is.
    ns.edit("w", json!({"apply": "Manual"}));
    cluster.kubectl("delete crd planpolicies.furrow.dev approvals.furrow.dev").ok();
    eventually("the definitions to go", || {
        (reason(&ns.reconcile("w")) == "AwaitingApproval").then_some(())
    });
    team.admin.furrow("approve w -y --wait").ok().says("annotation was set").says("Applied");
    let has_warned =
        || stage.operator.process().log().contains("that feature is off").then_some(());
    eventually("a warning", has_warned);

    // An archive that cannot be written fails no apply, and does not go unseen.
    eventually("an Event", || {
        ns.event_reasons("w").contains(&"RunNotArchived".into()).then_some(())
    });
    assert_eq!(metric(&stage.operator.metrics(), "furrow_archive_failures_total"), 1.0);
}

#[test]
fn with_roles_only_policies_come_from_the_values() {
    let cluster = Cluster::start();
    let [prod, dev] = ["prod", "dev"].map(|name| cluster.namespace(name));
    let policy = json!({"namespaceSelector": only("prod"), "rules": [against("open", "Deny")], "approvals": {}});
    cluster.install(&json!({
        "watchNamespaces": ["prod", "dev"],
        "planPolicies": {"production": policy},
        "approvals": {"admissionPolicy": true},
    }));
    let operator = Operator::start(&cluster);
    for ns in [&prod, &dev] {
        ns.workspace("w", inline(&saying("open"), json!({})));
    }
    assert_says(&prod.until("w", "PolicyDenied"), "PolicyDenied", &["production/no-open"]);
    dev.says("w", "open");
    prod.workspace("w", inline(&saying("shut"), json!({})));
    prod.until("w", "AwaitingApproval");
    User::admin(&prod).furrow("approve w -y --wait").ok().says("Applied");
    let log = operator.process().log();
    assert!(!log.to_lowercase().contains("forbidden"), "{log}");
}
