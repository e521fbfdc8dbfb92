//! Reads the spec of a PlanPolicy that no API server has checked.

use serde_json::{Value, json};

use crate::api::{PlanPolicySpec, stray_field};

/// A field that the spec does not have is an error, because a misspelt one would restrict nothing.
pub fn parse_spec(given: &Value) -> Result<PlanPolicySpec, String> {
    let spec: PlanPolicySpec =
        serde_json::from_value(given.clone()).map_err(|it| it.to_string())?;
    // `approvals: {}` asks for an approval, so a misspelt empty object counts too.
    match stray_field(given, &json!(spec), true) {
        Some(path) => Err(format!("there is no field {}", path.trim_start_matches('.'))),
        None => Ok(spec),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_field_is_named_with_its_place() {
        let parse = |text| parse_spec(&serde_yaml::from_str(text).unwrap()).map(drop);
        assert_eq!(parse("{rules: [], namespaceSelector: {}, approvals: {}}"), Ok(()));
        assert_eq!(parse("{approval: {}}"), Err("there is no field approval".into()));
        let nested = parse("windows: [{kind: Deny}, {kind: Allow, day: [Mon]}]");
        assert_eq!(nested, Err("there is no field windows[1].day".into()));
    }
}
