//! Where a configuration of the AWS provider leads: to which region, and as whom.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{AssumeRole, Clients, Endpoints, Error, Identity, Keys, Options, Role, Variables};
use crate::value::Value;

/// With any of these, a provider block has an identity or a route that Furrow cannot follow.
const OWN_WAYS: [&str; 8] = [
    "access_key",
    "shared_config_files",
    "shared_credentials_files",
    "assume_role_with_web_identity",
    "custom_ca_bundle",
    "http_proxy",
    "https_proxy",
    "insecure",
];

/// Equal for any two runs that would see the same objects with the same rights.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Reach {
    identity: Identity,
    pub region: String,
    role: Option<AssumeRole>,
    endpoints: Endpoints,
    /// Whether [`Reach::clients`] act as the provider does.
    pub can_be_followed: bool,
}

/// Equal for any two reaches that see the same objects: those of one role, or else of one identity,
/// in one region and by one route. The name of the session and the keys that assume the role may differ.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Vantage {
    role: Option<String>,
    variables: Variables,
    region: String,
    endpoints: Endpoints,
}

impl Reach {
    /// `config` is the block of a provider whose environment has `identity`. `None` without a region.
    pub fn of(identity: &Identity, config: &Value) -> Option<Self> {
        let text = |object: &Value, name| {
            object.get(name)?.as_str().filter(|it| !it.is_empty()).map(String::from)
        };
        let profile = text(config, "profile").map(|name| identity.profile(&name).ok().flatten());
        let is_known = !matches!(profile, Some(None));
        let identity = profile.as_ref().and_then(Option::as_ref).unwrap_or(identity);
        let blocks = |name| config.get(name).map_or(&[][..], Value::children);
        let endpoint = |service| blocks("endpoints").iter().find_map(|it| text(it, service));
        let role = blocks("assume_role").first().and_then(|it| {
            let (arn, session_name) = (text(it, "role_arn")?, text(it, "session_name"));
            Some(AssumeRole {
                role: Role { arn, session_name, ..Role::default() },
                external_id: text(it, "external_id"),
                source_identity: text(it, "source_identity"),
                ..AssumeRole::default()
            })
        });
        let is_set = |name: &&'static str| {
            text(config, name).is_some()
                || !blocks(name).is_empty()
                || config.get(name).and_then(Value::as_bool) == Some(true)
        };
        let (ec2, sts) = (endpoint("ec2"), endpoint("sts"));
        // A block that sends some services elsewhere may not be meant for AWS at all.
        let is_routed = blocks("endpoints").is_empty() || ec2.is_some() && sts.is_some();
        Some(Self {
            identity: identity.narrowed(),
            region: text(config, "region").or(identity.region())?,
            role,
            endpoints: Endpoints { ec2, sts, ..Endpoints::default() },
            can_be_followed: is_routed
                && is_known
                && blocks("assume_role").len() <= 1
                && !OWN_WAYS.iter().any(is_set)
                && identity.variable("AWS_PROFILE").is_none(),
        })
    }

    /// The same, for a resource that names a region of its own.
    #[must_use]
    pub fn in_region(&self, region: &str) -> Self {
        Self { region: region.into(), ..self.clone() }
    }

    pub fn vantage(&self) -> Vantage {
        let role = self.role.as_ref().map(|it| it.role.arn.clone());
        let variables = match &self.identity.variables {
            Variables::Given(all, _) if role.is_some() => {
                let mut route = BTreeMap::clone(all);
                route.retain(|name, _| !Keys::VARIABLES.contains(&name.as_str()));
                Variables::Given(Arc::new(route), None)
            }
            variables => variables.clone(),
        };
        Vantage { role, variables, region: self.region.clone(), endpoints: self.endpoints.clone() }
    }

    /// They try each call once, so that throttling shows.
    pub async fn clients(&self) -> Result<Clients, Error> {
        let options = Options {
            region: Some(self.region.clone()),
            assume_role: self.role.clone(),
            endpoints: self.endpoints.clone(),
            max_retries: Some(0),
            ..Options::default()
        };
        self.identity.clients(&options).await
    }

    /// The account, with all that tells it from one of the same number in an emulator.
    pub(super) async fn account(&self) -> Option<String> {
        let me = self.clients().await.ok()?.sts().get_caller_identity().send().await.ok()?;
        let variables = ["AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL"];
        let place = self.endpoints.sts.clone().or(self.identity.first_variable(&variables));
        Some(format!("{} {} {}", me.account?, self.region, place.unwrap_or_default()))
    }
}

impl Identity {
    /// Without the variables that have no bearing on AWS, so that more identities are equal.
    fn narrowed(&self) -> Self {
        let Variables::Given(all, renewed) = &self.variables else { return self.clone() };
        let mut kept = BTreeMap::clone(all);
        kept.retain(|name, _| {
            let is_outranked = renewed.is_some() && Keys::VARIABLES.contains(&name.as_str());
            super::is_relevant(name) && !is_outranked
        });
        Self { variables: Variables::Given(Arc::new(kept), renewed.clone()), ..self.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::aws::Connections;
    use crate::value::json;

    fn reach(variable: &str, config: &str) -> Reach {
        let variables = [("AWS_REGION", "eu-west-1"), (variable, "x")];
        let variables = variables.map(|(name, value)| (name.into(), value.into()));
        let identity = Connections::default().identity(variables.into());
        Reach::of(&identity, &json::decode_plain(config).unwrap()).unwrap()
    }

    #[test]
    fn runs_share_a_reach_unless_they_differ_in_what_aws_sees() {
        let plain = reach("TF_VAR_a", "{}");
        assert!(plain == reach("TF_VAR_b", r#"{"region": "eu-west-1", "max_retries": 2}"#));
        assert!(plain != reach("AWS_ACCESS_KEY_ID", "{}"));
        assert!(plain != reach("TF_VAR_a", r#"{"assume_role": [{"role_arn": "r"}]}"#));
    }

    #[test]
    fn a_role_has_one_vantage_whoever_assumes_it_unless_the_route_differs() {
        let role = |variable, arn: &str, session: &str| {
            let block = format!(r#"{{"role_arn": "{arn}", "session_name": "{session}"}}"#);
            reach(variable, &format!(r#"{{"assume_role": [{block}]}}"#)).vantage()
        };
        assert!(role("A", "r", "one") == role("AWS_ACCESS_KEY_ID", "r", "two"));
        assert!(role("A", "r", "one") != role("A", "s", "one"));
        assert!(role("A", "r", "one") != role("HTTPS_PROXY", "r", "one"));
        assert!(reach("A", "{}").vantage() != reach("AWS_ACCESS_KEY_ID", "{}").vantage());
    }

    #[test]
    fn a_provider_with_ways_of_its_own_is_not_followed() {
        for (config, can) in [
            (r#"{"assume_role": [{"role_arn": "r"}], "profile": "", "insecure": false}"#, true),
            (r#"{"endpoints": [{"ec2": "http://a", "sts": "http://a"}]}"#, true),
            (r#"{"endpoints": [{"s3": "http://a"}]}"#, false),
            (r#"{"access_key": "k"}"#, false),
            (r#"{"assume_role": [{"role_arn": "r"}, {"role_arn": "s"}]}"#, false),
        ] {
            assert_eq!(reach("A", config).can_be_followed, can, "{config}");
        }
    }
}
