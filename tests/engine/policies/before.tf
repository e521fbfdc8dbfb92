resource "aws_dynamodb_table" "orders" {
  name         = "NAME-orders"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "id"
  attribute {
    name = "id"
    type = "S"
  }
}

resource "aws_ebs_volume" "old" {
  availability_zone = "ap-northeast-2a"
  size              = 8
  encrypted         = true
}

resource "aws_vpc" "main" {
  cidr_block = "10.7.0.0/16"
  tags       = { Owner = "ann", Environment = "prod" }
}
