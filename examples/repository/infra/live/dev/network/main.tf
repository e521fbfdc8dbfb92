terraform {
  backend "s3" {
    bucket         = "state"
    key            = "live/dev/network.tfstate"
    dynamodb_table = "locks"
  }
}

module "network" {
  source = "../../../modules/network"
  name   = "dev"
  cidr   = "10.1.0.0/16"
}

output "vpc_id" { value = module.network.vpc_id }
