package main

deny contains msg if {
	some rc in input.resource_changes
	rc.change.actions == ["update"]
	some key in object.keys(rc.change.before.tags)
	object.get(rc.change.after.tags, key, "") == ""
	msg := sprintf("%s loses the tag %s", [rc.address, key])
}
