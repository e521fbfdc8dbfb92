//! The ids, ARNs and names by which an event may speak of the objects in a state. No type is special.

use std::collections::BTreeSet;

use serde_json::Value;

use super::cloud_trail::Event;
use crate::addr::{AbsInstance, Mode};
use crate::state::{Attributes, State};

/// The endings of the attributes by which an object without an ARN names the one that it is a part of.
const REFERENCES: [&str; 4] = ["_id", "_arn", "_name", "_url"];
/// A shorter text is in too many events, unless it is the object's own id or name.
const SHORTEST: usize = 3;

/// A managed object of the AWS provider.
pub struct Named {
    /// Its address as the status shows it.
    pub address: String,
    pub names: BTreeSet<String>,
    id: String,
    arn: Option<String>,
}

impl Named {
    /// `show` gives an address as the status does.
    pub fn all_in(state: &State, show: impl Fn(&AbsInstance) -> String) -> Vec<Self> {
        let managed = state.objects().filter(|it| it.address.resource.mode == Mode::Managed);
        let of_aws = managed.filter(|it| it.provider.provider.name.starts_with("aws"));
        let named = of_aws.map(|entry| {
            let attributes = match &entry.object.attributes {
                Attributes::Json(json) => serde_json::from_str(json.as_str()).unwrap_or_default(),
                Attributes::Flat(flat) => serde_json::json!(flat),
            };
            Self::new(show(&entry.address), &attributes)
        });
        named.collect()
    }

    pub(super) fn new(address: String, attributes: &Value) -> Self {
        let text = |name: &str| attributes[name].as_str().filter(|it| !it.is_empty());
        let (id, arn) = (text("id").unwrap_or_default(), text("arn"));
        // The VPC of a subnet is another object. The role of an inline policy is where events put it.
        let is_own = |name: &str, value: &str| match arn {
            _ if ["id", "arn", "name"].contains(&name) => true,
            _ if value.len() < SHORTEST || is_account(value) || name == "region" => false,
            // AWS's own policies are attached all over an account.
            _ if value.starts_with("arn:") && value.split(':').nth(4) == Some("aws") => false,
            Some(arn) => arn.ends_with(value),
            None => id.contains(value) || REFERENCES.iter().any(|it| name.ends_with(it)),
        };
        let texts = attributes.as_object().into_iter().flatten();
        let texts = texts.filter_map(|(name, _)| Some((name, text(name)?)));
        let names = texts.filter(|(name, value)| is_own(name, value));
        let names = names.map(|(_, value)| value.trim_end_matches('.').to_owned()).collect();
        Self { address, names, id: id.trim_end_matches('.').into(), arn: arn.map(String::from) }
    }

    /// Whether `event`, which has one of its names, can be about this very object. Another region or
    /// service may have one of the same name, and another part may belong to the same whole.
    pub fn is_meant_by(&self, event: &Event) -> bool {
        let Some(arn) = &self.arn else {
            let mut others = self.names.iter().filter(|name| **name != self.id);
            return event.names.contains(&self.id) || others.all(|name| event.names.contains(name));
        };
        let field = |at: usize| arn.split(':').nth(at).unwrap_or_default();
        let fits = |own: &str, theirs: &str| own.is_empty() || theirs.is_empty() || own == theirs;
        event.names.contains(arn)
            || field(2) == event.service
                && fits(field(3), &event.region)
                && (!is_account(field(4)) || field(4) == event.account)
    }
}

fn is_account(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|it| it.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::cloud_trail::{Message, parse};
    use super::*;

    #[test]
    fn an_object_has_its_own_names_and_a_part_has_those_of_its_whole() {
        for (attributes, names) in [
            (
                json!({"id": "subnet-1", "arn": "arn:aws:ec2:r:1:subnet/subnet-1", "vpc_id": "vpc-1"}),
                "subnet-1",
            ),
            (
                json!({"id": "db-X", "arn": "arn:aws:rds:r:1:db:shop", "identifier": "shop", "engine": "pg"}),
                "db-X shop",
            ),
            (
                json!({"id": "r-1", "route_table_id": "rtb-1", "owner_id": "111122223333", "state": "on"}),
                "r-1 rtb-1",
            ),
            (json!({"id": "deploy-2027", "role": "deploy", "name": ""}), "deploy deploy-2027"),
        ] {
            let mut found = Named::new(String::new(), &attributes).names;
            found.retain(|name| !name.starts_with("arn:"));
            assert_eq!(Vec::from_iter(found).join(" "), names);
        }
    }

    #[test]
    fn a_part_is_meant_only_by_an_event_that_names_all_of_it() {
        let is_meant = |attributes: Value, names: &[&str]| {
            let request = json!({"eventID": "1", "eventName": "Put", "eventSource": "iam", "requestParameters": names});
            let body = json!({"account": "1", "time": "2027-01-01T00:00:00Z", "detail": request});
            let Message::Change(event) = parse(&body.to_string()) else { panic!() };
            Named::new(String::new(), &attributes).is_meant_by(&event)
        };
        let (inline, policy) =
            (json!({"id": "web:read", "role": "web", "name": "read"}), "arn:aws:iam::aws:policy/P");
        assert!(is_meant(inline.clone(), &["web", "read"]) && !is_meant(inline, &["api", "read"]));
        let attached = json!({"id": format!("web/{policy}"), "role": "web", "policy_arn": policy});
        assert!(
            is_meant(attached.clone(), &["web", policy]) && !is_meant(attached, &["api", policy])
        );
    }
}
