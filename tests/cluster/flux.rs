//! Flux's sources, through stand-in definitions and artifacts on loopback. Flux does not run here.

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

impl FluxSource<'_> {
    /// Serves an archive whose folder `app` says `word`, and returns its `status.artifact`.
    fn build(&self, word: &str) -> Value {
        self.build_with(word, &saying(word))
    }

    fn build_with(&self, word: &str, hcl: &str) -> Value {
        self.pack(word, &[("app/main.tf", hcl)])
    }
}

/// The interval is so long that only a watch can bring a new artifact.
fn from_flux(kind: &str) -> Value {
    json!({"source": {"fluxRef": {"kind": kind, "name": "infra"}}, "path": "app", "interval": "24h"})
}

#[track_caller]
fn follows(source: &FluxSource) {
    for word in ["first", "second"] {
        let artifact = source.build(&format!("{}-{word}", source.kind));
        source.announce(&artifact);
        let status = source.ns.says("w", &format!("{}-{word}", source.kind));
        assert_eq!(status["lastAppliedRevision"], artifact["revision"]);
    }
    let downloads = source.site.requests("/");
    assert_says(&source.ns.reconcile("w"), "InSync", &[]);
    assert_eq!(source.site.requests("/"), downloads);
}

#[test]
fn a_git_repository_is_followed() {
    let ns = Stage::shared().namespace("flux-git");
    let source = FluxSource::create(&ns, "v1", "GitRepository");
    ns.workspace("w", from_flux("GitRepository"));
    assert_says(&ns.retrying("w"), "InputMissing", &["GitRepository", "artifact"]);
    follows(&source);
}

#[test]
fn an_oci_repository_of_an_older_flux_is_followed() {
    let ns = Stage::shared().namespace("flux-oci");
    let source = FluxSource::create(&ns, "v1beta2", "OCIRepository");
    ns.workspace("w", from_flux("OCIRepository"));
    follows(&source);
}

/// No other test may define `Bucket`.
#[test]
fn a_bucket_is_followed_though_its_kind_was_unknown_at_first() {
    let ns = Stage::shared().namespace("flux-bucket");
    ns.kubectl("get crd buckets.source.toolkit.fluxcd.io").exits(1);
    ns.workspace("w", from_flux("Bucket"));
    assert_says(&ns.retrying("w"), "InputMissing", &["Bucket"]);
    follows(&FluxSource::create(&ns, "v1", "Bucket"));
}

#[test]
fn an_artifact_with_the_wrong_digest_is_not_used() {
    let ns = Stage::shared().namespace("flux-digest");
    let source = FluxSource::create(&ns, "v1", "GitRepository");
    let promised = source.build("promised");
    let archive = source.site.get("/promised.tar.gz").unwrap();
    source.build("swapped");
    source.site.put("/promised.tar.gz", source.site.get("/swapped.tar.gz").unwrap());
    source.announce(&promised);
    ns.workspace("w", from_flux("GitRepository"));
    let (_, digits) = text(&promised["digest"]).split_once(':').unwrap();
    assert_says(&ns.retrying("w"), "InstallFailed", &[digits]);
    assert!(ns.times("w", "Applying").is_empty());

    source.site.put("/promised.tar.gz", archive);
    ns.says("w", "promised");
}

#[test]
fn a_source_in_another_namespace_must_consent() {
    let stage = Stage::shared();
    let (theirs, ns) = (stage.namespace("flux-giver"), stage.namespace("flux-taker"));
    let source = FluxSource::create(&theirs, "v1", "GitRepository");
    source.announce(&source.build("shared"));
    let mut spec = from_flux("GitRepository");
    spec["source"]["fluxRef"]["namespace"] = theirs.name.clone().into();
    ns.workspace("w", spec);
    assert_says(&ns.stalled("w"), "NotAllowed", &["furrow.dev/allow-namespaces"]);
    assert_eq!(source.site.requests("/"), 0);
    theirs.kubectl("annotate gitrepository infra furrow.dev/allow-namespaces=flux-taker").ok();
    assert_eq!(ns.until("w", "Applied")["outputs"]["word"], "shared");
}

#[test]
fn what_flux_leaves_out_is_named_where_it_may_matter() {
    let ns = Stage::shared().namespace("flux-exclusions");
    let source = FluxSource::create(&ns, "v1", "GitRepository");
    source.announce(&source.build_with("linked", "variable \"from_linked_tfvars\" {}"));
    ns.workspace("w", from_flux("GitRepository"));
    assert_says(&ns.stalled("w"), "InvalidConfiguration", &["no symbolic links"]);

    source.announce(&source.build_with("site", r#"output "a" { value = fileset(".", "*.png") }"#));
    ns.until("w", "Applied");
    let is_warned = |name| {
        ns.events(name).iter().any(|it| it.to_string().contains("Flux may have left files out"))
    };
    eventually("a warning", || is_warned("w").then_some(()));

    ns.patch("gitrepository", "infra", json!({"spec": {"ignore": "/docs"}}));
    ns.workspace("whole", from_flux("GitRepository"));
    ns.ready("whole");
    assert!(!is_warned("whole"));
}

#[test]
fn a_commit_starts_a_plan_only_if_it_touches_what_was_read() {
    let ns = Stage::shared().namespace("flux-unread");
    let (source, asked) = (FluxSource::create(&ns, "v1", "GitRepository"), Site::plain());
    ns.grant(json!({"providers": ["hashicorp/http"]}));
    asked.put("/plan", "");
    let root = format!(
        r#"data "http" "counts_plans" {{ url = "{}" }}
        data "archive_file" "code" {{
          type        = "zip"
          source_dir  = "../lambda"
          output_path = "code.zip"
        }}
        module "m" {{ source = "../module" }}
        resource "terraform_data" "x" {{
          input = [file("../word"), fileset("../policies", "*"), data.archive_file.code.output_md5]
        }}"#,
        asked.url("/plan")
    );
    let mut files = vec![
        ("app/main.tf", root.as_str()),
        ("module/main.tf", "# one"),
        ("lambda/index.js", "one"),
        ("policies/a", "one"),
        ("word", "one"),
    ];
    source.announce(&source.pack("first", &files));
    ns.workspace("w", from_flux("GitRepository"));
    ns.ready("w");
    // The start of the watch on a kind of source asks for a check. It has started once a commit arrives.
    let warm_up = source.pack("second", &files);
    source.announce(&warm_up);
    ns.status("w", |it| it["lastAppliedRevision"] == warm_up["revision"]);
    ns.reconcile("w");
    let commits = [
        ("README.md", "two", None),
        ("app/README.md", "two", None),
        ("module/docs/usage.md", "two", None),
        ("module/main.tf", "# two", Some("InSync")),
        ("app/more.tf", "# two", Some("InSync")),
        ("word", "two", Some("Applied")),
        ("policies/b", "two", Some("Applied")),
        ("lambda/index.js", "two", Some("Applied")),
        ("other/main.tf", "# two", None),
    ];
    for (number, (path, content, expected)) in commits.into_iter().enumerate() {
        files.retain(|(other, _)| *other != path);
        files.push((path, content));
        let (artifact, plans) = (source.pack(&number.to_string(), &files), asked.requests("/plan"));
        source.announce(&artifact);
        let status = ns.status("w", |it| it["lastAppliedRevision"] == artifact["revision"]);
        assert_eq!(status["lastAttemptedRevision"], artifact["revision"]);
        assert_eq!((asked.requests("/plan") > plans).then(|| reason(&status)), expected, "{path}");
    }
    let plans = asked.requests("/plan");
    assert_says(&ns.reconcile("w"), "InSync", &[]);
    assert_eq!(asked.requests("/plan"), plans + 1, "a check that is requested plans");
}
