//! Freezes, their ends, and overrides.

use jiff::{SignedDuration, Timestamp};

use super::*;

#[test]
fn a_freeze_ends_by_itself_and_keeps_the_approval() {
    let team = Team::new("rail-freeze");
    let until =
        |time: &str| json!({"windows": [{"kind": "Deny", "until": time, "reason": "Holiday"}]});
    team.policy(until("2999-01-01T00:00:00Z"));
    team.workspace("w", &saying("one"), json!({"apply": "Manual"}));
    team.ns.held("w");
    team.by("ann", "approve w -y --wait").ok().says("OutsideWindow");
    let closed = team.ns.until("w", "OutsideWindow");
    assert_says(&closed, "OutsideWindow", &["(Holiday)", "opens at 2999-01-01T00:00:00Z"]);
    assert_eq!(closed["plan"]["windowOpensAt"], "2999-01-01T00:00:00Z");

    // Nothing but the end of the freeze comes after this edit.
    let end = Timestamp::from_second((Timestamp::now() + SignedDuration::from_secs(8)).as_second())
        .unwrap();
    team.policy(until(&end.to_string()));
    team.ns.says("w", "one");
    let record = &records(&Stage::shared().operator, "rail-freeze", 1)[0];
    assert!(text(&record["startedAt"]).parse::<Timestamp>().unwrap() >= end, "{record:#}");
}

#[test]
fn an_override_needs_its_right_and_is_recorded() {
    let team = Team::new("rail-override");
    team.policy(freeze());
    team.workspace("w", &saying("one"), json!({}));
    assert_says(&team.ns.until("w", "OutsideWindow"), "OutsideWindow", &["No opening is in sight"]);
    team.by("ann", "approve w -y --override-window").exits(1).says("Forbidden");
    team.bind("bob", "furrow-override-window", "override-window approvals");
    team.by("bob", "approve w -y --wait --override-window").ok().says("Applied");
    assert_eq!(team.ns.ready("w")["runs"][0]["windowOverriddenBy"], "bob");
    assert_eq!(
        records(&Stage::shared().operator, "rail-override", 1)[0]["windowOverriddenBy"],
        "bob"
    );
    assert!(team.ns.event_reasons("w").contains(&"WindowOverridden".to_owned()));
}

#[test]
fn an_apply_under_way_outlasts_a_freeze_that_then_holds_a_repair_and_a_destroy() {
    let (team, gate, logs) = (Team::new("rail-midway"), Gate::default(), Logs("rail-midway"));
    let ns = &team.ns;
    ns.grant(json!({"provisioners": ["local-exec"]}));
    let more = json!({"drift": "Correct", "deletionPolicy": "Destroy", "interval": "24h"});
    ns.workspace("w", on_s3(&(gate.resource() + &logs.hcl(7)), "rail-midway", more));
    gate.wait_until_reached();
    team.policy(freeze());
    ns.wait("planpolicy", &ns.name, |it| has_condition(&it["status"], "Ready", "True"));
    gate.open();
    assert_eq!(ns.ready("w")["state"]["resources"], 2);

    logs.set_days(30);
    let drifted = ns.reconcile("w");
    assert!(reason(&drifted) == "OutsideWindow" && has_condition(&drifted, "Drifted", "True"));
    ns.kubectl("delete workspace w --wait=false").ok();
    assert_says(&ns.until("w", "OutsideWindow"), "OutsideWindow", &["2 to destroy"]);
    team.policy(json!({}));
    ns.gone("w");
}
