//! The layouts of `examples/gitops`, synced by hand as Argo CD and Flux would sync them.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

/// Builds a folder of the example, applies it, and returns its objects.
fn sync(cluster: &Cluster, folder: &str) -> Vec<Value> {
    let built = kustomize(&repository("examples/gitops").join(folder));
    let applied =
        run_with_input(&mut cluster.command("kubectl", "apply --server-side -f -"), &built);
    applied.ok().omits("Warning");
    serde_yaml::Deserializer::from_str(&built).map(|it| Value::deserialize(it).unwrap()).collect()
}

#[test]
fn each_layout_brings_dev_and_prod_up_from_one_module() {
    let Stage { cluster, moto, .. } = Stage::shared();
    stand_in(&Stage::shared().cluster, "argoproj.io/v1alpha1", "AppProject");
    stand_in(&Stage::shared().cluster, "argoproj.io/v1alpha1", "Application");
    stand_in(&Stage::shared().cluster, "source.toolkit.fluxcd.io/v1", "GitRepository");
    stand_in(&Stage::shared().cluster, "kustomize.toolkit.fluxcd.io/v1", "Kustomization");
    let layouts =
        [("argo-cd", "argocd", "/spec/source/path"), ("flux", "flux-system", "/spec/path")];
    for (layout, home, path) in layouts {
        cluster.namespace(home);
        let objects = sync(cluster, layout);
        let folders = objects.iter().filter_map(|object| object.pointer(path));
        let synced: Vec<Value> = folders.flat_map(|folder| sync(cluster, text(folder))).collect();
        let all = sync(cluster, ".");
        assert!(all.len() == synced.len() && all.iter().all(|it| synced.contains(it)));

        let [dev, prod] = ["infra-dev", "infra-prod"].map(|it| Namespace::existing(cluster, it));
        dev.credentials(moto);
        prod.credentials(moto);
        let first = prod.reconcile("network");
        if layout == "argo-cd" {
            assert_says(&first, "AwaitingApproval", &["3 to add"]);
            prod.approve("network", &first);
        } else {
            assert_says(&first, "InSync", &[]);
        }
        for (ns, subnets) in [(&dev, 1), (&prod, 2)] {
            let vpc = ns.ready("network")["outputs"]["vpc_id"].take();
            let filter = json!({"Filters": [{"Name": "vpc-id", "Values": [vpc]}]});
            let found = moto.call("ec2", "describe_subnets", filter);
            assert_eq!(found["Subnets"].as_array().unwrap().len(), subnets);
            // The next layout starts from nothing but the state, which for dev is then empty.
            ns.delete("workspace", "network");
        }
    }
}
