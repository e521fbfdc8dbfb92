//! The resources that restrict changes, approve them, and tell people about them.

mod approval;
mod notification;
mod plan_policy;
mod result;

pub use approval::*;
pub use notification::*;
pub use plan_policy::*;
pub use result::*;

#[cfg(test)]
mod tests {
    use kube::CustomResourceExt;
    use serde_json::{Value, json};

    use super::*;

    fn spec_schema<K: CustomResourceExt>() -> Value {
        json!(K::crd())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
            .take()
    }

    #[test]
    fn the_definitions_state_what_the_api_server_must_hold() {
        let immutable = &spec_schema::<Approval>()["x-kubernetes-validations"][0];
        assert_eq!(immutable["rule"], "self == oldSelf");
        let receivers = json!([{"required": ["slack"]}, {"required": ["webhook"]}]);
        assert_eq!(spec_schema::<Notification>()["oneOf"], receivers);
        let rule = &spec_schema::<PlanPolicy>()["properties"]["rules"]["items"];
        assert_eq!(rule["required"], json!(["name"]));
    }
}
