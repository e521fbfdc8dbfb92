# Three objects, one after another. The provider watches a new queue for some 25 seconds before it
# reports it, and the upgrade comes in that time.
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata: {name: upgrade}
spec:
  credentials:
    secretRef: {name: aws}
  backend:
    s3: {bucket: state, key: upgrade.tfstate, dynamodbTable: locks}
  source:
    inline:
      main.tf: |
        resource "aws_vpc" "before" {
          cidr_block = "10.1.0.0/16"
        }

        resource "aws_sqs_queue" "during" {
          depends_on = [aws_vpc.before]
        }

        resource "aws_vpc" "after" {
          cidr_block = "10.2.0.0/16"
          depends_on = [aws_sqs_queue.during]
        }
