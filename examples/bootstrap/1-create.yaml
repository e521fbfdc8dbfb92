# Step 1: create the bucket for states. This Workspace names no backend, so its own state goes to a
# Secret until step 2 moves it.
apiVersion: furrow.dev/v1alpha1
kind: Module
metadata:
  name: state-bucket
spec:
  files:
    main.tf: |
      variable "bucket" {
        type = string
      }

      resource "aws_s3_bucket" "state" {
        bucket = var.bucket

        lifecycle {
          prevent_destroy = true
        }
      }

      # Without versioning, a lost state cannot be restored.
      resource "aws_s3_bucket_versioning" "state" {
        bucket = aws_s3_bucket.state.id

        versioning_configuration {
          status = "Enabled"
        }
      }
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  name: bootstrap
spec:
  source:
    moduleRef: {name: state-bucket}
  vars: {bucket: acme-state}
  credentials:
    secretRef: {name: aws}
  # Only the emulator needs this proxy. Remove envFrom on AWS.
  envFrom:
    - secretRef: {name: proxy, optional: true}
