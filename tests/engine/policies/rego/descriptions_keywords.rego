package main

import future.keywords.in

warn[msg] {
	some rc in input.resource_changes
	rc.type in {"aws_security_group_rule", "aws_vpc_security_group_ingress_rule"}
	not contains(rc.change.after.description, "TICKET-")
	msg := sprintf("%s names no ticket", [rc.address])
}
