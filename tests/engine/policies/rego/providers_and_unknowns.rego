package main

official if {
	every rc in input.resource_changes {
		endswith(rc.provider_name, "/hashicorp/aws")
	}
}

deny contains "A provider is not allowed" if not official

deny contains "Terraform is too old" if semver.compare(input.terraform_version, "1.5.0") < 0

warn contains msg if {
	some rc in input.resource_changes
	rc.change.after_unknown.security_group_id == true
	msg := sprintf("%s is in a group that is not known yet", [rc.address])
}
