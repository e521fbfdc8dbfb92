# A network and a web server, with the state in S3 under a DynamoDB lock.
#
# The examples run as they are on the emulator that `./dev up` starts. On AWS, change the buckets,
# tables and AMI, and create the Secret `aws` as the README shows.
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  name: web
spec:
  credentials:
    secretRef: {name: aws}
  backend:
    s3: {bucket: state, key: web.tfstate, dynamodbTable: locks}
  vars:
    image: ami-03cf127a
  outputs:
    configMapName: web
  deletionPolicy: Destroy
  source:
    inline:
      network.tf: |
        resource "aws_vpc" "main" {
          cidr_block = "10.0.0.0/16"
        }

        resource "aws_subnet" "public" {
          vpc_id                  = aws_vpc.main.id
          cidr_block              = cidrsubnet(aws_vpc.main.cidr_block, 8, 1)
          map_public_ip_on_launch = true
        }

        resource "aws_internet_gateway" "main" {
          vpc_id = aws_vpc.main.id
        }

        resource "aws_route" "internet" {
          route_table_id         = aws_vpc.main.main_route_table_id
          destination_cidr_block = "0.0.0.0/0"
          gateway_id             = aws_internet_gateway.main.id
        }
      server.tf: |
        variable "image" {
          type = string
        }

        resource "aws_security_group" "web" {
          name   = "web"
          vpc_id = aws_vpc.main.id

          ingress {
            from_port   = 80
            to_port     = 80
            protocol    = "tcp"
            cidr_blocks = ["0.0.0.0/0"]
          }
        }

        resource "aws_instance" "web" {
          ami                    = var.image
          instance_type          = "t3.micro"
          subnet_id              = aws_subnet.public.id
          vpc_security_group_ids = [aws_security_group.web.id]
          user_data              = file("${path.module}/serve.sh")
          tags                   = { Name = "web" }
        }

        output "instance_id" {
          value = aws_instance.web.id
        }

        output "url" {
          value = "http://${aws_instance.web.public_ip}"
        }
      serve.sh: |
        #!/bin/sh
        mkdir -p /srv/www && cd /srv/www
        echo "Hello from Furrow" > index.html
        nohup python3 -m http.server 80 &
