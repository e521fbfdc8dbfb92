//! Furrow cannot encrypt a state, so an operator that is asked to must not write one in clear.

use crate::support::*;

const ENCRYPTION: &str = r#"
key_provider "pbkdf2" "key" { passphrase = "canary-passphrase-of-some-length" }
method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
state { method = method.aes_gcm.method }
"#;

#[test]
fn an_operator_with_tf_encryption_in_its_environment_does_not_start() {
    let cluster = &Stage::shared().cluster;
    let name = cluster.namespace("encryption").name;
    let args = format!("operator --namespace={name} --watch-namespaces={name}");
    let outcome = run(cluster.command("furrow", args).env("TF_ENCRYPTION", ENCRYPTION));
    outcome.exits(1).says("TF_ENCRYPTION").omits("canary-");
}
