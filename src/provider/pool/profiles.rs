//! The `profile` of an AWS provider block. The provider finds it in files that Furrow has written.

use super::directory::is_official;
use super::phase::RunContext;
use crate::addr;
use crate::diag::Diagnostic;
use crate::value::Value;

/// With these, a block says in which files its profile is.
const FILES: [&str; 3] =
    ["shared_config_files", "shared_credentials_files", "shared_credentials_file"];
const FILE_VARIABLES: [&str; 2] = ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"];

/// `config`, made to find its profile. A profile without an identity is an error, unless the
/// Workspace brings files of its own.
pub(super) fn resolve(
    run: &RunContext,
    provider: &addr::Provider,
    config: &Value,
) -> Result<Value, Diagnostic> {
    let name = config.get("profile").and_then(Value::as_str).filter(|it| !it.is_empty());
    let Some(name) = name.filter(|_| is_official(provider, &["aws"])) else {
        return Ok(config.clone());
    };
    let files = Vec::from_iter(FILES.iter().filter_map(|it| config.get(it)));
    let has_own_files = run.directory.provide_named_in(&files)
        || FILE_VARIABLES.iter().any(|name| run.aws.variable(name).is_some());
    match run.aws.profile(name) {
        _ if has_own_files && !run.aws.has_profile(name) => Ok(config.clone()),
        Ok(None) => Ok(config.clone()),
        // Those files are on the machine of the block's author.
        Ok(Some(_)) => {
            Ok(FILES.iter().fold(config.clone(), |config, name| match config.get(name) {
                Some(set) => config.with_entry(name, Value::null(set.ty().clone())),
                None => config,
            }))
        }
        Err(error) => Err(Diagnostic::error(format!("Cannot configure the provider: {error}"))),
    }
}
