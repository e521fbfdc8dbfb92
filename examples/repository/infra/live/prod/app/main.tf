terraform {
  backend "s3" {
    bucket         = "state"
    key            = "live/prod/app.tfstate"
    dynamodb_table = "locks"
  }
}

data "terraform_remote_state" "network" {
  backend = "s3"
  config  = { bucket = "state", key = "live/prod/network.tfstate" }
}

resource "aws_security_group" "app" {
  name   = "app"
  vpc_id = data.terraform_remote_state.network.outputs.vpc_id
}
