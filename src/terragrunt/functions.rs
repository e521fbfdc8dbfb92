//! The functions that Terragrunt adds to Terraform's.

use std::io::ErrorKind;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::file::unsupported;
use super::scope::FileScope;
use super::tree::Tree;
use super::{FILE_NAME, exposed};
use crate::config::read_settings;
use crate::diag::Diagnostic;
use crate::lang::CallFailure;
use crate::lang::functions::{clean_path, relative_path};
use crate::sandbox;
use crate::value::{Marks, Type, Value, json};

type Result<T = Value> = std::result::Result<T, CallFailure>;
type Function = (&'static str, RangeInclusive<usize>, fn(&Call<'_>) -> Result);

const UNSUPPORTED: [&str; 7] = [
    "plantimestamp",
    "sops_decrypt_file",
    "get_aws_account_alias",
    "get_working_dir",
    "get_default_retryable_errors",
    "constraint_check",
    "deep_merge",
];

/// Each has its name, the number of its arguments, and its body.
static FUNCTIONS: [Function; 26] = [
    ("abspath", 1..=1, |call| Ok(text(&call.path(0)?))),
    ("find_in_parent_folders", 0..=2, find_in_parent_folders),
    ("get_terragrunt_dir", 0..=0, |call| Ok(text(call.dir()))),
    ("get_original_terragrunt_dir", 0..=0, |call| Ok(text(&call.scope.tree.original_dir))),
    ("get_parent_terragrunt_dir", 0..=1, |call| Ok(text(call.included_dir()?))),
    ("path_relative_to_include", 0..=1, |call| Ok(way(call.included_dir()?, call.dir()))),
    ("path_relative_from_include", 0..=1, |call| Ok(way(call.dir(), call.included_dir()?))),
    ("get_repo_root", 0..=0, |call| Ok(text(call.top()))),
    ("get_path_from_repo_root", 0..=0, |call| Ok(way(call.top(), call.dir()))),
    ("get_path_to_repo_root", 0..=0, |call| Ok(way(call.dir(), call.top()))),
    ("read_terragrunt_config", 1..=2, read_terragrunt_config),
    ("read_tfvars_file", 1..=1, read_tfvars_file),
    ("mark_as_read", 1..=1, |call| Ok(call.text(0)?.into())),
    ("get_env", 1..=2, get_env),
    ("get_platform", 0..=0, |_| Ok(std::env::consts::OS.replace("macos", "darwin").into())),
    ("get_terragrunt_source_cli_flag", 0..=0, |_| Ok("".into())),
    ("get_terraform_command", 0..=0, |call| Ok(call.command().into())),
    ("get_terraform_cli_args", 0..=0, |call| Ok(words(call.command()))),
    ("get_terraform_commands_that_need_vars", 0..=0, |_| {
        Ok(words("apply console destroy import plan push refresh"))
    }),
    ("get_terraform_commands_that_need_input", 0..=0, |_| {
        Ok(words("apply import init plan refresh"))
    }),
    ("get_terraform_commands_that_need_locking", 0..=0, |_| {
        Ok(words("apply destroy import plan refresh taint untaint"))
    }),
    ("get_terraform_commands_that_need_parallelism", 0..=0, |_| Ok(words("apply plan destroy"))),
    ("get_aws_account_id", 0..=0, |call| Ok(call.caller()?.account.into())),
    ("get_aws_caller_identity_arn", 0..=0, |call| Ok(call.caller()?.arn.into())),
    ("get_aws_caller_identity_user_id", 0..=0, |call| Ok(call.caller()?.user_id.into())),
    ("run_cmd", 1..=usize::MAX, run_cmd),
];

struct Call<'a> {
    scope: FileScope<'a>,
    args: &'a [Value],
}

pub(super) fn exists(name: &str) -> bool {
    UNSUPPORTED.contains(&name) || FUNCTIONS.iter().any(|it| it.0 == name)
}

pub(super) fn call(scope: FileScope<'_>, name: &str, args: &[Value]) -> Result {
    let Some((_, count, body)) = FUNCTIONS.iter().find(|it| it.0 == name) else {
        return Err(fatal(unsupported("function", name)));
    };
    if !count.contains(&args.len()) {
        return Err(CallFailure::Caught(format!("It cannot take {} arguments.", args.len())));
    }
    if !args.iter().all(Value::is_wholly_known) {
        return Ok(Value::DYNAMIC);
    }
    let marks = args.iter().map(Value::deep_marks).collect();
    body(&Call { scope, args }).map(|value| value.with_marks(marks))
}

impl Call<'_> {
    fn text(&self, at: usize) -> Result<String> {
        let text = self.args[at].convert(&Type::String).ok();
        (text.as_ref().and_then(Value::as_str).map(String::from))
            .ok_or_else(|| CallFailure::Caught(format!("Its argument {} must be text.", at + 1)))
    }

    fn optional_text(&self, at: usize) -> Result<Option<String>> {
        (at < self.args.len()).then(|| self.text(at)).transpose()
    }

    fn path(&self, at: usize) -> Result<PathBuf> {
        Ok(clean_path(&self.dir().join(self.text(at)?)))
    }

    /// The folder of the file that has the `include` blocks, even for a call in an included file.
    fn dir(&self) -> &Path {
        self.scope.tree.own.dir()
    }

    fn top(&self) -> &Path {
        self.scope.tree.evaluation.source.top()
    }

    fn command(&self) -> &'static str {
        self.scope.tree.evaluation.command.name()
    }

    /// The folder of the included file that the call is in, or else of the one that it names.
    fn included_dir(&self) -> Result<&Path> {
        let (includes, name) = (&self.scope.tree.includes, self.optional_text(0)?);
        match (self.scope.included_by(), &includes[..]) {
            (Some(include), _) | (None, [include]) => Ok(include.file.dir()),
            (None, []) => Ok(self.dir()),
            (None, _) => {
                let named = includes.iter().find(|it| Some(&*it.name) == name.as_deref());
                let why = "There are several includes, so it needs the label of one of them.";
                named.map(|it| it.file.dir()).ok_or(CallFailure::Caught(why.into()))
            }
        }
    }

    fn caller(&self) -> Result<super::Caller> {
        let Tree { evaluation, role, .. } = self.scope.tree;
        evaluation.host.caller(role.as_ref()).map_err(fatal)
    }

    /// Whether there is something at `path`. Any other answer than yes or no must not look like no.
    fn exists(&self, path: &Path) -> Result<bool> {
        match sandbox::confined(path, Some(&self.scope.tree.evaluation.source)) {
            Ok(_) => Ok(true),
            Err(it) if matches!(it.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Ok(false)
            }
            Err(error) => {
                let name = relative_path(self.top(), path);
                Err(fatal(Diagnostic::error(format!("Cannot read {}: {error}", name.display()))))
            }
        }
    }

    /// The file that the first argument names, if it exists.
    fn existing_file(&self) -> Result<PathBuf> {
        let path = self.path(0)?;
        match self.exists(&path)? {
            true => Ok(path),
            false => Err(CallFailure::Caught(format!("{} does not exist.", self.args[0]))),
        }
    }
}

fn find_in_parent_folders(call: &Call<'_>) -> Result {
    let name = call.optional_text(0)?.filter(|it| !it.is_empty()).unwrap_or(FILE_NAME.into());
    for folder in call.dir().ancestors().skip(1).take_while(|it| it.starts_with(call.top())) {
        let path = clean_path(&folder.join(name.trim_start_matches('/')));
        if path.starts_with(call.top()) && call.exists(&path)? {
            return Ok(text(&path));
        }
    }
    let absent = || CallFailure::Caught(format!("No folder above this one has {name}."));
    call.optional_text(1)?.map(Value::from).ok_or_else(absent)
}

fn read_terragrunt_config(call: &Call<'_>) -> Result {
    let path = match (call.existing_file(), call.args.get(1)) {
        (Err(CallFailure::Caught(_)), Some(default)) => return Ok(default.clone()),
        (path, _) => path?,
    };
    let path = if path.is_dir() { path.join(FILE_NAME) } else { path };
    let Tree { evaluation, original_dir, .. } = call.scope.tree;
    let read = evaluation.deeper(|| exposed::whole(&Tree::open(evaluation, &path, original_dir)?));
    read.map_err(CallFailure::Fatal)
}

/// It gives JSON text, and not an object.
fn read_tfvars_file(call: &Call<'_>) -> Result {
    let (path, source) = (call.existing_file()?, Some(&*call.scope.tree.evaluation.source));
    let name = relative_path(call.top(), &path);
    let values = read_settings(call.top(), &name.to_string_lossy(), source);
    let values = values.map_err(CallFailure::Fatal)?.into_iter();
    let text = json::encode_plain(&Value::object(values.map(|(name, it)| (name, it.value))));
    let text = Value::from(text.map_err(|why| CallFailure::Caught(format!("{why}.")))?);
    Ok(text.with_marks(if sandbox::is_secret(&path, source) {
        Marks::SECRET
    } else {
        Marks::empty()
    }))
}

fn get_env(call: &Call<'_>) -> Result {
    let (name, default) = (call.text(0)?, call.optional_text(1)?);
    let unset = || CallFailure::Caught(format!("{name} is not set. Set it in spec.env."));
    call.scope.tree.evaluation.host.variable(&name).or(default.map(Value::from)).ok_or_else(unset)
}

fn run_cmd(call: &Call<'_>) -> Result {
    let all = (0..call.args.len()).map(|at| call.text(at)).collect::<Result<Vec<_>>>()?;
    let (flags, words) =
        all.split_at(all.iter().take_while(|it| it.starts_with("--terragrunt-")).count());
    if words.is_empty() {
        return Err(CallFailure::Caught("It needs a program to run.".into()));
    }
    let Tree { evaluation, role, .. } = call.scope.tree;
    let key = (call.dir().to_owned(), words.to_vec());
    let may_reuse = !flags.iter().any(|it| it == "--terragrunt-no-cache");
    if let Some(printed) = evaluation.printed.borrow().get(&key).filter(|_| may_reuse) {
        return Ok(printed.as_str().into());
    }
    let printed = evaluation.host.run(words, call.dir(), role.as_ref()).map_err(fatal)?;
    let printed = printed.map_err(CallFailure::Caught)?;
    let printed = printed.strip_suffix('\n').unwrap_or(&printed);
    evaluation.printed.borrow_mut().insert(key, printed.into());
    Ok(printed.into())
}

fn fatal(problem: Diagnostic) -> CallFailure {
    CallFailure::Fatal(problem.into())
}

fn text(path: &Path) -> Value {
    path.to_string_lossy().as_ref().into()
}

fn way(from: &Path, to: &Path) -> Value {
    text(&clean_path(&relative_path(from, to)))
}

fn words(text: &str) -> Value {
    Value::strings(text.split(' '))
}
