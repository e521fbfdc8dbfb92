//! Where keys come from.

use std::time::{Duration, SystemTime};

use k8s_openapi::api::authentication::v1::{SelfSubjectReview, TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::{Api, Client, ResourceExt};
use serde::Serialize;

use super::Variables;
use crate::api;
use crate::api::{Failure, Reason, answered};
use crate::aws::{self, AssumeRole, Connections, Keys, Options, Role, WebIdentity};
use crate::terragrunt::IamRole;
use crate::workspace::redact::Redactor;
use crate::workspace::references::check_name;

const NO_KEYS: &str = "cannot get AWS credentials";
const AUDIENCE: &str = "sts.amazonaws.com";
const ROLE_ANNOTATION: &str = "eks.amazonaws.com/role-arn";
/// The least that the API server grants. The token is used at once.
const TOKEN_SECONDS: i64 = 600;
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Together with a namespace, an issuer decides which keys are issued.
#[derive(Clone, Serialize)]
pub enum Issuer {
    /// Keys in the Workspace's environment, which follow no Secret.
    Fixed {
        keys: Variables,
    },
    Secret {
        name: String,
    },
    /// `route` has the Workspace's variables that say how STS is reached.
    Web {
        account: String,
        role: String,
        route: Variables,
        region: String,
    },
    Operator {
        role: Option<String>,
    },
    /// A role that is assumed with the keys of `base`.
    Role {
        base: Box<Issuer>,
        role: IamRole,
        route: Variables,
        region: String,
    },
}

/// Keys, and when they expire if they say.
pub type Issued = (Keys, Option<SystemTime>);

/// The services that an issuer asks for keys, and the namespace that it asks for.
pub struct Authorities {
    pub client: Client,
    pub connections: Connections,
    pub namespace: String,
}

/// How a Workspace reaches STS.
pub struct Route<'a> {
    pub env: &'a Variables,
    /// The region of its backend, if the manifest gives that.
    pub backend_region: Option<&'a str>,
}

impl Route<'_> {
    /// The variables that matter, and the region in which the role `arn` is asked for.
    fn to(&self, arn: &str) -> (Variables, String) {
        let mut route = self.env.clone();
        route.retain(|name, _| aws::is_relevant(name) && !Keys::VARIABLES.contains(&name.as_str()));
        let identity = Connections::default().identity(route.clone());
        (route, identity.sts_region(arn, self.backend_region))
    }
}

impl Issuer {
    /// A role from an annotation is looked up now, so that another role is another identity.
    pub async fn web(
        accounts: Api<ServiceAccount>,
        web: &api::WebIdentity,
        route: &Route<'_>,
    ) -> Result<Self, Failure> {
        let name = &web.service_account_name;
        check_name(name)?;
        let role = match &web.role_arn {
            Some(role) => role.clone(),
            None => {
                let account = accounts.get(name).await.map_err(|it| unusable(name, it))?;
                account.annotations().get(ROLE_ANNOTATION).cloned().ok_or_else(|| {
                    Reason::InputMissing.because(format!(
                        "ServiceAccount {name} has no annotation {ROLE_ANNOTATION}, and no roleArn \
                         is given"
                    ))
                })?
            }
        };
        let (route, region) = route.to(&role);
        Ok(Self::Web { account: name.clone(), role, route, region })
    }

    /// The issuer of a role that this one's keys assume.
    pub fn assuming(self, role: IamRole, route: &Route<'_>) -> Self {
        let (route, region) = route.to(&role.arn);
        Self::Role { base: self.into(), role, route, region }
    }

    pub async fn issue(&self, from: &Authorities) -> Result<Issued, Failure> {
        let issued = async {
            match self {
                Self::Secret { name } => Ok((from.secret(name).await?, None)),
                Self::Fixed { keys } => {
                    let keys = Keys::from_variables(|name| keys.get(name).cloned());
                    Ok((keys.ok_or_else(|| failed("the environment has no keys"))?, None))
                }
                Self::Web { account, role, route, region } => {
                    from.web(account, role, route, region).await
                }
                Self::Role { base, role, route, region } => {
                    let keys = Some(Box::pin(base.issue(from)).await?.0);
                    let assume_role = Some(assuming(role, Some(&from.namespace)));
                    let options = Options { keys, assume_role, ..Options::default() };
                    ask(&from.connections.identity(route.clone()), region, options).await
                }
                Self::Operator { role } => from.operator(role).await,
            }
        };
        let late = |_| failed(format!("no answer came in {} seconds", TIME_LIMIT.as_secs()));
        tokio::time::timeout(TIME_LIMIT, issued).await.map_err(late)?
    }
}

impl Authorities {
    async fn secret(&self, name: &str) -> Result<Keys, Failure> {
        let secret =
            Api::<Secret>::namespaced(self.client.clone(), &self.namespace).get(name).await;
        let secret =
            secret.map_err(|it| Failure::cluster(format_args!("read Secret {name}"), it))?;
        let text = |key: &str| {
            Some(std::str::from_utf8(&secret.data.as_ref()?.get(key)?.0).ok()?.trim().to_owned())
        };
        Keys::from_variables(text).ok_or_else(|| failed(format!("Secret {name} has no keys")))
    }

    async fn web(
        &self,
        name: &str,
        arn: &str,
        route: &Variables,
        region: &str,
    ) -> Result<Issued, Failure> {
        let accounts = Api::<ServiceAccount>::namespaced(self.client.clone(), &self.namespace);
        let spec = TokenRequestSpec {
            audiences: vec![AUDIENCE.into()],
            expiration_seconds: Some(TOKEN_SECONDS),
            bound_object_ref: None,
        };
        let request = TokenRequest { spec, ..TokenRequest::default() };
        let granted = accounts.create_token_request(name, &Default::default(), &request).await;
        let token =
            granted.map_err(|it| unusable(name, it))?.status.map(|it| it.token).unwrap_or_default();
        let redactor = Redactor::default();
        redactor.add_whole(&token);
        let web = WebIdentity { role: self.role(arn), token, token_file: None };
        let options = Options { web_identity: Some(web), ..Options::default() };
        let issued = ask(&self.connections.identity(route.clone()), region, options).await;
        issued.map_err(|failure| redactor.failure(failure))
    }

    /// The call is signed with the operator's keys, so the Workspace has no say in where it goes.
    async fn operator(&self, arn: &Option<String>) -> Result<Issued, Failure> {
        let assume = |arn: &String| AssumeRole { role: self.role(arn), ..AssumeRole::default() };
        let options = Options { assume_role: arn.as_ref().map(assume), ..Options::default() };
        let identity = self.connections.ambient();
        ask(&identity, &identity.sts_region(arn.as_deref().unwrap_or_default(), None), options)
            .await
    }

    /// The session's name shows the namespace in CloudTrail, and a trust policy may ask for it.
    fn role(&self, arn: &str) -> Role {
        Role { arn: arn.into(), session_name: Some(session(&self.namespace)), ..Role::default() }
    }
}

fn unusable(account: &str, error: kube::Error) -> Failure {
    match answered(&error, 404) {
        true => Reason::InputMissing.because(format!("ServiceAccount {account} does not exist")),
        false => Failure::cluster(format_args!("act as ServiceAccount {account}"), error),
    }
}

/// STS takes 64 characters, and a namespace's name may have 63.
fn session(namespace: &str) -> String {
    format!("{namespace}@furrow").chars().take(64).collect()
}

/// Whether `web` names the ServiceAccount that the operator itself runs as.
pub async fn is_operators(
    client: &Client,
    namespace: &str,
    web: &api::WebIdentity,
) -> Result<bool, Failure> {
    let reviews = Api::<SelfSubjectReview>::all(client.clone());
    let review = reviews.create(&Default::default(), &SelfSubjectReview::default()).await;
    let review = review.map_err(|error| Failure::cluster("ask who the operator is", error))?;
    let own = review.status.and_then(|status| status.user_info?.username);
    Ok(own == Some(format!("system:serviceaccount:{namespace}:{}", web.service_account_name)))
}

/// The request for `role`. Unless that names its session, the session is named for the `namespace`.
pub fn assuming(role: &IamRole, namespace: Option<&str>) -> AssumeRole {
    let role = Role {
        arn: role.arn.clone(),
        session_name: role.session_name.clone().or(namespace.map(session)),
        duration: role.seconds.map(Duration::from_secs),
        ..Role::default()
    };
    AssumeRole { role, ..AssumeRole::default() }
}

async fn ask(identity: &aws::Identity, region: &str, options: Options) -> Result<Issued, Failure> {
    let options = Options { region: Some(region.into()), max_retries: Some(2), ..options };
    let issued = async { identity.clients(&options).await?.keys().await };
    match issued
        .await
        .map_err(|error| Reason::CredentialsFailed.caused_by(error).context(NO_KEYS))?
    {
        (_, Some(expiry)) if expiry <= SystemTime::now() => {
            Err(failed("those that were issued have expired already"))
        }
        issued => Ok(issued),
    }
}

fn failed(cause: impl std::fmt::Display) -> Failure {
    Reason::CredentialsFailed.because(format!("{NO_KEYS}: {cause}"))
}
