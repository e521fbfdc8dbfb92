package main

declared := input.configuration.root_module.resources

is_versioned(bucket) if {
	some other in declared
	other.type == "aws_s3_bucket_versioning"
	bucket.address in other.expressions.bucket.references
}

deny contains sprintf("%s has no versioning", [bucket.address]) if {
	some bucket in declared
	bucket.type == "aws_s3_bucket"
	not is_versioned(bucket)
}
