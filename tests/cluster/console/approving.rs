//! Approving the plan on the screen, and following its apply.

use super::*;

#[test]
fn two_people_approve_and_the_apply_is_followed_resource_by_resource() {
    let (ns, gate) = (Stage::shared().namespace("ui-approve"), Gate::default());
    ns.grant(json!({"provisioners": ["local-exec"]}));
    ns.restrict(json!({"approvals": {"minimum": 2}}));
    let later = r#"resource "terraform_data" "later" { input = terraform_data.gate.id }"#;
    held(&ns, "w", &format!("{}{later}", gate.resource()));
    let [ann, bob] = ["ann", "bob"].map(|user| ui_of(&ns, user, &["furrow-approve"]));
    let browser = Browser::start();

    browser.open(&ann.at(&page(&ns, "w"))).sees("aside", "Needs 2 more approvals");
    assert_eq!(browser.texts(".buttons"), [""; 0]);
    browser.fill("textarea", &format!("CHG-7{TAB}{ENTER}"));
    browser.sees("aside", "You have approved").sees("aside", "Needs 1 more approval");

    browser.open(&bob.at(&page(&ns, "w"))).sees("aside li", "ann").sees("aside q", "CHG-7");
    browser.click("#approve").sees(".steps tr", "Under way\tterraform_data.gate");
    browser.sees(".steps tr", "Not begun\tterraform_data.later").click("#progress h2 a");
    browser.sees(".log", "terraform_data.gate: Creating");
    gate.open();
    browser.sees(".meter", "2 of 2 done").sees(".title", "Applied").sees(".facts", "ann, bob");
    assert_eq!(browser.errors(), json!([]));
}

#[test]
fn a_plan_that_changes_while_it_is_read_is_not_approved() {
    let (ns, browser) = (Stage::shared().namespace("ui-stale"), Browser::start());
    let (first, ui) = (held(&ns, "w", &saying("one")), ui_of(&ns, "ann", &["furrow-approve"]));
    browser.open(&ui.at(&page(&ns, "w"))).sees(".diff", r#""one""#).fill("textarea", "Fine");

    held(&ns, "w", &saying("two"));
    browser.sees("#stale", "The plan has changed").sees(".diff", r#""one""#);
    assert_eq!(browser.texts("#approve"), [""; 0]);
    browser.script("document.querySelector('.approve').requestSubmit()");
    browser.sees("h1", "Nothing was approved");
    assert_nothing_is_approved(&ns, "w");

    let link = format!("{}?plan={}", page(&ns, "w"), text(&first["plan"]["id"]));
    browser.open(&ui.at(&link)).click("#stale a").sees(".diff", r#""two""#).click("#approve");
    ns.says("w", "two");
}

#[test]
fn a_viewer_reads_no_values_and_changes_nothing() {
    let (ns, browser) = (Stage::shared().namespace("ui-viewer"), Browser::start());
    ns.workspace("applied", inline(&saying("one"), json!({})));
    ns.ready("applied");
    let (status, ui) = (held(&ns, "w", &saying("canary")), ui_of(&ns, "vic", &["furrow-view"]));
    let path = page(&ns, "w");

    browser
        .open(&ui.at(&path))
        .sees(".changes", "only an outline")
        .sees("aside", "You may not approve");
    assert!(!browser.html().contains("canary") && browser.texts("button").is_empty());
    for action in ["approve", "suspend"] {
        submit(&browser, &format!("{path}/{action}"), &status["plan"]["id"]);
        browser.sees("h1", "You lack the right").open(&ui.at(&path));
    }
    assert_nothing_is_approved(&ns, "w");
    assert_ne!(ns.get("workspace", "w")["spec"]["suspend"], true);

    browser.click("#runs a").sees("#log", "You may not read plans and logs");
    browser.open(&ui.at("/find?q=terraform_data")).sees("#found", "It leaves out 2 more");
    assert_eq!(browser.texts("#found tr"), [""; 0]);
}

#[test]
fn a_denied_plan_has_no_button_and_a_closed_window_says_when_it_opens() {
    let (ns, browser) = (Stage::shared().namespace("ui-window"), Browser::start());
    let rule = json!({"name": "no-bad", "when": "change.after.input == 'bad'", "message": "Not that word"});
    ns.restrict(
        json!({"rules": [rule], "windows": [{"kind": "Deny", "until": "2999-01-01T00:00:00Z"}]}),
    );
    ns.workspace("denied", inline(&saying("bad"), json!({})));
    ns.workspace("frozen", inline(&saying("one"), json!({})));
    let ui = ui_of(&ns, "bob", &["furrow-override-window", "furrow-approve"]);

    browser
        .open(&ui.address)
        .sees(".urgent", "Not that word")
        .sees(".fleet", "The window opens in");
    browser.click(".urgent a").sees("aside", "no approval passes");
    assert_eq!(browser.texts("#approve"), [""; 0]);
    browser.open(&ui.at(&page(&ns, "frozen"))).sees(".figures", "2999-01-01");
    browser.click("input[name=override]").click("#approve");
    assert_eq!(ns.says("frozen", "one")["runs"][0]["windowOverriddenBy"], "bob");
}
