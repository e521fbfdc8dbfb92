apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: infra-modules
spec:
  sourceRef: {kind: GitRepository, name: infra}
  path: ./modules
  interval: 10m
  prune: true
  wait: true
  timeout: 1m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: infra-dev
spec:
  dependsOn: [{name: infra-modules}]
  sourceRef: {kind: GitRepository, name: infra}
  path: ./envs/dev
  interval: 10m
  prune: true
  wait: true
  timeout: 10m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: infra-prod
spec:
  dependsOn: [{name: infra-modules}]
  sourceRef: {kind: GitRepository, name: infra}
  path: ./envs/prod
  interval: 10m
  prune: true
  wait: true
  # Keep this short. While Flux waits for a held plan, it applies no newer commit, not even the approval.
  timeout: 1m
  retryInterval: 1m
