//! The types of object that Furrow can find without being told of them.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::addr::Name;

/// In the order in which people would read them. It prints as the provider's resource type.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Vpc,
    Subnet,
    InternetGateway,
    EgressOnlyGateway,
    NatGateway,
    RouteTable,
    RouteTableAssociation,
    SecurityGroup,
    IngressRule,
    EgressRule,
    Instance,
    Address,
    Volume,
    Bucket,
    Table,
    /// Any other type, which the provider lists. Furrow finds those above by its own calls.
    Listed(Name),
}

const RULE: &str = "security_group_id description ip_protocol from_port to_port cidr_ipv4 \
    cidr_ipv6 prefix_list_id referenced_security_group_id";

/// Each kind that Furrow finds itself, its resource type, and the arguments that people would write for it.
static KINDS: [(Kind, &str, &str); 15] = [
    (Kind::Vpc, "aws_vpc", "cidr_block enable_dns_hostnames assign_generated_ipv6_cidr_block"),
    (Kind::Subnet, "aws_subnet", "vpc_id cidr_block availability_zone map_public_ip_on_launch"),
    (Kind::InternetGateway, "aws_internet_gateway", "vpc_id"),
    (Kind::EgressOnlyGateway, "aws_egress_only_internet_gateway", "vpc_id"),
    (Kind::NatGateway, "aws_nat_gateway", "subnet_id allocation_id"),
    (Kind::RouteTable, "aws_route_table", "vpc_id route"),
    (
        Kind::RouteTableAssociation,
        "aws_route_table_association",
        "route_table_id subnet_id gateway_id",
    ),
    (Kind::SecurityGroup, "aws_security_group", "name description vpc_id"),
    (Kind::IngressRule, "aws_vpc_security_group_ingress_rule", RULE),
    (Kind::EgressRule, "aws_vpc_security_group_egress_rule", RULE),
    (
        Kind::Instance,
        "aws_instance",
        "ami instance_type subnet_id vpc_security_group_ids key_name iam_instance_profile",
    ),
    (Kind::Address, "aws_eip", "domain instance"),
    (Kind::Volume, "aws_ebs_volume", "availability_zone size type encrypted"),
    (Kind::Bucket, "aws_s3_bucket", "bucket"),
    (
        Kind::Table,
        "aws_dynamodb_table",
        "name billing_mode read_capacity write_capacity hash_key range_key attribute \
         global_secondary_index local_secondary_index",
    ),
];

impl Kind {
    pub(super) fn of_type(ty: &str) -> Option<Self> {
        KINDS.iter().find(|(_, name, _)| *name == ty).map(|(kind, ..)| kind.clone())
    }

    /// The kinds that Furrow finds by its own calls.
    pub(super) fn built_in() -> impl Iterator<Item = &'static Self> {
        KINDS.iter().map(|(kind, ..)| kind)
    }

    pub fn resource_type(&self) -> &str {
        match self {
            Self::Listed(ty) => ty,
            _ => KINDS.iter().find(|(kind, ..)| kind == self).map_or("", |(_, ty, _)| ty),
        }
    }

    /// What an adopted object shows even where the provider would do without.
    pub(super) fn telling_arguments(&self) -> impl Iterator<Item = &'static str> + use<> {
        let own = KINDS.iter().find(|(kind, ..)| kind == self).map_or("", |(.., names)| names);
        own.split_whitespace().chain(["tags"])
    }

    pub(super) fn is_of_ec2(&self) -> bool {
        !matches!(self, Self::Bucket | Self::Table | Self::Listed(_))
    }

    pub(super) fn is_listed(&self) -> bool {
        matches!(self, Self::Listed(_))
    }
}

impl FromStr for Kind {
    type Err = String;

    /// The prefix `aws_` may be left out. Only the provider knows whether it can list a type.
    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.strip_prefix("aws_").unwrap_or(text);
        if name.is_empty() || !name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_')) {
            return Err("a resource type looks like aws_vpc or aws_iam_role".into());
        }
        let ty = format!("aws_{name}");
        Ok(Self::of_type(&ty).unwrap_or_else(|| Self::Listed(ty.into())))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.resource_type())
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_reads_back_from_its_type() {
        for kind in Kind::built_in() {
            assert_eq!(kind.to_string().parse(), Ok(kind.clone()));
        }
        assert_eq!("vpc".parse(), Ok(Kind::Vpc));
        assert_eq!("iam_role".parse(), Ok(Kind::Listed("aws_iam_role".into())));
        assert!(["", "aws_", "AWS::IAM::Role"].iter().all(|it| it.parse::<Kind>().is_err()));
    }
}
