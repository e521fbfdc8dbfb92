# Denies any plan that destroys or replaces something that holds data, also when its Workspace is
# deleted. Dropping one from the state, which leaves it running, needs an approval.
apiVersion: furrow.dev/v1alpha1
kind: PlanPolicy
metadata:
  name: keep-data-stores
spec:
  rules:
    - name: no-destroy
      types: &stores
        - aws_db_instance
        - aws_rds_cluster
        - aws_dynamodb_table
        - aws_s3_bucket
        - aws_ebs_volume
        - aws_efs_file_system
        - aws_elasticache_replication_group
      actions: [Delete, Replace]
      message: This would destroy data
    - name: forget
      types: *stores
      actions: [Forget]
      action: RequireApproval
      message: Nothing will manage this data store any more
