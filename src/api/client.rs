//! Reaching the API server, and telling its errors apart.

use std::time::Duration;

use hyper_util::client::proxy::matcher::Matcher;
use kube::{Client, Config};

/// A little over the time after which a watch asks the server to end it.
const READ_TIMEOUT: Duration = Duration::from_secs(310);

/// kube takes `HTTPS_PROXY` from the environment, but not `NO_PROXY`, which kubectl honours.
pub fn connect(mut config: Config) -> Result<Client, kube::Error> {
    let is_from_environment = |proxy: &http::Uri| {
        let mut set = ["HTTPS_PROXY", "https_proxy"].into_iter().flat_map(std::env::var);
        set.any(|it| it.parse::<http::Uri>().is_ok_and(|it| it == *proxy))
    };
    let is_local = matches!(config.cluster_url.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
    if is_local || Matcher::from_env().intercept(&config.cluster_url).is_none() {
        config.proxy_url.take_if(|proxy| is_from_environment(proxy));
    }
    // Without it, a connection that has died in silence holds a watch or a run for ever.
    config.read_timeout.get_or_insert(READ_TIMEOUT);
    config.try_into()
}

/// Whether the API server answered with this HTTP status.
pub fn answered(error: &kube::Error, code: u16) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == code)
}

/// Whether the API server refused a request, and would refuse it again.
pub fn is_refusal(error: &kube::Error) -> bool {
    [401, 403, 404].into_iter().any(|code| answered(error, code))
}

/// Whether a create was refused because its namespace is being deleted.
pub fn is_namespace_terminating(error: &kube::Error) -> bool {
    let kube::Error::Api(status) = error else { return false };
    status.details.iter().flat_map(|it| &it.causes).any(|it| it.reason == "NamespaceTerminating")
}
