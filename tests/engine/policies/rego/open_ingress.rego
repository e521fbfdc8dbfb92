package main

deny contains msg if {
	some rc in input.resource_changes
	rc.type == "aws_security_group_rule"
	some cidr in rc.change.after.cidr_blocks
	not net.cidr_contains("10.0.0.0/8", cidr)
	msg := sprintf("%s lets %s in on port %d", [rc.address, cidr, rc.change.after.from_port])
}

deny contains msg if {
	some rc in input.resource_changes
	some rule in rc.change.after.ingress
	"0.0.0.0/0" in rule.cidr_blocks
	msg := sprintf("%v is open to the world", [rc.address])
}
