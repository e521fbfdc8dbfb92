# One Module, used by two Workspaces. Both name the same S3 key, but their states are separate because
# each sets another Terraform `workspace`.
apiVersion: furrow.dev/v1alpha1
kind: Module
metadata:
  name: network
spec:
  files:
    main.tf: |
      variable "cidr" {
        description = "The addresses of the whole network"
        type        = string
      }

      variable "subnets" {
        type    = number
        default = 1
      }

      resource "aws_vpc" "main" {
        cidr_block = var.cidr
        tags       = { Name = terraform.workspace }
      }

      resource "aws_subnet" "private" {
        count      = var.subnets
        vpc_id     = aws_vpc.main.id
        cidr_block = cidrsubnet(var.cidr, 8, count.index)
      }

      output "subnet_ids" {
        value = aws_subnet.private[*].id
      }
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  name: network-staging
spec:
  source:
    moduleRef: {name: network}
  workspace: staging
  vars: {cidr: 10.1.0.0/16}
  credentials:
    secretRef: {name: aws}
  backend:
    s3: {bucket: state, key: network.tfstate, useLockfile: true}
  apply: Auto
  drift: Correct
  deletionPolicy: Destroy
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  name: network-production
spec:
  source:
    moduleRef: {name: network}
  workspace: production
  vars: {cidr: 10.2.0.0/16, subnets: 2}
  credentials:
    secretRef: {name: aws}
  backend:
    s3: {bucket: state, key: network.tfstate, useLockfile: true}
