package main

required := {"Owner", "Environment"}

deny_tags contains msg if {
	some rc in input.resource_changes
	rc.change.after.tags
	missing := required - {key | some key, _ in rc.change.after.tags}
	count(missing) > 0
	msg := sprintf("%s lacks %s", [rc.address, concat(", ", sort(missing))])
}
