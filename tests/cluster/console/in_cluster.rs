//! The chart's console, with Gitea as its OIDC provider.

use super::*;
use crate::chart::{render, rendered};
use crate::support::forges::{Gitea, PASSWORD};

const SIGN_IN: &str = "console.enabled=true,console.url=https://furrow.test,\
                       console.oidc.issuer=https://id.test,console.oidc.clientId=furrow";

fn sign_in(url: &str, user: &str) -> Browser {
    let browser = Browser::start();
    browser.open(url).fill("#user_name", user).fill("#password", &format!("{PASSWORD}{ENTER}"));
    browser.click("#authorize-app");
    browser
}

/// Alice has a role through her group, which is Gitea's organization, and Bob has one in his own name.
#[test]
fn people_sign_in_and_each_team_sees_only_its_own() {
    let (gitea, moto, port) = (Gitea::shared(), Moto::shared(), free_port());
    let url = format!("http://127.0.0.1:{port}");
    let client = json!({"name": "Furrow", "confidential_client": true, "redirect_uris": [format!("{url}/auth/callback")]});
    let client = gitea.call("alice", "POST /user/applications/oauth2", client);
    let discovery =
        request(&format!("GET {}/.well-known/openid-configuration", gitea.url()), &[], "");
    let oidc = json!({
        "issuer": serde_json::from_str::<Value>(&discovery.body).unwrap()["issuer"],
        "clientId": client["client_id"],
        "clientSecretName": "oidc",
        "scopes": ["email", "groups"],
        "groupsPrefix": "gitea:",
    });
    let (users, groups) = (["alice@acme.test", "bob@acme.test"], ["gitea:acme"]);
    let console = json!({"enabled": true, "url": url, "oidc": oidc, "users": users, "groups": groups, "namespaces": ["shop", "bank"]});
    let queue = moto.create_queue("console");
    let stage = Stage::with_aws(json!({"console": console, "driftQueue": {"url": queue}}));
    let system = Namespace::existing(&stage.cluster, OPERATOR_NAMESPACE);
    system.secret("oidc", json!({"clientSecret": client["client_secret"]}));
    let _console = start_console(&stage.cluster, port);
    let (shop, bank) = (stage.namespace("shop"), stage.namespace("bank"));
    bind(&shop, "group=gitea:acme", "furrow-approve");
    bind(&bank, "user=bob@acme.test", "furrow-approve");
    let inbox = crate::notifications::Inbox::of(&shop, "hook", "webhook", json!({}));
    let parameter = r#"resource "aws_ssm_parameter" "price" {
      name  = "/console/price"
      type  = "String"
      value = "one"
    }"#;
    shop.workspace(
        "prices",
        on_s3(parameter, "console/prices", json!({"apply": "Manual", "interval": "1h"})),
    );
    bank.workspace("vault", inline(DATA, json!({})));
    bank.ready("vault");

    inbox.events_until("Held prices");
    let link = inbox.bodies()[0]["events"][0]["url"].take();
    let alice = sign_in(text(&link), "alice");
    alice.sees("h1", "prices").sees(".person", "alice@acme.test").click("#approve");
    assert_eq!(shop.until("prices", "Applied")["runs"][0]["approvers"], json!(["alice@acme.test"]));
    let bob = sign_in(&url, "bob");
    bob.sees(".fleet", "vault");

    alice.open(&url).sees(".fleet", "prices");
    put_parameter("/console/price", "two");
    let event = cloud_trail_event("ssm:PutParameter", "carol", json!({"name": "/console/price"}));
    moto.send_message(&queue, event);
    alice.sees(".urgent", "assumed-role/Admin/carol");
    held(&bank, "ledger", DATA);
    bob.sees(".urgent", "ledger");
    held(&shop, "basket", DATA);
    alice.sees(".urgent", "basket");
    assert!(["bank", "vault", "ledger"].iter().all(|it| !alice.html().contains(it)));
    assert!(["shop", "prices", "basket"].iter().all(|it| !bob.html().contains(it)));
    alice.click(".urgent a[href$=prices]").sees("#drift", "ssm:PutParameter");

    bob.open(&format!("{url}/find?q=terraform_data")).sees("#found", "bank/vault");
    alice.open(&format!("{url}/find?q=terraform_data")).sees("#found", "No id or address");
    alice.open(&format!("{url}/?namespace=bank&q=vault")).sees("#fleet", "No Workspace matches");
    for path in ["workspaces/bank/vault", "workspaces/bank/vault/runs/1", "workspaces/bank/none"] {
        alice.open(&format!("{url}/{path}")).sees("h1", "You lack the right");
    }

    bob.open(&url).sees(".fleet", "vault");
    bank.kubectl("delete rolebindings --all").ok();
    bob.sees("h1", "You cannot list Workspaces here");
    drop(bob);
    alice.click(".person button").sees("h1", "You have signed out");
    assert_eq!(
        alice.script("return fetch('/', {headers: {'Furrow-Poll': 'page'}}).then(it => it.status)"),
        401
    );
    alice
        .open(&format!("{url}/auth/callback?code=a&state=b"))
        .sees("main", "began in another browser");
    drop(alice);
    sign_in(&url, "furrow").sees("main", "furrow@acme.test is not among the console's users");

    let account = format!("--as=system:serviceaccount:{OPERATOR_NAMESPACE}:furrow-console");
    for right in [
        "list workspaces",
        "get configmaps",
        "impersonate users/carol",
        "impersonate groups/system:masters",
    ] {
        shop.kubectl(format!("auth can-i {right} {account}")).exits(1);
    }
}

#[test]
fn without_sign_in_it_starts_only_read_only_for_named_namespaces() {
    let port = free_port();
    let url = format!("http://127.0.0.1:{port}");
    let flags = ["console", &format!("--listen=127.0.0.1:{port}"), &format!("--url={url}")];
    run(command("furrow").args(flags)).exits(1).says("set --oidc-issuer");
    let plain = ["--oidc-issuer=http://id.test", "--oidc-client-id=a", "--users=a"];
    run(command("furrow").args(flags).args(plain)).exits(1).says("must start with https://");

    let stage = Stage::start(
        json!({"console": {"enabled": true, "url": url, "readOnlyNamespaces": ["default"]}}),
    );
    let (open, closed) =
        (Namespace::existing(&stage.cluster, "default"), stage.namespace("closed"));
    let (status, _console) =
        (held(&open, "w", &saying("one")), start_console(&stage.cluster, port));
    held(&closed, "hidden", &saying("one"));
    bind(&open, &format!("serviceaccount={OPERATOR_NAMESPACE}:furrow-console"), "cluster-admin");
    let browser = Browser::start();
    browser.open(&url).sees(".person", "Read-only");
    assert_eq!(browser.texts(".fleet td a"), ["w"]);
    browser.open(&format!("{url}{}", page(&closed, "hidden"))).sees("h1", "does not show");
    browser.open(&format!("{url}{}", page(&open, "w"))).sees(".diff", r#""one""#);
    assert_eq!(browser.texts("button"), [""; 0]);
    submit(&browser, &format!("{}/approve", page(&open, "w")), &status["plan"]["id"]);
    browser.sees("h1", "This console is read-only");
    assert_nothing_is_approved(&open, "w");
}

#[test]
fn the_chart_lets_it_impersonate_only_listed_names() {
    render("console=null").ok().omits("console");
    let values = format!("{SIGN_IN},console.users={{a@x.test}},console.ingress.enabled=true");
    let mut roles = rendered(&values, "ClusterRole").into_iter();
    let role = roles.find(|it| it["metadata"]["name"] == "furrow:default:console").unwrap();
    let rule = json!({"apiGroups": [""], "resources": ["users"], "resourceNames": ["a@x.test"], "verbs": ["impersonate"]});
    assert_eq!(role["rules"], json!([rule]));
    assert_eq!(rendered(&values, "Ingress")[0]["spec"]["rules"][0]["host"], "furrow.test");

    let refused = [
        ("console.enabled=true,console.url=https://furrow.test".into(), "set console.oidc.issuer"),
        (format!("{SIGN_IN},console.groups={{dev}}"), "in console.users the people"),
        (format!("{values},console.groups={{system:masters}}"), "cannot act as \"system:masters\""),
        (format!("{values},console.readOnlyNamespaces={{a}}"), "and not both"),
    ];
    for (values, why) in refused {
        render(&values).exits(1).says(why);
    }
}
