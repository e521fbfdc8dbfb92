package main

stores = {"aws_dynamodb_table", "aws_ebs_volume"}

deny[msg] {
	rc := input.resource_changes[_]
	stores[rc.type]
	rc.change.actions[_] == "delete"
	msg := sprintf("%s would be destroyed: %v", [rc.address, rc.change.actions])
}
