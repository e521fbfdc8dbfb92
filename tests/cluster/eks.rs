//! The kubernetes and helm providers, logging in with `aws eks get-token`.

use std::fs;

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

/// Prints the access key of a token, if botocore gives the same signature for the cluster `shop`.
const VERIFY: &str = r#"
import base64, sys, urllib.parse
from botocore import auth, awsrequest, credentials
url = base64.urlsafe_b64decode(sys.argv[1].removeprefix("k8s-aws-v1.") + "==").decode()
url, signature = url.split("&X-Amz-Signature=")
query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(url).query))
key, _, region = query["X-Amz-Credential"].split("/")[:3]
assert url.startswith(f"https://sts.{region}.amazonaws.com/?Action=GetCallerIdentity&")
request = awsrequest.AWSRequest("GET", url, {"x-k8s-aws-id": "shop"})
request.context["timestamp"] = query["X-Amz-Date"]
signer = auth.SigV4QueryAuth(credentials.Credentials(key, "secret of " + key), "sts", region)
text = signer.string_to_sign(request, signer.canonical_request(request))
assert signer.signature(text, request) == signature
print(key, end="")
"#;

/// An API server that, like EKS, takes a signed token for the key that signed it.
fn cluster_with_aws_login() -> Cluster {
    let review = async |body: String| {
        let review: Value = serde_json::from_str(&body).unwrap();
        let key =
            run(command("python3").args(["-c", VERIFY, text(&review["spec"]["token"])])).stdout;
        let status = json!({"authenticated": !key.is_empty(), "user": {"username": key}});
        let answer =
            json!({"apiVersion": review["apiVersion"], "kind": "TokenReview", "status": status});
        ([("content-type", "application/json")], answer.to_string())
    };
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = json!({
        "current-context": "hook",
        "clusters": [{"name": "hook", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        "contexts": [{"name": "hook", "context": {"cluster": "hook"}}],
    });
    listener.set_nonblocking(true).unwrap();
    std::thread::spawn(move || {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            axum::serve(listener, axum::Router::new().fallback(review)).await
        })
    });
    let file = new_dir("webhook").join("config");
    fs::write(&file, config.to_string()).unwrap();
    Cluster::start_with(&[format!("--authentication-token-webhook-config-file={}", file.display())])
}

#[test]
fn both_providers_log_in_as_the_workspaces_identities() {
    _ = ["terraform-provider-kubernetes-3.1.0", "terraform-provider-helm-3.1.2"].map(extra);
    let (ns, eks) = (Stage::shared().namespace("eks"), cluster_with_aws_login());
    ns.grant(json!({"providers": ["kubernetes", "helm"]}));
    for (name, key) in [("own", "AKIAOWN"), ("deploy", "AKIADEPLOY")] {
        let secret = format!("secret of {key}");
        ns.secret(name, json!({"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret, "AWS_REGION": REGION}));
        eks.kubectl(format!(
            "create clusterrolebinding {name} --clusterrole=cluster-admin --user={key}"
        ))
        .ok();
    }
    let server =
        eks.kubectl("config view -o json").json()["clusters"][0]["cluster"]["server"].take();
    let hcl = format!(
        r#"provider "kubernetes" {{
          host     = {server}
          insecure = true
          exec {{
            api_version = "client.authentication.k8s.io/v1beta1"
            command     = "aws"
            args        = ["eks", "get-token", "--cluster-name", "shop"]
          }}
        }}
        provider "helm" {{
          kubernetes = {{
            host     = {server}
            insecure = true
            exec = {{
              api_version = "client.authentication.k8s.io/v1beta1"
              command     = "aws"
              args        = ["--region", "eu-west-1", "eks", "get-token", "--cluster-name=shop", "--output", "json", "--profile", "deploy"]
            }}
          }}
        }}
        resource "kubernetes_config_map_v1" "a" {{
          metadata {{ name = "from-kubernetes" }}
        }}
        resource "helm_release" "a" {{
          name  = "a"
          chart = "./chart"
        }}"#
    );
    let profiles = json!({"deploy": {"secretRef": {"name": "deploy"}}});
    let mut spec =
        inline(&hcl, json!({"credentials": {"secretRef": {"name": "own"}}, "profiles": profiles}));
    spec["source"]["inline"]["chart/Chart.yaml"] =
        "{apiVersion: v2, name: a, version: 0.1.0}".into();
    spec["source"]["inline"]["chart/templates/a.yaml"] =
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: from-helm\n".into();
    ns.workspace("w", spec);
    ns.ready("w");
    eks.kubectl("get configmaps from-kubernetes from-helm").ok();

    // Helm takes a release that it may not read for one that is gone.
    eks.kubectl("delete clusterrolebinding deploy").ok();
    let drift = ns.reconcile("w")["drift"]["resources"].take();
    assert_eq!(
        drift,
        json!([{"address": "helm_release.a", "action": "Create", "causes": ["Drift"]}])
    );
    eks.kubectl("delete clusterrolebinding own").ok();
    assert_says(&ns.reconcile("w"), "PlanFailed", &["AKIAOWN"]);
}

#[test]
fn any_other_command_of_the_aws_cli_says_what_to_do() {
    let link = new_dir("programs").join("aws");
    std::os::unix::fs::symlink(tool("furrow"), &link).unwrap();
    let outcome =
        run(std::process::Command::new(link).env_clear().envs(environment()).args(["s3", "ls"]));
    outcome.exits(1).says("Add the AWS CLI to the operator's image");
}
