variable "password" {
  default   = "correct-horse-battery"
  sensitive = true
}

resource "aws_dynamodb_table" "orders" {
  name         = "NAME-orders"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "key"
  tags         = { Owner = "ann", Environment = "prod" }
  attribute {
    name = "key"
    type = "S"
  }
}

resource "aws_vpc" "main" {
  cidr_block = "10.7.0.0/16"
  tags       = { Owner = "김민준" }
}

resource "aws_security_group" "bare" {
  vpc_id = aws_vpc.main.id
  tags   = { Owner = "ann", Environment = "prod" }
}

resource "aws_security_group" "inline" {
  vpc_id = aws_vpc.main.id
  tags   = { Owner = "ann", Environment = "prod" }
  ingress {
    protocol    = "tcp"
    from_port   = 22
    to_port     = 22
    cidr_blocks = ["0.0.0.0/0"]
  }
}

resource "aws_security_group_rule" "peers" {
  security_group_id = aws_security_group.bare.id
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 80
  to_port           = 80
  self              = true
}

resource "aws_security_group_rule" "open" {
  security_group_id = aws_security_group.bare.id
  type              = "ingress"
  protocol          = "tcp"
  from_port         = 3389
  to_port           = 3389
  cidr_blocks       = ["10.7.1.0/24", "0.0.0.0/0"]
}

resource "aws_vpc_security_group_ingress_rule" "port" {
  for_each          = { https = 443, postgres = 5432 }
  security_group_id = aws_security_group.bare.id
  ip_protocol       = "tcp"
  from_port         = each.value
  to_port           = each.value
  cidr_ipv4         = "0.0.0.0/0"
  tags              = { Owner = "ann", Environment = "prod" }
}

resource "aws_instance" "web" {
  count         = 2
  ami           = "ami-12345678"
  instance_type = ["t3.micro", "p4d.24xlarge"][count.index]
  tags          = { Owner = "ann", Environment = "prod" }
}

resource "aws_db_instance" "main" {
  engine              = "postgres"
  instance_class      = "db.t3.micro"
  allocated_storage   = 500
  username            = "app"
  password            = var.password
  publicly_accessible = true
  tags                = { Owner = "ann", Environment = "prod" }
}

resource "aws_iam_policy" "admin" {
  name = "NAME-admin"
  tags = { Owner = "ann", Environment = "prod" }
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "*", Resource = "*" }]
  })
}

resource "aws_s3_bucket" "logs" {
  bucket = "logs.NAME"
  tags   = { Owner = "ann", Environment = "prod" }
}

module "disk" {
  source = "./disk"
}
