apiVersion: v1
kind: Namespace
metadata:
  name: furrow-system
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# A restricted pod may not mount a hostPath itself, so the provider mirror comes through a claim.
apiVersion: v1
kind: PersistentVolume
metadata: {name: providers}
spec:
  accessModes: [ReadOnlyMany]
  capacity: {storage: 1Gi}
  hostPath: {path: /run/providers}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: providers, namespace: furrow-system}
spec:
  accessModes: [ReadOnlyMany]
  resources:
    requests: {storage: 1Gi}
  volumeName: providers
