# Places where evaluators are known to differ: nulls, missing keys, and heads that are undefined.
package main

import data.main as own
import input as plan

changes := plan.resource_changes

is_new(rc) if "create" in rc.change.actions

default size(_) := 0

size(rc) := rc.change.after.size

warn_head contains rc.change.after.cidr_block if some rc in changes

warn_imported contains rc.address if {
	some rc in changes
	own.is_new(rc)
	size(rc) > 50
}

warn_every contains sprintf("%s has only private blocks", [rc.address]) if {
	some rc in changes
	every block in rc.change.after.cidr_blocks {
		startswith(block, "10.")
	}
}

warn_member contains sprintf("%s is closed", [rc.address]) if {
	some rc in changes
	rc.type == "aws_security_group_rule"
	not "0.0.0.0/0" in rc.change.after.cidr_blocks
}

warn_count contains sprintf("%s has no blocks", [rc.address]) if {
	some rc in changes
	count(rc.change.after.cidr_blocks) == 0
}

warn_order contains sprintf("%s has a low port", [rc.address]) if {
	some rc in changes
	rc.change.after.port < 1024
}

warn_get contains sprintf("%s has the owner %v", [rc.address, owner]) if {
	some rc in changes
	owner := object.get(rc.change.after, ["tags", "Owner"], "nobody")
}

warn_negated contains sprintf("%s is not checked", [rc.address]) if {
	some rc in changes
	not startswith(rc.change.after.description, "Managed")
}

is_small(rc) if not rc.change.after.size > 50

is_unnamed(rc) if not rc.change.after.name == "x"

warn_small contains sprintf("%s is small", [rc.address]) if {
	some rc in changes
	is_small(rc)
}

warn_unnamed contains sprintf("%s is not x", [rc.address]) if {
	some rc in changes
	is_unnamed(rc)
}

warn_not_member contains sprintf("%s is not open", [rc.address]) if {
	some rc in changes
	not "0.0.0.0/0" in rc.change.after.cidr_blocks
}

warn_not_count contains sprintf("%s has not two tags", [rc.address]) if {
	some rc in changes
	not count(rc.change.after.tags) == 2
}

warn_not_own contains sprintf("%s is not tagged", [rc.address]) if {
	some rc in changes
	not is_object(rc.change.after.tags)
	not own.is_new(rc.change.before)
}

warn_list contains concat(" ", [rc.name |
	some rc in changes
	rc.type == "aws_instance"
]) if count(changes) > 3

by_type[rc.type] contains rc.name if some rc in changes

warn_grouped contains sprintf("%s has %d names", [type, count(names)]) if some type, names in by_type
