//! `sourceHosts`: each way to a download leads to a host that is listed, and to one that is not.

use super::*;

const MAIN: [(&str, &str); 1] = [("main.tf", "output \"a\" { value = 1 }")];

fn calling(source: &str) -> Value {
    inline(&format!("module \"m\" {{ source = {source:?} }}"), json!({}))
}

fn from_git(url: &str) -> Value {
    json!({"source": {"git": {"url": url}}})
}

/// Workspaces that start at `home`, and end up downloading from `target`.
fn ways(home: &Registry, target: &Registry, tag: &str) -> Vec<(String, Value)> {
    let name = |way: &str| format!("{way}-{tag}");
    let repository = Repository::new(&target.site, &name("target"));
    let commit = repository.commit(&MAIN);
    let holding = |way: &str, url: &str, commit: &str| {
        let outer = Repository::new(&home.site, &name(way));
        fs::create_dir(outer.dir.join("inner")).unwrap();
        outer.git(format!("update-index --add --cacheinfo 160000,{commit},inner"));
        let modules = format!("[submodule \"inner\"]\npath = inner\nurl = {url}\n");
        let reading =
            ("main.tf", "module \"inner\" { source = \"./inner\" }\noutput \"a\" { value = 1 }");
        (outer.commit(&[reading, (".gitmodules", &modules)]), outer.url)
    };
    let (middle_commit, middle) = holding("middle", &repository.url, &commit);
    let (_, outer) = holding("outer", &middle, &middle_commit);
    let redirect = |path: String, to: String| {
        home.site.set(&path, Page::Header(302, "Location", to));
        home.site.url(&path)
    };
    let refs = format!("{}/info/refs?service=git-upload-pack", repository.url);
    let moved = redirect(format!("/moved-{tag}/info/refs"), refs).replace("/info/refs", "");
    target.site.put("/m.zip", zip(&MAIN));
    let archive = target.site.url("/m.zip");
    target.publish_module(tag, "1.0.0", &MAIN);
    home.list_module(&name("listed"), "1.0.0", &archive);
    let inner = format!("module \"inner\" {{ source = {archive:?} }}");
    home.publish_module(&name("nesting"), "1.0.0", &[("main.tf", &inner)]);
    let ways = [
        ("git", from_git(&repository.url)),
        ("submodule", from_git(&outer)),
        ("git-redirect", from_git(&moved)),
        ("registry", json!({"source": {"registry": {"module": target.module(tag)}}})),
        ("location", calling(&home.module(&name("listed")))),
        ("nested", calling(&home.module(&name("nesting")))),
        ("redirect", calling(&redirect(format!("/moved-{tag}.zip"), archive))),
    ];
    ways.map(|(way, spec)| (name(way), spec)).into()
}

#[test]
fn nothing_is_downloaded_from_a_host_that_is_not_listed() {
    let (stage, listed, unlisted) = (stage(), Registry::start(), Registry::start());
    let [ns, free] = ["hosts", "hosts-free"].map(|name| stage.cluster.namespace(name));
    ns.grant(json!({"sourceHosts": [listed.site.host()]}));
    // The namespace that no policy selects goes first, and so fills the caches.
    let astray = ways(&listed, &unlisted, "astray");
    for (ns, ways) in [(&free, &astray), (&ns, &ways(&listed, &listed, "home"))] {
        ways.iter().for_each(|(name, spec)| ns.workspace(name, spec.clone()));
        ways.iter().for_each(|(name, _)| drop(ns.ready(name)));
    }
    free.kubectl("delete workspace --all").ok();
    let before = unlisted.site.requests("");
    for (name, spec) in astray {
        ns.workspace(&name, spec);
        assert_says(&ns.stalled(&name), "NotAllowed", &[&unlisted.site.host(), "sourceHosts"]);
    }
    assert_eq!(unlisted.site.requests(""), before);

    ns.grant(json!({"sourceHosts": [listed.site.host(), unlisted.site.host()]}));
    ns.until("submodule-astray", "Applied");
}

#[test]
fn a_provider_comes_from_a_listed_registry_or_from_the_operators_mirror() {
    let stage = stage();
    let [ns, free] = ["registries", "registries-free"].map(|name| stage.cluster.namespace(name));
    REGISTRY.publish_provider("null", "1.0.0", &fs::read(provider_binary("null")).unwrap());
    let hcl = format!(
        "terraform {{\nrequired_providers {{\nnull = {{ source = {:?} }}\n}}\n}}
         resource \"null_resource\" \"it\" {{}}",
        REGISTRY.provider("null")
    );
    free.grant(json!({"providers": ["*"]}));
    free.workspace("w", inline(&hcl, json!({})));
    free.ready("w");

    ns.grant(json!({"providers": ["*"], "sourceHosts": ["git.example.com"]}));
    let before = REGISTRY.site.requests("");
    ns.workspace("registry", inline(&hcl, json!({})));
    ns.workspace("mirror", inline("resource \"null_resource\" \"it\" {}", json!({})));
    assert_says(&ns.stalled("registry"), "NotAllowed", &[&REGISTRY.site.host()]);
    ns.ready("mirror");
    assert_eq!(REGISTRY.site.requests(""), before);
    ns.grant(json!({"providers": ["*"], "sourceHosts": ["127.0.0.1"]}));
    ns.until("registry", "Applied");
}

#[test]
fn with_chosen_namespaces_the_default_policy_is_the_only_one() {
    let (site, aws) = (Site::start(), Spy::before_aws());
    let repository = Repository::new(&site, "only");
    repository.commit(&MAIN);
    let stage = Stage::start(json!({
        "watchNamespaces": ["default"],
        "defaultPolicy": {"operatorIdentity": true, "sourceHosts": ["git.example.com"]},
        "env": variables(identity::keys(&aws, OPERATOR_KEY)),
    }));
    let ns = Namespace::existing(&stage.cluster, "default");
    ns.grant(json!({"sourceHosts": ["*"]}));
    ns.workspace("git", from_git(&repository.url));
    assert_says(&ns.stalled("git"), "NotAllowed", &[&site.host()]);
    assert_eq!(site.requests(""), 0);

    // It names no region and no endpoint, and so has the operator's.
    let backend = json!({"s3": {"bucket": BUCKET, "key": "default-policy.tfstate"}});
    ns.workspace("own", inline(DATA, json!({"credentials": {"operator": {}}, "backend": backend})));
    ns.ready("own");
    assert_eq!(aws.keys("s3"), [OPERATOR_KEY]);
}
