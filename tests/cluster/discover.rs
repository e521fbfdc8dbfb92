//! Finding what nobody manages, and adopting it. Each test has a region to itself.

mod listed;

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::plugin_user::*;
use crate::support::*;

/// What somebody has made by hand.
struct Estate {
    region: &'static str,
    vpc: String,
}

impl Estate {
    /// A VPC with two subnets, a way out, a security group and a server; a bucket; and a table.
    fn build(region: &'static str) -> Self {
        let call = |service, operation, parameters| {
            Moto::shared().try_call(region, service, operation, parameters).unwrap()
        };
        let tags =
            |name: &str| json!([{"Key": "Name", "Value": name}, {"Key": "Team", "Value": "shop"}]);
        let make = |operation, kind, name, mut parameters: Value| {
            parameters["TagSpecifications"] = json!([{"ResourceType": kind, "Tags": tags(name)}]);
            call("ec2", operation, parameters)
        };
        let vpc = make("create_vpc", "vpc", "shop", json!({"CidrBlock": "10.7.0.0/16"}));
        let vpc = text(&vpc["Vpc"]["VpcId"]);
        let subnets =
            [("public", "10.7.1.0/24"), ("사설 ${망}", "10.7.2.0/24")].map(|(name, cidr)| {
                let subnet = json!({"VpcId": vpc, "CidrBlock": cidr});
                make("create_subnet", "subnet", name, subnet)["Subnet"]["SubnetId"].take()
            });
        let gateway = make("create_internet_gateway", "internet-gateway", "out", json!({}));
        let gateway = &gateway["InternetGateway"]["InternetGatewayId"];
        call("ec2", "attach_internet_gateway", json!({"InternetGatewayId": gateway, "VpcId": vpc}));
        let table = make("create_route_table", "route-table", "public", json!({"VpcId": vpc}));
        let table = &table["RouteTable"]["RouteTableId"];
        let route = json!({"RouteTableId": table, "DestinationCidrBlock": "0.0.0.0/0", "GatewayId": gateway});
        call("ec2", "create_route", route);
        call(
            "ec2",
            "associate_route_table",
            json!({"RouteTableId": table, "SubnetId": subnets[0]}),
        );
        let group = json!({"GroupName": "web", "Description": "Web servers", "VpcId": vpc});
        let group = &make("create_security_group", "security-group", "web", group)["GroupId"];
        let https = json!({"GroupId": group, "IpProtocol": "tcp", "FromPort": 443, "ToPort": 443, "CidrIp": "0.0.0.0/0"});
        call("ec2", "authorize_security_group_ingress", https);
        let image = &call("ec2", "describe_images", json!({}))["Images"][0]["ImageId"];
        let server = json!({
            "ImageId": image, "InstanceType": "t3.micro", "MinCount": 1, "MaxCount": 1,
            "SubnetId": subnets[0], "SecurityGroupIds": [group], "UserData": "#!/bin/sh\necho ${HOME}\n",
        });
        make("run_instances", "instance", "web", server);
        make("allocate_address", "elastic-ip", "spare", json!({"Domain": "vpc"}));
        let volume = json!({"AvailabilityZone": format!("{region}a"), "Size": 8});
        make("create_volume", "volume", "data", volume);

        let (bucket, place) = (format!("assets-{region}"), json!({"LocationConstraint": region}));
        call("s3", "create_bucket", json!({"Bucket": bucket, "CreateBucketConfiguration": place}));
        call(
            "s3",
            "put_bucket_tagging",
            json!({"Bucket": bucket, "Tagging": {"TagSet": tags("assets")}}),
        );
        let orders = json!({
            "TableName": "orders", "BillingMode": "PAY_PER_REQUEST",
            "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
            "AttributeDefinitions": [
                {"AttributeName": "id", "AttributeType": "S"},
                {"AttributeName": "buyer", "AttributeType": "S"},
            ],
            "GlobalSecondaryIndexes": [{
                "IndexName": "by-buyer", "Projection": {"ProjectionType": "ALL"},
                "KeySchema": [{"AttributeName": "buyer", "KeyType": "HASH"}],
            }],
        });
        call("dynamodb", "create_table", orders);
        Self { region, vpc: vpc.into() }
    }

    fn scratch(&self) -> Scratch {
        Scratch::new().on(Moto::shared()).env("AWS_REGION", self.region)
    }
}

/// The types in a list of objects, without their prefix.
fn types(list: &Outcome) -> String {
    let list = list.json();
    Vec::from_iter(list.as_array().unwrap().iter().map(|it| &text(&it["type"])[4..])).join(" ")
}

const IN_THE_VPC: &str = "vpc subnet subnet internet_gateway route_table route_table_association \
    security_group vpc_security_group_ingress_rule vpc_security_group_egress_rule instance";

#[test]
fn an_adopted_workspace_imports_everything_and_changes_nothing() {
    let (stage, estate) = (Stage::shared(), Estate::build("eu-central-1"));
    let ns = stage.cluster.namespace("adopting");
    let mut variables = stage.moto.environment();
    variables.insert("AWS_REGION".into(), estate.region.into());
    ns.secret("account", json!(variables));
    let discover = "discover --quick --credentials account --states-in adopting";
    let user = User::admin(&ns);
    let found = user.furrow(format!("{discover} -o json"));
    assert_eq!(types(&found), format!("{IN_THE_VPC} eip ebs_volume s3_bucket dynamodb_table"));

    let manifest = user.furrow(format!("{discover} --adopt"));
    manifest.ok().omits("Warning");
    ns.apply(manifest.text());
    let held = ns.held("adopted");
    assert_eq!(held["plan"]["summary"], "14 to import, 0 to add, 0 to change, 0 to destroy");

    let (cli, files) = (estate.scratch(), ns.get("workspace", "adopted")["spec"]["source"].take());
    for (name, content) in files["inline"].as_object().unwrap() {
        cli.write(name, text(content));
    }
    let main = cli.read("main.tf");
    let references =
        ["= aws_vpc.shop.id", "[aws_security_group.web.id]", "= aws_internet_gateway.out.id"];
    assert!(references.iter().all(|it| main.contains(it)) && !main.contains(&estate.vpc), "{main}");
    cli.tofu("fmt -check -diff").ok();
    cli.tofu("init").ok();
    cli.tofu("plan -no-color").ok().says("14 to import, 0 to add, 0 to change, 0 to destroy");

    ns.approve_and_wait("adopted", &held);
    assert_says(&ns.reconcile("adopted"), "InSync", &[]);
    user.furrow(discover).ok().says("0 unmanaged objects in eu-central-1, going by 1 state");
    let blind = User::with_rules(&ns, "blind", json!([reading(&["workspaces", "secrets"])]));
    blind.furrow(discover).exits(1).says("adopting/adopted").says("--skip-unreadable");
    ns.workspace("asleep", inline(DATA, json!({"suspend": true})));
    user.furrow(discover).exits(1).says("adopting/asleep");
}

#[test]
fn the_command_line_filters_and_leaves_out_what_a_state_holds() {
    let estate = Estate::build("sa-east-1");
    let cli = estate.scratch();
    let list = |flags: &str| types(&cli.furrow(format!("discover -json {flags}")));
    assert_eq!(list(&format!("-vpc {}", estate.vpc)), IN_THE_VPC);
    assert_eq!(
        list("-tag Name=web -tag Team -type security_group,aws_instance"),
        "security_group instance"
    );
    assert_eq!(list("-tag Team=shop -type s3_bucket,dynamodb_table"), "s3_bucket");
    assert_eq!(list("-all -type vpc"), "vpc vpc");
    cli.furrow("discover -type vpc").ok().says(&estate.vpc).says("shop");
    cli.furrow("discover -type vpcs").exits(1).says("aws_vpc,");
    cli.furrow("discover -vpc vpc-0").exits(1).says("no VPC");
    cli.furrow("discover -state s3://state/discovered/").exits(1).says("no state");

    cli.write("main.tf", cli.furrow("discover -adopt -type vpc,subnet").text());
    cli.furrow("init").ok();
    cli.furrow("apply -auto-approve").ok().says("3 imported, 0 added, 0 changed");
    assert_eq!(list("-type vpc,subnet,instance"), "instance");
    Moto::shared().put_object("discovered/a.tfstate", &cli.read("terraform.tfstate"));
    let file = cli.path("terraform.tfstate").display().to_string();
    for place in ["s3://state/discovered/", "s3://state/discovered/a.tfstate", &file] {
        let flags = format!("discover -json -type vpc,subnet,instance -state {place}");
        assert_eq!(types(&estate.scratch().furrow(flags)), "instance", "{place}");
    }
}
