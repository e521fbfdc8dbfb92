//! The tests' cluster, emulator and operator, kept running for `./dev up` and `./dev demo`.
//!
//! Once they are ready it writes `$FURROW_STAGE/env`, for a shell to source, and it ends when that
//! file is removed. A file `estate` beside it asks for the [`estate`], and goes once that is there.
//! With `$FURROW_RECORD` set, as by `./dev record`, it runs [`record`] instead.

#[path = "../support/mod.rs"]
pub mod support;

/// The parts of the cluster tests that the recorder uses too.
#[path = "../cluster"]
pub mod cluster {
    pub mod fixtures;
    pub mod rig;
}

mod estate;
mod record;

use std::path::PathBuf;
use std::sync::Once;
use std::time::Duration;
use std::{env, fs, thread};

use rustix::process::Signal;
use serde_json::json;

use support::forges::Gitea;
use support::{Moto, Stage, Ui, cli_config, tool};

fn main() {
    match env::var_os("FURROW_RECORD") {
        Some(folder) => record::record().save(folder.as_ref()),
        None => keep_running(),
    }
}

fn keep_running() {
    let folder = PathBuf::from(env::var_os("FURROW_STAGE").expect("./dev up starts this"));
    let queue = Moto::shared().create_queue("cloud-trail");
    let mut stage = Stage::with_aws(json!({"driftWatch": {}, "driftQueue": {"url": queue}}));
    stage.cluster.start_controllers();
    let (playground, mut script) = (stage.playground(), script(&stage));
    let gitea = env::var_os("FURROW_FORGE").map(|_| Gitea::start());
    let project = gitea.as_ref().map(|it| it.project("infra"));
    if let Some((gitea, project)) = gitea.as_ref().zip(project.as_ref()) {
        stage.example_repository(&playground, project);
        script +=
            &format!("export FORGE_URL={}\nexport INFRA_URL={}\n", gitea.url(), project.git_url);
    }
    let console = Ui::start(stage.cluster.kubeconfig(), "");
    script += &format!("export CONSOLE_URL='{}'\n", console.address);

    let log = stage.operator.process().log_path();
    std::os::unix::fs::symlink(log, folder.join("operator.log")).unwrap();
    let (draft, variables) = (folder.join("env.new"), folder.join("env"));
    fs::write(&draft, script).unwrap();
    fs::rename(draft, &variables).unwrap();

    let (wish, filled) = (folder.join("estate"), Once::new());
    while variables.exists() {
        if wish.exists() {
            filled.call_once(|| estate::fill(&stage, &queue, project.as_ref()));
            fs::remove_file(&wish).unwrap();
        }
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
