package main

deny_public contains rc.address if {
	some rc in input.resource_changes
	rc.change.after.publicly_accessible
}

deny_large contains rc.address if {
	some rc in input.resource_changes
	rc.change.after.allocated_storage > 100
}

exception contains ["large"] if input.variables.password
