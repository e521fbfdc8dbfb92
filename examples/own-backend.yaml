# Runs a configuration that was written for the CLI, without changing it. With the CLI, people run
#
#   tofu -chdir=envs/prod init -backend-config=backend.hcl
#   tofu -chdir=envs/prod apply -var-file=prod.tfvars
#
# and they still can, because Furrow and the CLI use the same state and the same lock.
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  name: own-backend
spec:
  path: envs/prod
  varFiles: [prod.tfvars]
  backend:
    configFiles: [backend.hcl]
    # The AWS profile exists only on people's laptops. The operator uses the Secret `aws` instead.
    unset: [profile]
  credentials:
    secretRef: {name: aws}
  source:
    inline:
      envs/prod/main.tf: |
        terraform {
          backend "s3" {
            key     = "prod/logs.tfstate"
            profile = "prod"
            encrypt = true
          }
        }

        variable "days" {
          type = number
        }

        module "logs" {
          source = "../../modules/logs"
          days   = var.days
        }
      envs/prod/backend.hcl: |
        bucket         = "state"
        region         = "ap-northeast-2"
        dynamodb_table = "locks"
      envs/prod/prod.tfvars: |
        days = 90
      modules/logs/main.tf: |
        variable "days" {
          type = number
        }

        resource "aws_cloudwatch_log_group" "shop" {
          name              = "/shop/prod"
          retention_in_days = var.days
        }
