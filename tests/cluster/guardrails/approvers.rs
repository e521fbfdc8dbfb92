//! Approvals by named people.

use super::*;

#[test]
fn two_people_are_needed_and_one_person_twice_is_not_enough() {
    let team = Team::new("rail-two");
    team.policy(json!({"approvals": {"minimum": 2}}));
    team.workspace("w", &saying("one"), json!({"apply": "Auto"}));
    let held = team.ns.held("w");
    assert_says(&held, "AwaitingApproval", &["2 different people"]);
    team.ns.approve("w", &held);
    let robot = "system:serviceaccount:rail-two:robot";
    team.bind(robot, "furrow-approve", "create approvals");
    for user in ["ann", "ann", robot] {
        team.by(user, "approve w -y --wait").ok().says("and has that of ann");
    }
    let still = team.ns.reconcile("w");
    assert_eq!(
        (reason(&still), &still["plan"]["missingApprovals"]),
        ("AwaitingApproval", &json!(1))
    );

    team.by("bob", "approve w -y --wait --comment=CHG-7").ok().says("Applied: 1 to add");
    assert_eq!(team.ns.ready("w")["runs"][0]["approvers"], json!(["ann", "bob"]));
    let record = &records(&Stage::shared().operator, "rail-two", 1)[0];
    assert_eq!(
        (&record["approvers"], &record["planId"]),
        (&json!(["ann", "bob"]), &held["plan"]["id"])
    );
    assert!(record["approvals"].to_string().contains("CHG-7"), "{record:#}");

    team.workspace("w", &saying("two"), json!({"apply": "Auto"}));
    assert_eq!(team.ns.held("w")["plan"]["missingApprovals"], 2);
}

#[test]
fn a_forged_name_an_override_without_its_right_and_an_edit_are_refused_at_admission() {
    let team = Team::new("rail-forged");
    team.workspace("w", &saying("one"), json!({"apply": "Manual"}));
    let held = team.ns.held("w");
    team.bind("root", "cluster-admin", "create approvals");
    for user in ["ann", "root"] {
        let forged = team.approval(user, &held, json!({"workspace": "w", "approver": "bob"}));
        forged.exits(1).says(&format!("must be your own name, which is {user}"));
    }
    team.by("ann", "approve w -y --override-window").exits(1).says("override-window on approvals");
    team.by("ann", "suspend w").exits(1).says("Forbidden");
    assert_eq!(team.ns.kubectl("get approvals -o name").text(), "");

    team.approval("ann", &held, json!({"workspace": "w", "approver": "ann"})).ok();
    assert_eq!(team.ns.until("w", "Applied")["runs"][0]["approvers"], json!(["ann"]));
    let name = team.ns.kubectl("get approvals -o name").text();
    let edit = ["patch", name.trim(), "--type=merge", "-p", r#"{"spec": {"approver": "bob"}}"#];
    team.ns.kubectl(edit).exits(1).says("cannot be edited");
}
