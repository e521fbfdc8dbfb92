package main

resources contains resource if {
	walk(input.planned_values, [path, value])
	path[count(path) - 1] == "resources"
	some resource in value
}

deny contains msg if {
	some resource in resources
	resource.type == "aws_ebs_volume"
	not resource.values.encrypted
	msg := sprintf("%s is not encrypted", [resource.address])
}
