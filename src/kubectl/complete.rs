//! Completion: a script for the program's own name, and answers to kubectl for `kubectl furrow`.

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Arg, CommandFactory, FromArgMatches};
use k8s_openapi::api::core::v1::Namespace;
use kube::config::Kubeconfig;
use kube::{Api, ResourceExt};

use super::cluster::{Connection, WORKSPACE};
use super::{Line, Result, terminal};

/// The last line of an answer tells the shell whether to offer file names.
const FILES: &str = ":0";
const NO_FILES: &str = ":4";
/// The user's shell is frozen meanwhile.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Completion {
    shell: clap_complete::Shell,
}

impl Completion {
    pub fn run(self) -> Result {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Line::command(), "kubectl-furrow", &mut script);
        terminal::print_exactly(script)
    }
}

/// Prints what the last of `words` could become.
pub async fn offer(words: &[OsString]) -> Result<ExitCode> {
    let mut words: Vec<String> = words.iter().map(|it| it.to_string_lossy().into()).collect();
    let mut begun = words.pop().unwrap_or_default();
    if let Some((flag, value)) = begun.split_once('=').filter(|_| begun.starts_with('-')) {
        words.push(flag.into());
        begun = value.into();
    }
    let mut grammar = Line::command();
    grammar.build();
    let (command, argument) = locate(&grammar, &words);
    let described = |word: String, help: Option<&clap::builder::StyledStr>| match help {
        Some(help) => format!("{word}\t{help}"),
        None => word,
    };
    let (mut offers, mut ending) = (Vec::new(), NO_FILES);
    match argument {
        _ if begun.starts_with('-') => offers.extend(command.get_arguments().filter_map(|flag| {
            Some(described(format!("--{}", flag.get_long()?), flag.get_help()))
        })),
        Some(argument) if matches!(value_name(argument), "FILE" | "DIR") => ending = FILES,
        Some(argument) => {
            let found = tokio::time::timeout(PATIENCE, values(argument, &words)).await;
            offers = found.ok().and_then(Result::ok).unwrap_or_default();
        }
        None => offers.extend(
            command.get_subcommands().map(|it| described(it.get_name().into(), it.get_about())),
        ),
    }
    offers.retain(|offer| offer.starts_with(&begun));
    offers.push(ending.into());
    terminal::print(offers.join("\n") + "\n").map(|()| ExitCode::SUCCESS)
}

/// The command that `words` have reached, and the argument that the next word is a value of.
fn locate<'a>(
    mut command: &'a clap::Command,
    words: &[String],
) -> (&'a clap::Command, Option<&'a Arg>) {
    let (mut flag, mut positionals) = (None, 0);
    for word in words {
        if flag.take().is_some() {
            continue;
        }
        if word.starts_with('-') {
            flag = command.get_arguments().find(|it| {
                let long = it.get_long().map(|long| format!("--{long}"));
                let is_named = long
                    .into_iter()
                    .chain(it.get_short().map(|it| format!("-{it}")))
                    .any(|it| it == *word);
                is_named && it.get_action().takes_values() && !it.is_require_equals_set()
            });
        } else if let Some(inner) = command.find_subcommand(word) {
            command = inner;
        } else {
            positionals += 1;
        }
    }
    let repeats = |it: &&Arg| matches!(it.get_action(), clap::ArgAction::Append);
    let positional = command.get_positionals().nth(positionals);
    (command, flag.or(positional).or(command.get_positionals().find(repeats)))
}

async fn values(argument: &Arg, words: &[String]) -> Result<Vec<String>> {
    let given =
        Line::command().no_binary_name(true).ignore_errors(true).try_get_matches_from(words);
    let connection = given.and_then(|it| Connection::from_arg_matches(&it)).unwrap_or_default();
    Ok(match value_name(argument) {
        WORKSPACE => {
            let cluster = connection.connect().await?;
            let all = cluster.list(Some(&cluster.namespace), None).await?;
            all.into_iter().map(|it| format!("{}\t{}", it.name, it.reason())).collect()
        }
        "NAMESPACE" => {
            let api = Api::<Namespace>::all(connection.connect().await?.client);
            api.list_metadata(&Default::default()).await?.iter().map(|it| it.name_any()).collect()
        }
        "CONTEXT" => {
            let file = connection.kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from);
            file.unwrap_or_default().contexts.into_iter().map(|context| context.name).collect()
        }
        _ => argument.get_possible_values().iter().map(|it| it.get_name().into()).collect(),
    })
}

fn value_name(argument: &Arg) -> &str {
    argument.get_value_names().and_then(<[_]>::first).map_or("", |name| name.as_str())
}
