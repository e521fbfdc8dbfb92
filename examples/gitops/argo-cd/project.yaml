apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: infra
spec:
  sourceRepos: [https://git.example.com/infra.git]
  destinations:
    - {server: https://kubernetes.default.svc, namespace: infra-*}
  # Do not add WorkspacePolicy here, or this repository could grant its own Workspaces anything.
  clusterResourceWhitelist:
    - {group: "", kind: Namespace}
