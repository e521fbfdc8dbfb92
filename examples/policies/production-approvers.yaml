# In the namespaces that are labelled as production, two people must approve every plan.
# Only administrators should be able to label namespaces.
apiVersion: furrow.dev/v1alpha1
kind: PlanPolicy
metadata:
  name: production-approvers
spec:
  namespaceSelector:
    matchLabels: {environment: production}
  approvals:
    minimum: 2
    for: AllPlans
    # Two reviewers of a merged pull request in this repository are enough as well.
    repositories: [github.com/acme/infra]
