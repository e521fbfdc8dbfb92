//! The flags of the console in a cluster.

use std::net::SocketAddr;
use std::sync::Arc;

use kube::Config;
use url::Url;

use super::access::{Access, Site};
use super::oidc::Provider;
use super::people::{Naming, People};
use super::viewer::{Reach, Viewer};
use crate::api::{ConsoleUrl, connect};
use crate::install::is_loopback;
use crate::views::Cluster;
use crate::workspace::references::check_name;

/// A flag would show the secret to whoever can list processes or read the Deployment.
const CLIENT_SECRET: &str = "FURROW_OIDC_CLIENT_SECRET";

#[derive(clap::Args)]
#[command(next_help_heading = "Web console")]
#[group(id = "web", requires = "listen")]
pub struct Args {
    /// Serve the web console on this address
    #[arg(long, value_name = "IP:PORT", requires = "url")]
    pub listen: Option<SocketAddr>,

    /// The address at which people open it. Requests for any other host are refused
    #[arg(long, value_name = "URL")]
    url: Option<ConsoleUrl>,

    /// The OIDC provider that people sign in with
    #[arg(long, value_name = "URL", requires_all = ["oidc_client_id", "users"])]
    oidc_issuer: Option<String>,

    /// The console's id at that provider. Its secret, if it has one, is in FURROW_OIDC_CLIENT_SECRET
    #[arg(long, value_name = "ID")]
    oidc_client_id: Option<String>,

    /// What to ask the provider for, besides openid
    #[arg(long, value_name = "SCOPES", value_delimiter = ',', default_value = "email,profile")]
    oidc_scopes: Vec<String>,

    #[command(flatten)]
    naming: Naming,

    /// Where to look for the Workspaces of people who may not list namespaces
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = namespace)]
    namespaces: Vec<String>,

    /// Without sign-in, show these namespaces to everybody, and let nobody change anything
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = namespace)]
    #[arg(conflicts_with_all = ["oidc_issuer", "namespaces"])]
    read_only_namespaces: Vec<String>,
}

impl Args {
    pub(super) async fn site(self) -> Result<Site, String> {
        let url = self.url.ok_or("--url is needed")?;
        let provider = self.oidc_issuer.zip(self.oidc_client_id).map(|(issuer, client)| {
            check_issuer(&issuer)?;
            let secret = std::env::var(CLIENT_SECRET).ok().filter(|it| !it.is_empty());
            Provider::new(issuer, client, secret, self.oidc_scopes, &url)
        });
        let provider = provider.transpose()?;
        if provider.is_none() && self.read_only_namespaces.is_empty() {
            return Err("the console needs to know who is asking: set --oidc-issuer, or set \
                        --read-only-namespaces to show some namespaces to everybody"
                .into());
        }
        let config = Config::infer().await.map_err(|error| error.to_string())?;
        let access = match provider {
            Some(provider) => {
                let people = People::new(self.naming, config, self.namespaces);
                Access::SignIn { provider: provider.into(), people: people.into() }
            }
            None => {
                let cluster = Cluster::new(connect(config).map_err(|error| error.to_string())?);
                let reach = Reach::Only(self.read_only_namespaces);
                Access::ReadOnly(Arc::new(Viewer::new(None, cluster, reach, Arc::default())))
            }
        };
        Ok(Site::new(url, access))
    }
}

/// Whoever could alter the provider's answers could sign in as anybody.
fn check_issuer(issuer: &str) -> Result<(), String> {
    let url = Url::parse(issuer).map_err(|error| format!("--oidc-issuer is not a URL: {error}"))?;
    match url.scheme() {
        "https" => Ok(()),
        "http" if is_loopback(&url) => Ok(()),
        _ => Err("--oidc-issuer must start with https://".into()),
    }
}

fn namespace(text: &str) -> Result<String, String> {
    check_name(text).map(|()| text.into()).map_err(|failure| failure.message)
}
