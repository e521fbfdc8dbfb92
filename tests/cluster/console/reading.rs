//! The fleet, plans, stacks, Repositories and searches.

use rustix::process::Signal;

use super::*;
use crate::support::forges::Gitea;

#[test]
fn what_needs_somebody_comes_first_and_the_page_keeps_itself_current() {
    let (ns, browser) = (Stage::shared().namespace("ui-fleet"), Browser::start());
    let ui = ui_of(&ns, "ed", &["furrow-edit"]);
    browser.open(&ui.address).sees("h1", "There are no Workspaces yet");
    assert_eq!(browser.address(), format!("{}/", ui.origin));

    ns.workspace("a-network", inline(&saying("one"), json!({})));
    let waiting = json!({"apply": "Manual", "dependsOn": [{"name": "a-network"}]});
    ns.workspace("b-app", inline(&saying("one"), waiting));
    ns.workspace("c-broken", inline("resource {", json!({})));
    browser.sees(".tally", "Held 1").sees(".tally", "Failed 1").sees(".tally", "In sync 1");
    assert_eq!(browser.texts(".urgent a"), ["ui-fleet/c-broken", "ui-fleet/b-app"]);

    browser.press(&format!("/NETW{ENTER}")).sees(".tally", "All 1");
    assert!(browser.address().contains("q=NETW"));
    assert_eq!(browser.texts(".fleet td a"), ["a-network"]);
    browser.open(&format!("{}/?state=held", ui.origin));
    assert_eq!(browser.texts(".fleet td a"), ["b-app"]);
    browser.press(&format!("{TAB}{ENTER}{TAB}{ENTER}")).sees(".fleet", "c-broken");

    browser.click(".fleet a[href$=a-network]").sees(".member", "b-appHeld");
    browser.sees(".member[aria-current]", "a-networkIn sync");
    assert_eq!(browser.texts(".edge").len(), 1);
    browser
        .click("#suspend")
        .sees(".title", "Suspended")
        .click("#resume")
        .sees(".title", "In sync");
    let handled = || ns.get("workspace", "a-network")["status"]["lastHandledReconcileAt"].take();
    let before = eventually("the resumption", || Some(handled()).filter(Value::is_string));
    browser.click("#reconcile");
    eventually("the request", || (handled() != before).then_some(()));
    assert_eq!(browser.errors(), json!([]));

    browser.sees(".title", "In sync");
    ui.process.signal(Signal::KILL);
    browser.sees("#connection", "may be out of date").sees("h1", "a-network");
}

#[test]
fn a_long_plan_has_its_destroys_first_and_its_causes_and_fits_a_phone() {
    let (ns, browser) = (Stage::shared().namespace("ui-plan"), Browser::start());
    let many = r#"resource "terraform_data" "a" {
      count = var.many
      input = "number ${count.index}"
    }
    variable "many" { default = 0 }"#;
    ns.restrict(json!({"rules": [{"name": "keep", "actions": ["Delete"], "action": "Warn", "message": "It goes"}]}));
    ns.workspace("w", inline(&format!("{many}{DATA}"), json!({"interval": "24h"})));
    ns.ready("w");
    ns.edit("w", json!({"vars": {"many": 450, "names": []}}));
    ns.held("w");
    let ui = ui_of(&ns, "ann", &["furrow-approve"]);

    browser.open(&ui.at(&page(&ns, "w"))).sees(".leaves", "Page 1 of 3");
    assert_eq!(browser.texts(".changes h3"), ["1 DESTRUCTIVE CHANGE", "450 OTHER CHANGES"]);
    let first = &browser.texts(".change")[0];
    assert!(first.contains(r#"terraform_data.x["a"] will be destroyed"#), "{first}");
    assert!(first.contains("Warning") && browser.texts(".diff").is_empty(), "{first}");
    browser.sees(".cause", "names").sees(".cause", "many").sees("aside", "It goes");
    browser.click(".change summary").sees(".diff del", r#""one""#).sees(".why", "names");

    browser.click("a[rel=next]").sees(".leaves", "Page 2 of 3");
    browser.fill(".changes input[type=search]", &format!("a[449]{ENTER}"));
    browser.sees(".diff ins", "number 449").sees(".note", "hides 450 changes");

    let ground = "return getComputedStyle(document.body).backgroundColor";
    let light = browser.emulate(1280, 900, "light").script(ground);
    assert_ne!(browser.emulate(360, 740, "dark").script(ground), light);
    for path in [&page(&ns, "w"), &page(&ns, "w/runs/1"), "/", "/find?q=a", "/versions"] {
        let width =
            browser.open(&ui.at(path)).script("return document.documentElement.scrollWidth");
        assert!(width.as_u64() <= Some(360), "{path} is {width} wide");
    }
}

#[test]
fn a_repository_shows_its_pull_requests_and_what_people_wrote_stays_text() {
    const MARKUP: &str = "<script>document.title='owned'</script><img src=x onerror=alert(1)>";
    let (ns, browser) = (Stage::shared().namespace("ui-text"), Browser::start());
    let (project, ui) =
        (Gitea::shared().project("ui-text"), ui_of(&ns, "ann", &["furrow-approve"]));
    ns.grant(json!({"provisioners": ["local-exec"]}));
    ns.secret("forge", json!({"token": project.token}));
    ns.secret("vars", json!({"word": "canary-word"}));
    let root = |size: u8| {
        Moto::backend_block("ui-text")
            + &format!(
                r#"variable "word" {{}}
                resource "aws_vpc" "main" {{
                  cidr_block = "10.{size}.0.0/16"
                  tags       = {{ Name = "{MARKUP}", Word = var.word }}
                  provisioner "local-exec" {{ command = "echo \"{MARKUP}\"" }}
                }}
                resource "aws_ssm_parameter" "named" {{
                  name  = "/ui-text/${{var.word}}"
                  type  = "String"
                  value = "canary-value"
                }}
                output "id" {{ value = aws_vpc.main.id }}"#
            )
    };
    project.push(&[("live/main.tf", &root(1))]);
    project.git(["commit", "--amend", "-m", MARKUP]);
    project.git("push --force origin main");
    let aws = json!({"secretRef": {"name": "aws"}});
    let template = json!({"apply": "Manual", "credentials": aws, "varsFrom": [{"secretRef": {"name": "vars"}}]});
    let forge = json!({"forge": "Gitea", "apiUrl": project.api_url, "secretRef": {"name": "forge"}, "credentials": aws});
    let spec = json!({
        "git": {"url": project.git_url, "ref": "main"},
        "interval": "1s",
        "workspaces": [{"paths": ["live"], "template": template}],
        "pullRequests": forge,
    });
    ns.object("Repository", "infra", "spec", spec);
    let is_harmless = || {
        let html = browser.html();
        assert!(!html.contains("canary") && !html.contains("<img src=\"x\""), "{html}");
        assert_eq!(browser.script("return document.scripts.length"), 1);
    };

    ns.held("infra-live");
    browser
        .open(&ui.at(&page(&ns, "infra-live")))
        .sees(".diff", MARKUP)
        .sees("aside .facts", MARKUP);
    is_harmless();
    browser.fill("textarea", MARKUP).click("#approve");
    let id = ns.until("infra-live", "Applied")["outputs"]["id"].take();
    browser.sees("#runs", "Applied").click("#runs a").sees(".log", MARKUP);
    is_harmless();

    browser.open(&ui.at("/find")).fill("input[name=q]", &format!("{}{ENTER}", text(&id)));
    browser.sees("#found tbody", "aws_vpc.main").sees("#found tbody", "ui-text/infra-live");
    browser.open(&ui.at("/find?q=aws_")).sees("#found", "aws_ssm_parameter.named");
    assert!(!browser.html().contains("10.1.0.0"));
    is_harmless();
    for hidden in ["canary", "10.1.0.0"] {
        browser.open(&ui.at(&format!("/find?q={hidden}"))).sees("#found", "No id or address");
    }
    browser.open(&ui.at("/versions")).sees("#versions", "hashicorp/aws\t6.46.0");

    let git = json!({"url": "https://ann:canary@127.0.0.1:9/a.git"});
    ns.object("Repository", "login", "spec", json!({"git": git, "workspaces": [{"paths": ["."]}]}));
    browser.open(&ui.at("/repositories")).sees("#repositories", "https://127.0.0.1:9/a.git");
    is_harmless();
    browser.click("#repositories td a").sees("#fleet", "infra-live");
    project.open("wider-range", &[("live/main.tf", &root(2))]);
    browser.sees("#pull-requests", "#1 wider-range").sees("#pull-requests", "to destroy");
    is_harmless();
    assert_eq!(browser.errors(), json!([]));
    ns.stop_polling();
}
