//! Modules from Git over HTTPS and SSH. Each `main.tf` is a word.

use base64::prelude::{BASE64_STANDARD, Engine};
use furrow::install::{Credentials, Mode};

use super::{Runs, fails, gives, token};
use crate::support::*;

impl Repository {
    fn publish(&self, word: &str) -> String {
        self.commit(&[("main.tf", word), ("sub/main.tf", &format!("sub {word}"))])
    }

    fn source(&self, rest: &str) -> String {
        format!("git::{}{rest}", self.url)
    }
}

#[test]
fn a_ref_is_a_branch_a_tag_or_a_commit() {
    let (repository, mut runs) = (Repository::new(&Site::start(), "net"), Runs::new(""));
    let first = repository.publish("first");
    repository.publish("tagged");
    repository.git("tag -a v1 -m release");
    repository.publish("branch");
    repository.git("branch feature/a");
    repository.publish("head");
    for (rest, expected) in [
        ("", "head"),
        ("?ref=feature/a", "branch"),
        ("//sub?ref=v1&depth=1", "sub tagged"),
        ("?ref=origin/feature/a", "branch"),
        ("?ref=tags/v1", "tagged"),
        ("?ref=v1~0", "tagged"),
        ("?ref=main~1", "branch"),
        (&format!("?ref={first}"), "first"),
        (&format!("?ref={}", &first[..8]), "first"),
    ] {
        gives(runs.module(&repository.source(rest), ""), expected);
    }
    assert!(!runs.root.join(".terraform/modules/m/.git").exists());
    fails(runs.module(&repository.source("?ref=v9"), ""), "v9");
    fails(runs.module(&repository.source("?ref=abcdef0"), ""), "no branch, tag or commit abcdef0");
    fails(runs.module(&repository.source("?ref=--help"), ""), "is not a branch, a tag or a commit");
}

#[test]
fn a_branch_stays_at_the_commit_first_seen() {
    let (repository, mut runs) = (Repository::new(&Site::start(), "net"), Runs::new(""));
    let source = repository.source("?ref=main");
    repository.publish("first");
    gives(runs.module(&source, ""), "first");
    repository.publish("second");
    runs.restart();
    gives(runs.module(&source, ""), "first");
    runs.mode = Mode::Upgrade;
    gives(runs.module(&source, ""), "second");
}

#[test]
fn a_link_out_of_the_repository_and_an_lfs_pointer_are_errors_only_when_read() {
    let repository = Repository::new(&Site::start(), "net");
    repository.publish("plain");
    std::os::unix::fs::symlink("../../beside", repository.dir.join("sub/link")).unwrap();
    repository.commit(&[
        ("sub/code.zip", LFS_POINTER),
        ("sub/main.tf", "output a { value = path.module }"),
    ]);
    let call = format!("module m {{ source = {:?} }}", repository.source("//sub"));
    let cli = Scratch::with_main(&call).env("SSL_CERT_FILE", Site::ca_file().display());
    cli.furrow("init").ok();
    cli.furrow("plan").ok();
    for (hcl, refusal) in [
        ("output a { value = file(\"${module.m.a}/link\") }", "\"sub/link\" leads out"),
        ("output a { value = filemd5(\"${module.m.a}/code.zip\") }", "Git LFS"),
    ] {
        cli.write("read.tf", hcl).furrow("plan").exits(1).says(refusal);
    }
}

#[test]
fn a_login_reaches_its_host_and_submodules_there() {
    let site = Site::start();
    let [outer, inner] = ["outer", "inner"].map(|name| Repository::new(&site, name));
    inner.publish("inner");
    outer.git("-c protocol.file.allow=always submodule add ../inner inner");
    outer.publish("outer");
    let password = "it's $ecret";
    site.require(&format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("x-access-token:{password}"))
    ));

    let mut owner = Runs::new("");
    let in_url =
        outer.source("//inner").replace("https://", "https://x-access-token:it's%20$ecret@");
    gives(owner.module(&in_url, ""), "inner");
    let source = outer.source("//inner");
    gives(
        owner.tenant("shop", &[("127.0.0.1", token(&format!("{password}\n")))]).module(&source, ""),
        "inner",
    );
    fails(
        owner.tenant("blog", &[("127.0.0.1:9", token(password))]).module(&source, ""),
        "could not read Username",
    );

    let home = Scratch::new();
    let helper = r#"!f() { echo username=x-access-token; echo password=it\\'s\\ \\$ecret; }; f"#;
    home.write(".gitconfig", format!("[credential]\nhelper = \"{helper}\"\n"));
    owner.environment.insert("HOME".into(), home.dir().display().to_string());
    gives(owner.module(&source, ""), "inner");
    fails(owner.tenant("blog", &[]).module(&source, ""), "could not read Username");
}

#[test]
fn ssh_takes_the_tenants_key_and_checks_the_host() {
    let repository = Repository::new(&Site::start(), "net");
    repository.publish("over ssh");
    let Sshd { port, user, keys, .. } = &Sshd::start();
    let path = repository.dir.display();
    let source = format!("git::ssh://{user}@127.0.0.1:{port}{path}//sub?ref=main");
    let check = |source: &str, identity: Option<&str>, host: &str| {
        let credentials = Credentials {
            identity: identity.map(|name| keys.read(name).trim().replace('\n', "\r\n")),
            known_hosts: Some(format!("[127.0.0.1]:{port} {}", keys.read(format!("{host}.pub")))),
            ..Credentials::default()
        };
        Runs::new("").tenant("shop", &[("127.0.0.1", credentials)]).module(source, "")
    };
    gives(check(&source, Some("user"), "host"), "sub over ssh");
    let with_key = format!("{source}&sshkey={}", BASE64_STANDARD.encode(keys.read("user")));
    gives(check(&with_key, None, "host"), "sub over ssh");
    fails(check(&source, Some("stranger"), "host"), "Permission denied");
    fails(check(&source, Some("user"), "stranger"), "Host key verification failed");
}
