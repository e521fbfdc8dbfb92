# Dev applies every change without approval, and removing this file destroys its network.
# The Secret `aws` is not in Git: create it in this namespace.
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  name: network
spec:
  source:
    moduleRef: {name: network, namespace: infra-modules}
  vars:
    environment: dev
    cidr: 10.21.0.0/16
    zones: [ap-northeast-2a]
  credentials:
    secretRef: {name: aws}
  backend:
    s3: {bucket: state, key: dev/network.tfstate, useLockfile: true}
  apply: Auto
  drift: Correct
  deletionPolicy: Destroy
