package main

warn_names contains msg if {
	some rc in input.resource_changes
	rc.type == "aws_s3_bucket"
	not regex.match(`^[a-z0-9-]+$`, rc.change.after.bucket)
	msg := sprintf("%s has a dot in %s", [rc.address, upper(split(rc.change.after.bucket, ".")[0])])
}
