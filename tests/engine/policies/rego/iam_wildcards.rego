package main

as_list(value) := value if is_array(value)

else := [value]

deny contains msg if {
	some rc in input.resource_changes
	rc.type == "aws_iam_policy"
	some statement in as_list(json.unmarshal(rc.change.after.policy).Statement)
	statement.Effect == "Allow"
	some action in as_list(statement.Action)
	endswith(action, "*")
	msg := sprintf("%s allows %s", [rc.address, action])
}
