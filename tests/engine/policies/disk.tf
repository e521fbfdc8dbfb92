resource "aws_ebs_volume" "data" {
  availability_zone = "ap-northeast-2a"
  size              = 100
  encrypted         = false
  tags              = { Owner = "ann", Environment = "prod" }
}
