//! One reading of all that EC2 has in a region.
//!
//! An object's print leaves out what its neighbours change, such as a subnet's free addresses.

use std::collections::{HashMap, HashSet};
use std::fmt::Debug;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{self, InstanceStateName, IpPermission, NatGatewayState, Tag};

use super::{Error, Kind, Object};
use crate::aws::Pace;

/// Makes eleven requests, one at a time, and more only for further pages. Each counts against `pace`.
pub async fn sweep(ec2: &Client, pace: Option<&Pace>) -> Result<Vec<Object>, Error> {
    let take_turn = || tokio::time::sleep(pace.map(Pace::reserve).unwrap_or_default());
    /// Reads every page, each of the greatest size that the call allows.
    macro_rules! all {
        ($action:literal, $call:expr, $field:ident, $size:literal) => {{
            let (mut items, mut token) = (Vec::new(), None);
            loop {
                take_turn().await;
                let page = $call.max_results($size).set_next_token(token.clone()).send().await;
                let page = page.map_err(|error| Error::of(concat!("ec2:", $action), &error))?;
                items.extend(page.$field.unwrap_or_default());
                match page.next_token.filter(|it| !it.is_empty() && token.as_ref() != Some(it)) {
                    None => break items,
                    next => token = next,
                }
            }
        }};
    }
    let mut found = Found::default();
    all!("DescribeVpcs", ec2.describe_vpcs(), vpcs, 1000).iter().for_each(|it| found.vpc(it));
    all!("DescribeSubnets", ec2.describe_subnets(), subnets, 1000)
        .iter()
        .for_each(|it| found.subnet(it));
    for it in
        all!("DescribeInternetGateways", ec2.describe_internet_gateways(), internet_gateways, 1000)
    {
        let (id, vpc) = (it.internet_gateway_id(), it.attachments().first());
        let vpc = vpc.and_then(|it| it.vpc_id());
        let is_default = vpc.and_then(|vpc| found.get(vpc)).is_some_and(|vpc| vpc.is_implied);
        let gateway = found.add(Kind::InternetGateway, id, vpc, it.tags(), ());
        (gateway.is_implied, gateway.owner) = (is_default, it.owner_id.clone());
    }
    let egress_only = || ec2.describe_egress_only_internet_gateways();
    for it in all!(
        "DescribeEgressOnlyInternetGateways",
        egress_only(),
        egress_only_internet_gateways,
        255
    ) {
        let (id, vpc) = (it.egress_only_internet_gateway_id(), it.attachments().first());
        found.add(Kind::EgressOnlyGateway, id, vpc.and_then(|it| it.vpc_id()), it.tags(), ());
    }
    for it in all!("DescribeNatGateways", ec2.describe_nat_gateways(), nat_gateways, 1000) {
        found.nat_gateway(&it);
    }
    for it in all!("DescribeRouteTables", ec2.describe_route_tables(), route_tables, 100) {
        found.route_table(&it);
    }
    for it in all!("DescribeSecurityGroups", ec2.describe_security_groups(), security_groups, 1000)
    {
        found.security_group(&it);
    }
    for it in all!(
        "DescribeSecurityGroupRules",
        ec2.describe_security_group_rules(),
        security_group_rules,
        1000
    ) {
        found.rule(&it);
    }
    for reservation in all!("DescribeInstances", ec2.describe_instances(), reservations, 1000) {
        reservation.instances().iter().for_each(|it| found.instance(it));
    }
    // This one has no pages.
    take_turn().await;
    let addresses = ec2.describe_addresses().send().await;
    for it in addresses.map_err(|error| Error::of("ec2:DescribeAddresses", &error))?.addresses() {
        let vpc = found.vpc_of(it.allocation_id()).or(found.vpc_of(it.instance_id()));
        let user = (it.association_id(), it.instance_id(), it.network_interface_id());
        let address = found.add(Kind::Address, it.allocation_id(), vpc.as_deref(), it.tags(), user);
        address.is_implied = it.service_managed().is_some();
    }
    all!("DescribeVolumes", ec2.describe_volumes(), volumes, 500)
        .iter()
        .for_each(|it| found.volume(it));
    Ok(found.objects.into_values().filter(|object| !object.id.is_empty()).collect())
}

#[derive(Default)]
struct Found {
    objects: HashMap<String, Object>,
    /// The VPC of each address that a NAT gateway has.
    address_vpcs: HashMap<String, String>,
    /// The volumes that came with an instance.
    own_disks: HashSet<String>,
}

impl Found {
    fn add(
        &mut self,
        kind: Kind,
        id: Option<&str>,
        vpc: Option<&str>,
        tags: &[Tag],
        settings: impl Debug,
    ) -> &mut Object {
        let text = |part: Option<&str>| part.unwrap_or_default().to_owned();
        let tags = tags.iter().map(|tag| (text(tag.key()), text(tag.value())));
        let mut object = Object::new(kind, &text(id), tags.collect());
        object.print = print((&object.tags, vpc, settings));
        object.vpc = vpc.map(Into::into);
        self.objects.entry(text(id)).insert_entry(object).into_mut()
    }

    fn get(&self, id: &str) -> Option<&Object> {
        self.objects.get(id)
    }

    fn vpc_of(&self, id: Option<&str>) -> Option<String> {
        self.get(id?).map_or(self.address_vpcs.get(id?), |it| it.vpc.as_ref()).cloned()
    }

    fn vpc(&mut self, it: &types::Vpc) {
        let blocks = (
            unordered(it.cidr_block_association_set()),
            unordered(it.ipv6_cidr_block_association_set()),
        );
        let settings = (blocks, it.instance_tenancy(), it.dhcp_options_id());
        let vpc = self.add(Kind::Vpc, it.vpc_id(), it.vpc_id(), it.tags(), settings);
        (vpc.is_implied, vpc.owner) = (it.is_default() == Some(true), it.owner_id.clone());
    }

    fn subnet(&mut self, it: &types::Subnet) {
        let mut settings = it.clone();
        (settings.available_ip_address_count, settings.tags) = (None, None);
        let subnet = self.add(Kind::Subnet, it.subnet_id(), it.vpc_id(), it.tags(), settings);
        (subnet.is_implied, subnet.owner) =
            (it.default_for_az() == Some(true), it.owner_id.clone());
    }

    fn nat_gateway(&mut self, it: &types::NatGateway) {
        use NatGatewayState::{Deleted, Deleting, Failed};
        if matches!(it.state(), Some(Deleted | Deleting | Failed)) {
            return;
        }
        let addresses = it.nat_gateway_addresses();
        let allocations = addresses.iter().filter_map(|address| address.allocation_id());
        let vpc = it.vpc_id().unwrap_or_default();
        self.address_vpcs.extend(allocations.map(|id| (id.into(), vpc.into())));
        self.add(Kind::NatGateway, it.nat_gateway_id(), Some(vpc), it.tags(), unordered(addresses));
    }

    fn route_table(&mut self, it: &types::RouteTable) {
        let (id, vpc) = (it.route_table_id(), it.vpc_id());
        let is_main = it.associations().iter().any(|link| link.main() == Some(true));
        let settings = (unordered(it.routes()), unordered(it.propagating_vgws()));
        let table = self.add(Kind::RouteTable, id, vpc, it.tags(), settings);
        (table.is_implied, table.owner) = (is_main, it.owner_id.clone());
        for link in it.associations() {
            let user = link.subnet_id().or(link.gateway_id());
            let name = user.and_then(|user| self.get(user)).map(|user| user.name.clone());
            let own_id = link.route_table_association_id();
            let link = self.add(Kind::RouteTableAssociation, own_id, vpc, &[], (id, user));
            (link.parent, link.is_implied) = (id.map(Into::into), user.is_none());
            (link.name, link.owner) = (name.unwrap_or_default(), it.owner_id.clone());
            link.import_id = format!("{}/{}", user.unwrap_or_default(), id.unwrap_or_default());
        }
    }

    fn security_group(&mut self, it: &types::SecurityGroup) {
        let permission = |it: &IpPermission| {
            let ranges = (unordered(it.ip_ranges()), unordered(it.ipv6_ranges()));
            let others = (unordered(it.prefix_list_ids()), unordered(it.user_id_group_pairs()));
            print((it.ip_protocol(), it.from_port(), it.to_port(), ranges, others))
        };
        let rules = [it.ip_permissions(), it.ip_permissions_egress()]
            .map(|rules| unordered(rules.iter().map(permission)));
        let (name, id) = (it.group_name().unwrap_or_default(), it.group_id());
        let group = self.add(Kind::SecurityGroup, id, it.vpc_id(), it.tags(), rules);
        *group = Object { is_implied: name == "default", ..group.clone().or_named(name) };
    }

    fn rule(&mut self, it: &types::SecurityGroupRule) {
        let kind = if it.is_egress() == Some(true) { Kind::EgressRule } else { Kind::IngressRule };
        let group = it.group_id().and_then(|id| self.get(id));
        let (vpc, is_implied) = group.map_or((None, true), |it| (it.vpc.clone(), it.is_implied));
        let name = match (it.ip_protocol().unwrap_or_default(), it.from_port()) {
            ("-1", _) => "all".to_owned(),
            (protocol, Some(port @ 0..)) => format!("{protocol} {port}"),
            (protocol, _) => protocol.to_owned(),
        };
        let mut settings = it.clone();
        settings.tags = None;
        let rule = self.add(kind, it.security_group_rule_id(), vpc.as_deref(), it.tags(), settings);
        let parent = it.group_id().map(Into::into);
        *rule = Object { parent, is_implied, ..rule.clone().or_named(&name) };
    }

    fn instance(&mut self, it: &types::Instance) {
        use InstanceStateName::{ShuttingDown, Terminated};
        let state = it.state().and_then(|state| state.name());
        if matches!(state, Some(ShuttingDown | Terminated)) {
            return;
        }
        for disk in it.block_device_mappings() {
            let is_root = disk.device_name() == it.root_device_name();
            let own = disk.ebs().filter(|ebs| is_root || ebs.delete_on_termination() == Some(true));
            self.own_disks.extend(own.and_then(|ebs| ebs.volume_id()).map(Into::into));
        }
        let machine = (state, it.instance_type(), it.cpu_options(), it.ebs_optimized());
        let network = (unordered(it.security_groups()), it.source_dest_check());
        let rights = (it.iam_instance_profile(), it.metadata_options(), it.monitoring());
        let settings = (machine, network, rights, it.public_ip_address());
        let instance = self.add(Kind::Instance, it.instance_id(), it.vpc_id(), it.tags(), settings);
        let launchers = ["aws:autoscaling:groupName", "aws:ec2:fleet-id"];
        instance.is_implied = launchers.iter().any(|tag| instance.tags.contains_key(*tag));
    }

    fn volume(&mut self, it: &types::Volume) {
        let links = it.attachments();
        let vpc = self.vpc_of(links.first().and_then(|link| link.instance_id()));
        let users = unordered(links.iter().map(|link| (link.instance_id(), link.device())));
        let settings = (it.size(), it.volume_type(), it.iops(), it.throughput(), users);
        let is_implied = it.volume_id().is_some_and(|id| self.own_disks.contains(id));
        let volume = self.add(Kind::Volume, it.volume_id(), vpc.as_deref(), it.tags(), settings);
        volume.is_implied = is_implied;
    }
}

/// The SDK's types have no `Hash`.
fn print(settings: impl Debug) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(format!("{settings:?}"))
}

/// AWS promises no order for its lists.
fn unordered(items: impl IntoIterator<Item: Debug>) -> u64 {
    items.into_iter().map(print).fold(0, u64::wrapping_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subnets_print_follows_its_settings_but_not_its_tenants_or_the_order_of_its_tags() {
        let print = |free, is_public, keys: [&str; 2]| {
            let tags = keys.map(|key| Tag::builder().key(key).value("x").build());
            let subnet = types::Subnet::builder()
                .subnet_id("subnet-1")
                .available_ip_address_count(free)
                .map_public_ip_on_launch(is_public)
                .set_tags(Some(tags.into()));
            let mut found = Found::default();
            found.subnet(&subnet.build());
            found.get("subnet-1").unwrap().print
        };
        let first = print(250, false, ["a", "b"]);
        assert_eq!(print(249, false, ["b", "a"]), first);
        assert_ne!(print(250, true, ["a", "b"]), first);
        assert_ne!(print(250, false, ["a", "c"]), first);
    }
}
