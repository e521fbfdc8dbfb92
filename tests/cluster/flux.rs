//! Flux's sources, through stand-in definitions and artifacts on loopback. Flux does not run here.

use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::fixtures::*;
use crate::support::*;

/// A Flux source named `infra`, and the part that source-controller plays for it.
struct Source<'a> {
    ns: &'a Namespace<'a>,
    kind: &'static str,
    site: Site,
}

impl<'a> Source<'a> {
    fn create(ns: &'a Namespace, version: &str, kind: &'static str) -> Self {
        let api_version = format!("source.toolkit.fluxcd.io/{version}");
        stand_in(&api_version, kind);
        ns.apply(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "infra"}}));
        Self { ns, kind, site: Site::plain() }
    }

    /// Serves an archive whose folder `app` says `word`, and returns its `status.artifact`.
    fn build(&self, word: &str) -> Value {
        self.build_with(word, &saying(word))
    }

    fn build_with(&self, word: &str, hcl: &str) -> Value {
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Default::default()));
        let mut header = tar::Header::new_gnu();
        header.set_size(hcl.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, "app/main.tf", hcl.as_bytes()).unwrap();
        let archive = tar.into_inner().unwrap().finish().unwrap();
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(&archive)));
        let path = format!("/{word}.tar.gz");
        self.site.put(&path, archive);
        json!({"url": self.site.url(&path), "digest": digest, "revision": format!("{word}@{digest}")})
    }

    fn announce(&self, artifact: &Value) {
        let patch = json!({"status": {"artifact": artifact}}).to_string();
        let status = ["--subresource=status", "--type=merge", "-p", &patch];
        self.ns.kubectl([&["patch", self.kind, "infra"], &status[..]].concat()).ok();
    }
}

/// The interval is so long that only a watch can bring a new artifact.
fn from_flux(kind: &str) -> Value {
    json!({"source": {"fluxRef": {"kind": kind, "name": "infra"}}, "path": "app", "interval": "24h"})
}

#[track_caller]
fn follows(source: &Source) {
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
    let source = Source::create(&ns, "v1", "GitRepository");
    ns.workspace("w", from_flux("GitRepository"));
    assert_says(&ns.retrying("w"), "InputMissing", &["GitRepository", "artifact"]);
    follows(&source);
}

#[test]
fn an_oci_repository_of_an_older_flux_is_followed() {
    let ns = Stage::shared().namespace("flux-oci");
    let source = Source::create(&ns, "v1beta2", "OCIRepository");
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
    follows(&Source::create(&ns, "v1", "Bucket"));
}

#[test]
fn an_artifact_with_the_wrong_digest_is_not_used() {
    let ns = Stage::shared().namespace("flux-digest");
    let source = Source::create(&ns, "v1", "GitRepository");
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
    let source = Source::create(&theirs, "v1", "GitRepository");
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
    let source = Source::create(&ns, "v1", "GitRepository");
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
