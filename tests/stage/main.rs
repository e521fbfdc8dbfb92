//! The tests' cluster, emulator and operator, kept running for `./dev up` and `./dev demo`.
//!
//! Once they are ready it writes `$FURROW_STAGE/env`, for a shell to source, and it ends when that
//! file is removed. With `$FURROW_RECORD` set, as by `./dev record`, it runs [`record`] instead.

#[path = "../support/mod.rs"]
pub mod support;

/// The parts of the cluster tests that the recorder uses too.
#[path = "../cluster"]
pub mod cluster {
    pub mod fixtures;
    pub mod rig;
}

mod record;

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, thread};

use rustix::process::Signal;
use serde_json::json;

use support::forges::Gitea;
use support::{Stage, cli_config, tool};

fn main() {
    match env::var_os("FURROW_RECORD") {
        Some(folder) => record::record().save(folder.as_ref()),
        None => keep_running(),
    }
}

fn keep_running() {
    let folder = PathBuf::from(env::var_os("FURROW_STAGE").expect("./dev up starts this"));
    let mut stage = Stage::start(json!({"driftWatch": {}}));
    stage.cluster.start_controllers();
    let (playground, mut script) = (stage.playground(), script(&stage));
    let gitea = env::var_os("FURROW_FORGE").map(|_| Gitea::start());
    if let Some(gitea) = &gitea {
        let project = gitea.project("infra");
        stage.example_repository(&playground, &project);
        script +=
            &format!("export FORGE_URL={}\nexport INFRA_URL={}\n", gitea.url(), project.git_url);
    }

    let log = stage.operator.process().log_path();
    std::os::unix::fs::symlink(log, folder.join("operator.log")).unwrap();
    let (draft, variables) = (folder.join("env.new"), folder.join("env"));
    fs::write(&draft, script).unwrap();
    fs::rename(draft, &variables).unwrap();

    while variables.exists() {
        thread::sleep(Duration::from_millis(200));
    }
    stage.operator.stop(Signal::TERM);
}

fn script(stage: &Stage) -> String {
    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let mut variables = stage.moto.credentials();
    variables.insert("KUBECONFIG".into(), stage.cluster.kubeconfig().display().to_string());
    variables.insert("TF_CLI_CONFIG_FILE".into(), cli_config().display().to_string());
    let exports =
        variables.iter().map(|(name, value)| format!("export {name}={}\n", quoted(value)));
    let folders = ["furrow", "kubectl"].map(|it| tool(it).parent().unwrap().display().to_string());
    let path = format!("export PATH={}:\"$PATH\"\n", quoted(&folders.join(":")));
    ["unset AWS_PROFILE AWS_SESSION_TOKEN\n".into(), path].into_iter().chain(exports).collect()
}
