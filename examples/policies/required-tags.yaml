# Denies an AWS resource that can have tags and lacks Owner or Environment.
apiVersion: furrow.dev/v1alpha1
kind: PlanPolicy
metadata:
  name: required-tags
spec:
  rules:
    - name: owner-and-environment
      types: [aws_*]
      # `tags_all` adds the provider's default_tags to `tags`. For some resources it is unknown until
      # the apply when there are no tags at all, and such a plan is held for approval.
      when: >-
        has(change.after.tags_all)
        && !["Owner", "Environment"].all(key,
             (change.after.tags != null && key in change.after.tags)
             || (change.after.tags_all != null && key in change.after.tags_all))
      message: The tags Owner and Environment are required
