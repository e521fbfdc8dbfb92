# Both environments use this Module, so an edit here starts a plan in both at once.
apiVersion: furrow.dev/v1alpha1
kind: Module
metadata:
  name: network
  annotations:
    furrow.dev/allow-namespaces: infra-dev,infra-prod
spec:
  files:
    main.tf: |
      variable "environment" { type = string }
      variable "cidr" { type = string }
      variable "zones" { type = list(string) }

      resource "aws_vpc" "main" {
        cidr_block = var.cidr
        tags       = { Name = var.environment }
      }

      resource "aws_subnet" "private" {
        for_each          = { for index, zone in var.zones : zone => index }
        vpc_id            = aws_vpc.main.id
        availability_zone = each.key
        cidr_block        = cidrsubnet(var.cidr, 8, each.value)
      }

      output "vpc_id" { value = aws_vpc.main.id }
      output "subnet_ids" { value = [for subnet in aws_subnet.private : subnet.id] }
