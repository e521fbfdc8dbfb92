terraform {
  backend "s3" {
    bucket         = "state"
    key            = "live/prod/network.tfstate"
    dynamodb_table = "locks"
  }
}

module "network" {
  source = "../../../modules/network"
  name   = "prod"
  cidr   = "10.2.0.0/16"
}

output "vpc_id" { value = module.network.vpc_id }
