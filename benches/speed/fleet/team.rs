//! A namespace with an AWS account of its own, whose Workspaces start out with their networks applied.
//!
//! Applying a thousand networks would take most of an hour in the emulator. So one is applied, and each
//! of the others gets objects from SDK calls, and a copy of that one's state with their ids.

use aws_sdk_ec2::types::Tag;
use furrow::aws::{AssumeRole, Clients, Connections, Options, Role};
use serde_json::Value;

use super::repository::{Root, role_of};
use crate::support::{Moto, Repository, Stage};

pub struct Team {
    pub namespace: String,
    aws: Clients,
}

/// The state of one root module, and the texts in it that differ between roots.
pub struct Pattern(String, Vec<String>);

impl Pattern {
    pub fn apply(stage: &Stage, repository: &Repository, root: &Root) -> Self {
        let namespace = stage.namespace("pattern");
        namespace.workspace(&root.name, root.spec(repository, "1h"));
        let ids = namespace.ready(&root.name)["outputs"]["ids"].take();
        namespace.delete("workspace", &root.name);
        let mut texts: Vec<String> = serde_json::from_value(ids).unwrap();
        texts.push(root.label());
        Self(stage.moto.object(&root.label()).unwrap(), texts)
    }
}

impl Team {
    pub async fn new(stage: &Stage, number: usize) -> Self {
        // The emulator takes a role's keys to belong to the role's account.
        let role = Role { arn: role_of(number), ..Role::default() };
        let assume_role = Some(AssumeRole { role, ..AssumeRole::default() });
        let identity = Connections::default().identity(stage.moto.credentials());
        Self {
            namespace: stage.namespace(&format!("team-{number}")).name,
            aws: identity.clients(&Options { assume_role, ..Options::default() }).await.unwrap(),
        }
    }

    /// Makes the objects and the state of a Workspace, and returns the id of its VPC.
    pub async fn seed(&self, pattern: &Pattern, root: &Root) -> String {
        let (ec2, anywhere) = (self.aws.ec2(), "0.0.0.0/0");
        let vpc = ec2.create_vpc().cidr_block("10.0.0.0/16").send().await.unwrap();
        let vpc = vpc.vpc.unwrap().vpc_id.unwrap();
        self.tag(&vpc, "platform").await;
        let subnet = ec2.create_subnet().vpc_id(&vpc).cidr_block("10.0.1.0/24").send().await;
        let subnet = subnet.unwrap().subnet.unwrap().subnet_id.unwrap();
        let gateway = ec2.create_internet_gateway().send().await.unwrap();
        let gateway = gateway.internet_gateway.unwrap().internet_gateway_id.unwrap();
        let attach = ec2.attach_internet_gateway().vpc_id(&vpc).internet_gateway_id(&gateway);
        attach.send().await.unwrap();
        let table = ec2.create_route_table().vpc_id(&vpc).send().await.unwrap();
        let table = table.route_table.unwrap().route_table_id.unwrap();
        let route = ec2.create_route().route_table_id(&table).gateway_id(&gateway);
        route.destination_cidr_block(anywhere).send().await.unwrap();
        let group = ec2.create_security_group().group_name("web").vpc_id(&vpc);
        let group =
            group.description("Managed by Terraform").send().await.unwrap().group_id.unwrap();
        let rule = ec2.authorize_security_group_ingress().group_id(&group).cidr_ip(anywhere);
        rule.ip_protocol("tcp").from_port(443).to_port(443).send().await.unwrap();

        let (ids, label) = (vec![vpc.clone(), subnet, gateway, table, group], root.label());
        let tag = Tag::builder().key("Root").value(&label).build();
        ec2.create_tags().set_resources(Some(ids.clone())).tags(tag).send().await.unwrap();

        let mut state = pattern.0.clone();
        for (old, new) in pattern.1.iter().zip(ids.iter().chain([&label])) {
            state = state.replace(old, new);
        }
        // A resource's identity names its account, and the provider refuses a change to it.
        let mut state: Value = serde_json::from_str(&state).unwrap();
        for resource in state["resources"].as_array_mut().unwrap() {
            resource["instances"][0].as_object_mut().unwrap().remove("identity");
        }
        Moto::shared().put_object(&label, &state.to_string());
        vpc
    }

    pub async fn tag(&self, id: &str, owner: &str) {
        let tag = Tag::builder().key("Owner").value(owner).build();
        self.aws.ec2().create_tags().resources(id).tags(tag).send().await.unwrap();
    }
}
