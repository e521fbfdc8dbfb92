# Prod holds every plan for approval, only reports drift, and keeps its network if this file is removed.
# The Secret `aws` is not in Git: create it in this namespace.
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  name: network
  # To approve a held plan, commit its id:
  # annotations:
  #   furrow.dev/approve: "PLAN_ID"
spec:
  source:
    moduleRef: {name: network, namespace: infra-modules}
  vars:
    environment: prod
    cidr: 10.22.0.0/16
    zones: [ap-northeast-2a, ap-northeast-2c]
  credentials:
    secretRef: {name: aws}
  backend:
    s3: {bucket: state, key: prod/network.tfstate, useLockfile: true}
  apply: Manual
