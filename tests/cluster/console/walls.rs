//! Who else on this machine, or in this browser, can use `kubectl furrow ui`.

use super::*;

#[test]
fn it_answers_only_with_its_token_under_its_own_name_and_to_its_own_pages() {
    let stage = Stage::shared();
    let (ns, browser) = (stage.namespace("ui-forged"), Browser::start());
    let (status, ui) = (held(&ns, "w", &saying("one")), ui_of(&ns, "ann", &["furrow-approve"]));
    let (path, id) = (page(&ns, "w"), &status["plan"]["id"]);
    let get = |url: &str, headers| request(&format!("GET {url}"), headers, "");

    for url in [format!("{}{path}", ui.origin), format!("{}/?token=0", ui.origin)] {
        let reply = get(&url, &[]);
        assert!(reply.status == 401 && !reply.body.contains("ui-forged"), "{}", reply.body);
    }
    assert_eq!(get(&ui.address, &[("Host", "rebound.test")]).status, 403);
    assert_eq!(get(&ui.address, &[("Origin", "https://other.test")]).status, 403);
    assert_eq!(get(&ui.at("/workspaces/default/w"), &[]).status, 403);
    assert_eq!(get(&ui.at("/workspaces/ui-forged/..%2F..%2Fsecrets"), &[]).status, 404);
    let policy = get(&ui.address, &[]).headers["content-security-policy"].clone();
    assert!(policy.to_str().unwrap().starts_with("default-src 'none'; script-src 'self';"));
    let form = ("Content-Type", "application/x-www-form-urlencoded");
    let post = format!("POST {}", ui.at(&format!("{path}/approve")));
    assert_eq!(request(&post, &[form], &format!("plan={}", text(id))).status, 403);
    let cookie = get(&ui.address, &[]).headers["set-cookie"].to_str().unwrap().to_owned();
    let stolen = [form, ("Cookie", &*cookie), ("Origin", &*ui.origin)];
    assert_eq!(request(&format!("GET {}{path}", ui.origin), &stolen, "").status, 200);
    let post = format!("POST {}{path}/approve", ui.origin);
    assert_eq!(request(&post, &stolen, &format!("plan={}", text(id))).status, 401);

    // Another port of this host is the same site, so the browser sends the cookie along.
    browser.open(&ui.at(&path)).sees("#approve", "Approve");
    browser.open(&format!("http://{}/healthz", stage.operator.address()));
    submit(&browser, &format!("{}{path}/approve", ui.origin), id);
    browser.sees("h1", "This came from another site");
    assert_nothing_is_approved(&ns, "w");
}
