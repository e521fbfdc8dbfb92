# shellcheck shell=bash
# The AWS emulator on the cluster's node, and calls to it behind Furrow's back.

EMULATOR="http://[$NODE]:5000"
REGION=ap-northeast-2

# Starts the emulator with a bucket and a table for states, and puts its credentials in the Secret "aws".
start_emulator() {
  serve moto_server --host "$NODE" --port "${EMULATOR##*:}"
  EMULATOR_PID=$!
  create_backend
  quietly kubectl create secret generic aws --from-literal="AWS_ENDPOINT_URL=$EMULATOR" \
    --from-literal={AWS_REGION=$REGION,AWS_ACCESS_KEY_ID=test,AWS_SECRET_ACCESS_KEY=test}
}

pause_emulator() {
  kill -STOP "$EMULATOR_PID"
}

resume_emulator() {
  kill -CONT "$EMULATOR_PID"
}

# Takes a service, a path, and further arguments for curl. The emulator reads the service and the
# region from the signature, which it does not check.
aws() {
  curl --silent --show-error --fail-with-body --max-time 60 "$EMULATOR/$2" "${@:3}" --header \
    "Authorization: AWS4-HMAC-SHA256 Credential=test/20260101/$REGION/$1/aws4_request, Signature=0"
}

# Takes a service, an operation as PREFIX.NAME, and its parameters in JSON.
aws_json() {
  aws "$1" "" --header "X-Amz-Target: $2" --header "Content-Type: application/x-amz-json-1.0" --data "$3"
}

# Takes an action, and its parameters as a query string.
ec2() {
  aws ec2 "" --data "Version=2016-11-15&Action=$1&$2"
}

create_backend() {
  await "the emulator" aws s3 ""
  quietly aws s3 state --request PUT --header "Content-Type: text/xml" --data \
    "<CreateBucketConfiguration><LocationConstraint>$REGION</LocationConstraint></CreateBucketConfiguration>"
  quietly aws_json dynamodb DynamoDB_20120810.CreateTable '{
    "TableName": "locks",
    "BillingMode": "PAY_PER_REQUEST",
    "KeySchema": [{"AttributeName": "LockID", "KeyType": "HASH"}],
    "AttributeDefinitions": [{"AttributeName": "LockID", "AttributeType": "S"}]
  }'
}

# Prints the text of each element named $1 in the XML on standard input.
elements() {
  grep --only-matching --perl-regexp "<$1>\K[^<]*"
}

name_tag() {
  ec2 DescribeTags "Filter.1.Name=resource-id&Filter.1.Value.1=$1" | elements value
}

vpcs_with_cidr() {
  ec2 DescribeVpcs "Filter.1.Name=cidr&Filter.1.Value.1=$1" | elements vpcId
}

# Fails if there is none.
queues() {
  aws_json sqs AmazonSQS.ListQueues '{}' | jq --exit-status --raw-output '.QueueUrls[]'
}

# Prints the states that are locked. The table's other items are digests, which have no Info.
locked_states() {
  aws_json dynamodb DynamoDB_20120810.Scan '{"TableName": "locks"}' |
    jq --raw-output '.Items[] | select(.Info).LockID.S'
}

# Prints the id that the state of Workspace $1 has for the resource named $2, unless it is tainted.
id_in_state() {
  aws s3 "state/$1.tfstate" | jq --raw-output --arg name "$2" \
    '.resources[] | select(.name == $name).instances[] | .status // .attributes.id'
}
