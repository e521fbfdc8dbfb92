package main

import rego.v1

allowed(size) if startswith(size, "t3.")

allowed(size) if glob.match("m?i.*large", [], size)

violation contains {"msg": msg, "address": rc.address} if {
	some rc in input.resource_changes
	rc.type == "aws_instance"
	not allowed(rc.change.after.instance_type)
	msg := sprintf("The type %q is not allowed", [rc.change.after.instance_type])
}
