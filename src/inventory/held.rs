//! Which objects of an inventory a state has to do with.

use serde_json::Value;

use super::Kind;
use crate::addr::Mode;
use crate::state::{Attributes, State};

/// Types that are a kind under another name.
static ALIASES: [(&str, Kind); 4] = [
    ("aws_default_vpc", Kind::Vpc),
    ("aws_default_subnet", Kind::Subnet),
    ("aws_default_route_table", Kind::RouteTable),
    ("aws_default_security_group", Kind::SecurityGroup),
];

/// Types that manage some other object or a part of one, and the JSON pointer to its id.
static PARTS: [(&str, &str, Share); 11] = [
    ("aws_spot_instance_request", "/spot_instance_id", Share::Whole(Kind::Instance)),
    ("aws_ec2_instance_state", "/instance_id", Share::Part),
    ("aws_ec2_tag", "/resource_id", Share::Part),
    ("aws_eip_association", "/allocation_id", Share::Part),
    ("aws_internet_gateway_attachment", "/internet_gateway_id", Share::Part),
    ("aws_main_route_table_association", "/id", Share::Part),
    ("aws_route", "/route_table_id", Share::Part),
    ("aws_security_group_rule", "/security_group_id", Share::Part),
    ("aws_volume_attachment", "/volume_id", Share::Part),
    ("aws_vpc_dhcp_options_association", "/vpc_id", Share::Part),
    ("aws_vpc_ipv4_cidr_block_association", "/vpc_id", Share::Part),
];

/// The blocks of an instance that each have a volume.
const DISKS: [&str; 2] = ["root_block_device", "ebs_block_device"];

#[derive(Clone, Debug, PartialEq)]
enum Share {
    Whole(Kind),
    Part,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Held {
    pub id: String,
    /// `None` if the state does not say.
    pub region: Option<String>,
    pub(super) account: Option<String>,
    share: Share,
}

impl Held {
    /// Whether a [`sweep`](super::sweep) would find it.
    pub fn is_of_ec2(&self) -> bool {
        self.owned_kind().is_none_or(Kind::is_of_ec2)
    }

    /// `None` if the state has only a part of the object.
    pub(super) fn owned_kind(&self) -> Option<&Kind> {
        match &self.share {
            Share::Whole(kind) => Some(kind),
            Share::Part => None,
        }
    }
}

/// What the managed objects of `state` stand for, the deposed ones included.
pub fn held(state: &State) -> Vec<Held> {
    let mut all = Vec::new();
    for entry in state.objects().filter(|it| it.address.resource.mode == Mode::Managed) {
        let ty = &*entry.address.resource.ty;
        let alias = || ALIASES.iter().find(|(name, _)| *name == ty).map(|(_, kind)| kind.clone());
        let own = Kind::of_type(ty).or_else(alias).map(|kind| ("/id", Share::Whole(kind)));
        let parts = PARTS.iter().filter(|it| it.0 == ty).map(|(_, at, share)| (*at, share.clone()));
        let places: Vec<_> = own.into_iter().chain(parts).collect();
        if places.is_empty() {
            continue;
        }
        let attributes: Value = match &entry.object.attributes {
            Attributes::Json(json) => serde_json::from_str(json.as_str()).unwrap_or_default(),
            Attributes::Flat(flat) => serde_json::json!(flat),
        };
        let text = |at: &str| attributes.pointer(at)?.as_str().filter(|it| !it.is_empty());
        let in_arn = |field| text("/arn")?.split(':').nth(field).filter(|it| !it.is_empty());
        let (region, account) = (text("/region").or(in_arn(3)), in_arn(4));
        let disks = DISKS.iter().filter_map(|name| attributes[name].as_array()).flatten();
        let disks = disks.map(|disk| (disk["volume_id"].as_str(), Share::Whole(Kind::Volume)));
        let ids = places.into_iter().map(|(at, share)| (text(at), share)).chain(disks);
        all.extend(ids.filter_map(|(id, share)| {
            let [region, account] = [region, account].map(|it| it.map(String::from));
            Some(Held { id: id?.into(), region, account, share })
        }));
    }
    all
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_state_holds_its_objects_and_those_that_it_has_parts_of() {
        let resource = |mode, ty, attributes| {
            let provider = "provider[\"registry.opentofu.org/hashicorp/aws\"]";
            let instances = json!([{"schema_version": 0, "attributes": attributes}]);
            json!({"mode": mode, "type": ty, "name": "a", "provider": provider, "instances": instances})
        };
        let arn = "arn:aws:ec2:eu-west-1:1:instance/i-1";
        let disks = json!([{"volume_id": "vol-1"}]);
        let resources = [
            resource(
                "managed",
                "aws_instance",
                json!({"id": "i-1", "arn": arn, "root_block_device": disks}),
            ),
            resource("managed", "aws_route", json!({"id": "r-1", "route_table_id": "rtb-1"})),
            resource("managed", "aws_sqs_queue", json!({"id": "queue"})),
            resource("data", "aws_vpc", json!({"id": "vpc-1"})),
        ];
        let file = json!({"version": 4, "serial": 1, "lineage": "l", "resources": resources});
        let found = held(&State::from_bytes(file.to_string().as_bytes()).unwrap().unwrap());
        let found =
            found.iter().map(|it| (&*it.id, it.region.as_deref(), it.owned_kind().cloned()));
        let expected = [
            ("i-1", Some("eu-west-1"), Some(Kind::Instance)),
            ("vol-1", Some("eu-west-1"), Some(Kind::Volume)),
            ("rtb-1", None, None),
        ];
        assert_eq!(Vec::from_iter(found), expected);
    }
}
