//! The fields of a spec that are text in the manifest, and have to be parsed.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::addr::{AbsInstance, Target};
use crate::api::{Failure, Operation, Reason, Request, WorkspaceSpec};

pub const LONGEST_INTERVAL: Duration = Duration::from_hours(90 * 24);

/// The instances to replace, by the id of the request that asks for it.
pub type Replacements = BTreeMap<String, Vec<AbsInstance>>;

pub fn interval(spec: &WorkspaceSpec) -> Result<Duration, Failure> {
    parse_interval(&spec.interval)
}

pub fn parse_interval(text: &str) -> Result<Duration, Failure> {
    match humantime::parse_duration(text) {
        Ok(interval) if interval.as_secs() >= 1 => Ok(interval.min(LONGEST_INTERVAL)),
        _ => Err(Reason::InvalidSpec.because(format!(
            "spec.interval: {text:?} is not a duration of a second or more, such as 30s or 1h30m"
        ))),
    }
}

pub fn targets(spec: &WorkspaceSpec) -> Result<Vec<Target>, Failure> {
    let invalid = |error| Reason::InvalidSpec.caused_by(error).context("spec.targets");
    spec.targets.iter().map(|target| target.parse().map_err(invalid)).collect()
}

/// The requests whose ids are not among those that have been `handled`.
pub fn pending_requests<'a>(spec: &'a WorkspaceSpec, handled: &[String]) -> Vec<&'a Request> {
    spec.requests.iter().filter(|request| !handled.contains(&request.id)).collect()
}

/// The pending `replace` requests. They go into the plan, and are handled when that is applied.
pub fn replacements(spec: &WorkspaceSpec, handled: &[String]) -> Result<Replacements, Failure> {
    let mut replacements = Replacements::new();
    for request in pending_requests(spec, handled) {
        if let Operation::Replace(instances) = &request.operation {
            replacements.insert(request.id.clone(), addresses(&request.id, instances)?);
        }
    }
    Ok(replacements)
}

/// Parses the addresses that the request `id` lists.
pub fn addresses(id: &str, texts: &[String]) -> Result<Vec<AbsInstance>, Failure> {
    texts.iter().map(|text| text.parse().map_err(|error| invalid_request(id, error))).collect()
}

pub fn invalid_request(id: &str, cause: impl std::error::Error + Send + Sync + 'static) -> Failure {
    Reason::InvalidRequest.caused_by(cause).context(format_args!("request {id}"))
}
