//! Everything together: a cluster with the chart installed, its operator, and the AWS emulator.

use std::process::Command;
use std::sync::LazyLock;
use std::thread;

use serde_json::{Value, json};

use super::forges::Project;
use super::{Cluster, Moto, Namespace, Operator, Site, mirror, repository, run};

pub struct Stage {
    pub operator: Operator,
    pub cluster: Cluster,
    pub moto: &'static Moto,
}

impl Stage {
    /// The stage that all tests of this binary share, each in a namespace of its own. Its
    /// operator trusts every [`Site`].
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Stage> = LazyLock::new(|| {
            Stage::start(json!({"env": [{"name": "SSL_CERT_FILE", "value": Site::ca_file()}]}))
        });
        &SHARED
    }

    /// A cluster of its own, for a test that restarts the operator or needs other chart `values`.
    #[track_caller]
    pub fn start(mut values: Value) -> Self {
        let moto = thread::spawn(Moto::shared);
        let cluster = Cluster::start();
        if values["providerMirror"].is_null() {
            values["providerMirror"]["volume"] = json!({"hostPath": {"path": mirror()}});
        }
        // Its checks would come unasked, between the steps of a test.
        if values["driftWatch"].is_null() {
            values["driftWatch"]["enabled"] = false.into();
        }
        cluster.install(&values);
        Self { operator: Operator::start(&cluster), cluster, moto: moto.join().unwrap() }
    }

    /// As [`Stage::start`], and the operator has an identity of its own at the emulator.
    #[track_caller]
    pub fn with_aws(mut values: Value) -> Self {
        values["env"] = json!([
            {"name": "AWS_ENDPOINT_URL", "value": Moto::shared().url()},
            {"name": "AWS_ACCESS_KEY_ID", "value": "operator"},
            {"name": "AWS_SECRET_ACCESS_KEY", "value": "operator"},
        ]);
        Self::start(values)
    }

    /// The namespace `default`, with the Secrets that the examples name.
    #[track_caller]
    pub fn playground(&self) -> Namespace<'_> {
        let namespace = Namespace::existing(&self.cluster, "default");
        namespace.credentials(self.moto);
        namespace.secret("proxy", json!(self.moto.proxy()));
        namespace
    }

    /// Makes `project` the example's repository, and gives `namespace` the Secrets that its Repository
    /// names. The project sends its webhooks to the Repository `infra` there.
    #[track_caller]
    pub fn example_repository(&self, namespace: &Namespace, project: &Project) {
        let example = repository("examples/repository/infra/.");
        run(Command::new("cp").arg("--recursive").arg(example).arg(&project.dir)).ok();
        project.push(&[]);
        let token = uuid::Uuid::new_v4().to_string();
        namespace.secret("webhook", json!({"token": token}));
        namespace.secret("forge", json!({"token": project.token}));
        namespace.secret("aws-read-only", json!(self.moto.credentials()));
        let receiver = format!("http://{}/hooks/{}/infra", self.operator.address(), namespace.name);
        project.add_webhook(&receiver, &token);
    }

    /// Creates a namespace, with the emulator's credentials in its Secret `aws`.
    #[track_caller]
    pub fn namespace(&self, name: &str) -> Namespace<'_> {
        let namespace = self.cluster.namespace(name);
        namespace.credentials(self.moto);
        namespace
    }
}
