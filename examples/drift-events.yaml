# Sends CloudTrail's events into a queue, for the chart's driftQueue.url. See docs/guides/drift-events.md.
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata: {name: drift-events}
spec:
  credentials:
    secretRef: {name: aws}
  # Only the emulator needs this proxy. Remove envFrom on AWS.
  envFrom:
    - secretRef: {name: proxy, optional: true}
  backend:
    s3: {bucket: state, key: drift-events.tfstate, dynamodbTable: locks}
  vars:
    # The queue is in the first region. List every region that has resources.
    regions: [ap-northeast-2]
    # Each shard needs a queue of its own. Add the names of the chart's shards.
    shards: [main]
  source:
    inline:
      main.tf: |
        variable "regions" { type = list(string) }
        variable "shards" { type = set(string) }

        provider "aws" { region = var.regions[0] }

        data "aws_caller_identity" "this" {}

        locals {
          account = data.aws_caller_identity.this.account_id
          # Global services, such as IAM, CloudFront and Route 53, report in these regions.
          elsewhere = setsubtract(concat(var.regions, ["us-east-1", "us-east-2", "us-west-2"]), [var.regions[0]])
          home_bus  = "arn:aws:events:${var.regions[0]}:${local.account}:event-bus/default"
          # A filter on readOnly would miss the events that lack that field, so Furrow does the filtering.
          # Only AWS itself can send an event whose source starts with "aws.".
          pattern = jsonencode({ source = [{ prefix = "aws." }], detail-type = ["AWS API Call via CloudTrail"] })
        }

      # EventBridge gets these events only while a trail is logging. Leave this file out if one is already.
      trail.tf: |
        resource "aws_cloudtrail" "all" {
          name                          = "furrow-drift"
          s3_bucket_name                = aws_s3_bucket_policy.trail.bucket
          is_multi_region_trail         = true
          include_global_service_events = true
        }

        resource "aws_s3_bucket" "trail" {
          bucket = "furrow-drift-trail-${local.account}"
        }

        resource "aws_s3_bucket_policy" "trail" {
          bucket = aws_s3_bucket.trail.bucket
          policy = jsonencode({
            Version = "2012-10-17"
            Statement = [for action, resource in {
              "s3:GetBucketAcl" = aws_s3_bucket.trail.arn
              "s3:PutObject"    = "${aws_s3_bucket.trail.arn}/AWSLogs/${local.account}/*"
              } : {
              Effect    = "Allow"
              Principal = { Service = "cloudtrail.amazonaws.com" }
              Action    = action
              Resource  = resource
              Condition = {
                StringEquals = { "aws:SourceArn" = "arn:aws:cloudtrail:${var.regions[0]}:${local.account}:trail/furrow-drift" }
              }
            }]
          })
        }

      queues.tf: |
        resource "aws_sqs_queue" "drift" {
          for_each = var.shards
          name     = "furrow-drift-${each.key}"
          # An older event is of no use, since the timers have found its drift by then.
          message_retention_seconds = 3600
        }

        # Whoever can send to a queue can name any author, so only the rule may.
        resource "aws_sqs_queue_policy" "drift" {
          for_each  = aws_sqs_queue.drift
          queue_url = each.value.url
          policy = jsonencode({
            Version = "2012-10-17"
            Statement = [{
              Effect    = "Allow"
              Principal = { Service = "events.amazonaws.com" }
              Action    = "sqs:SendMessage"
              Resource  = each.value.arn
              Condition = { ArnEquals = { "aws:SourceArn" = aws_cloudwatch_event_rule.home[each.key].arn } }
            }]
          })
        }

        resource "aws_cloudwatch_event_rule" "home" {
          for_each      = var.shards
          name          = "furrow-drift-${each.key}"
          event_pattern = local.pattern
        }

        resource "aws_cloudwatch_event_target" "queue" {
          for_each  = aws_sqs_queue.drift
          rule      = aws_cloudwatch_event_rule.home[each.key].name
          target_id = "queue"
          arn       = each.value.arn
        }

        output "queues" { value = { for shard, queue in aws_sqs_queue.drift : shard => queue.url } }

      # A rule sees only its own region, so the others pass their events on.
      regions.tf: |
        resource "aws_cloudwatch_event_rule" "elsewhere" {
          for_each      = local.elsewhere
          region        = each.key
          name          = "furrow-drift"
          event_pattern = local.pattern
        }

        resource "aws_cloudwatch_event_target" "home" {
          for_each  = aws_cloudwatch_event_rule.elsewhere
          region    = each.key
          rule      = each.value.name
          target_id = "home"
          arn       = local.home_bus
          role_arn  = aws_iam_role.forward.arn
        }

        resource "aws_iam_role" "forward" {
          name = "furrow-drift-forward"
          assume_role_policy = jsonencode({
            Version   = "2012-10-17"
            Statement = [{ Effect = "Allow", Principal = { Service = "events.amazonaws.com" }, Action = "sts:AssumeRole" }]
          })
        }

        resource "aws_iam_role_policy" "forward" {
          name = "put-events"
          role = aws_iam_role.forward.name
          policy = jsonencode({
            Version   = "2012-10-17"
            Statement = [{ Effect = "Allow", Action = "events:PutEvents", Resource = local.home_bus }]
          })
        }
