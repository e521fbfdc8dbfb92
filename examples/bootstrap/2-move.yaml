# Step 2: once the Workspace is ready, move its state into the bucket that step 1 created.
# `migrateFrom` is the state's current location, as `kubectl get workspace bootstrap -o wide` shows it.
# If the backend changed without `migrateFrom`, the Workspace would stall with BackendChanged.
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  name: bootstrap
spec:
  source:
    moduleRef: {name: state-bucket}
  vars: {bucket: acme-state}
  credentials:
    secretRef: {name: aws}
  # Only the emulator needs this proxy. Remove envFrom on AWS.
  envFrom:
    - secretRef: {name: proxy, optional: true}
  backend:
    s3: {bucket: acme-state, key: bootstrap.tfstate, useLockfile: true, encrypt: true}
    migrateFrom: secret://furrow-system/tfstate-default-default-bootstrap-x1123747a00273e0a
