//! OpenTofu's environment variables and CLI settings that Furrow does not follow.

use super::PAIR;
use crate::support::Scratch;

const ENCRYPTION: &str = r#"key_provider "pbkdf2" "key" { passphrase = "do not print this one" }"#;

#[test]
fn a_variable_that_would_be_unsafe_to_ignore_is_refused() {
    for (name, value) in [
        ("TF_ENCRYPTION", ENCRYPTION),
        ("TF_REATTACH_PROVIDERS", "{}"),
        ("OPENTOFU_ENFORCE_GPG_VALIDATION", "true"),
        ("OPENTOFU_ENFORCE_GPG_EXPIRATION", "true"),
    ] {
        let scratch = Scratch::with_main(PAIR).env(name, value);
        for command in ["apply -auto-approve", "plan -out=saved", "init", "operator"] {
            scratch.furrow(command).exits(1).says(name).omits("do not print");
        }
        assert!(!scratch.path("terraform.tfstate").exists());
        scratch.furrow("version").ok();
    }
}

#[test]
fn harmless_variables_and_settings_are_explained_in_the_log() {
    let scratch = Scratch::with_main(PAIR)
        .env("TF_ENCRYPTION", "")
        .env("OPENTOFU_ENFORCE_GPG_VALIDATION", "false")
        .env("TF_IN_AUTOMATION", "1")
        .env("TF_CLI_CONFIG_FILE", "cli.tfrc")
        .env("TF_LOG", "debug");
    let applied =
        scratch.write("cli.tfrc", "disable_checkpoint = true").furrow("apply -auto-approve");
    applied.ok().says("TF_IN_AUTOMATION has no effect").says("disable_checkpoint has no effect");
}
