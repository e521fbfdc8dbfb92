# Adopts IAM users that already exist. Create them first:
#
#   aws iam create-user --user-name ana
#   aws iam create-user --user-name bo
#
# `apply: Manual` holds the plan, so that you can check that it only imports. Then approve the plan:
#
#   kubectl annotate workspace adopt furrow.dev/approve=$(kubectl get workspace adopt -o jsonpath='{.status.plan.id}')
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  name: adopt
spec:
  apply: Manual
  credentials:
    secretRef: {name: aws}
  backend:
    s3: {bucket: state, key: adopt.tfstate, dynamodbTable: locks}
  vars:
    users: [ana, bo]
  source:
    inline:
      main.tf: |
        variable "users" {
          type = set(string)
        }

        import {
          for_each = var.users
          to       = aws_iam_user.staff[each.key]
          id       = each.key
        }

        resource "aws_iam_user" "staff" {
          for_each = var.users
          name     = each.key

          lifecycle {
            prevent_destroy = true
          }
        }
