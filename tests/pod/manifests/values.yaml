image: {repository: localhost/furrow, tag: built, pullPolicy: Never}
providerMirror:
  volume:
    persistentVolumeClaim: {claimName: providers}
defaultPolicy:
  provisioners: [local-exec]
env:
  - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
  - {name: CHECKPOINT_DISABLE, value: "1"}
# This kubelet does not account for local storage, so its node has none to offer.
resources:
  requests: {ephemeral-storage: "0"}
