# Written by `./dev record` from what the release stored. Never edit it.
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  annotations: {}
  creationTimestamp: 2026-12-29T14:29:50Z
  finalizers:
  - furrow.dev/finalizer
  generation: 1
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:plan":{"f:add":{},"f:change":{},"f:destroy":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:29:51Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:varsFrom":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:29:50Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:29:50Z"}]
  name: dependent
  namespace: team
  uid: e2e9f0d1-196d-4592-b12a-7c0fd5806182
spec:
  apply: Safe
  backend:
    s3:
      bucket: state
      dynamodbTable: locks
      key: dependent.tfstate
      region: ap-northeast-2
  credentials:
    secretRef:
      name: aws
  deletionPolicy: Retain
  drift: Report
  interval: 10m
  source:
    inline:
      main.tf: |2

        variable "port" {}
        variable "password" {}
        resource "terraform_data" "x" { input = [var.port, var.password] }
  suspend: false
  varsFrom:
  - workspaceRef:
      name: upstream
  workspace: default
status:
  conditions:
  - lastTransitionTime: 2026-12-29T14:29:51Z
    message: The resources match the configuration
    observedGeneration: 1
    reason: InSync
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:29:51Z
    message: No drift
    observedGeneration: 1
    reason: NoDrift
    status: 'False'
    type: Drifted
  lastAppliedRevision: sha256:adc7097d11a6
  lastAttemptedRevision: sha256:adc7097d11a6
  lastCheckedAt: 2026-12-29T14:29:51Z
  observedGeneration: 1
  plan:
    add: 0
    change: 0
    destroy: 0
    summary: No changes
  runs:
  - configMaps:
    - dependent-run-1
    duration: 516ms
    number: 1
    outcome: Applied
    planId: p22bc757653ee8310cf11b154
    revision: sha256:adc7097d11a6
    startedAt: 2026-12-29T14:29:50Z
    summary: 1 to add, 0 to change, 0 to destroy
  state:
    location: s3://state/dependent.tfstate
    resources: 1
    serial: 1
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  annotations: {}
  creationTimestamp: 2026-12-29T14:29:58Z
  finalizers:
  - furrow.dev/finalizer
  generation: 1
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:plan":{"f:add":{},"f:change":{},"f:destroy":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:29:59Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:configMapRef":{".":{},"f:name":{}}},"f:suspend":{},"f:varsFrom":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:29:58Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:29:58Z"}]
  name: doomed
  namespace: team
  uid: 71353132-0342-4ffd-936b-c3ea190b0539
spec:
  apply: Safe
  backend:
    s3:
      bucket: state
      dynamodbTable: locks
      key: doomed.tfstate
      region: ap-northeast-2
  credentials:
    secretRef:
      name: aws
  deletionPolicy: Destroy
  drift: Report
  interval: 10m
  source:
    configMapRef:
      name: doomed
  suspend: false
  varsFrom:
  - secretRef:
      name: doomed
  workspace: default
status:
  conditions:
  - lastTransitionTime: 2026-12-29T14:29:59Z
    message: 'Applied: 2 to add, 0 to change, 0 to destroy'
    observedGeneration: 1
    reason: Applied
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:29:59Z
    message: No drift
    observedGeneration: 1
    reason: NoDrift
    status: 'False'
    type: Drifted
  lastAppliedRevision: sha256:36c0630f278f
  lastAttemptedRevision: sha256:36c0630f278f
  lastCheckedAt: 2026-12-29T14:29:59Z
  observedGeneration: 1
  plan:
    add: 0
    change: 0
    destroy: 0
    summary: No changes
  runs:
  - configMaps:
    - doomed-run-1
    duration: 651ms
    number: 1
    outcome: Applied
    planId: p929910b56ef37480e29e8041
    revision: sha256:36c0630f278f
    startedAt: 2026-12-29T14:29:58Z
    summary: 2 to add, 0 to change, 0 to destroy
  state:
    location: s3://state/doomed.tfstate
    resources: 2
    serial: 2
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  annotations:
    reconcile.fluxcd.io/requestedAt: b000a4f5-c199-424d-a739-2883a47931bc
  creationTimestamp: 2026-12-29T14:29:53Z
  finalizers:
  - furrow.dev/finalizer
  generation: 1
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:drift":{"f:detectedAt":{},"f:resources":{}},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:lastHandledReconcileAt":{},"f:observedGeneration":{},"f:outputs":{},"f:plan":{"f:add":{},"f:change":{},"f:changes":{},"f:configMaps":{},"f:destroy":{},"f:id":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:29:55Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:vars":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:29:53Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:29:53Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:29:55Z"}]
  name: drifted
  namespace: team
  uid: e73f96da-891f-4c3a-ab57-d75b360bf40b
spec:
  apply: Auto
  backend:
    s3:
      bucket: state
      dynamodbTable: locks
      key: drifted.tfstate
      region: ap-northeast-2
  credentials:
    secretRef:
      name: aws
  deletionPolicy: Retain
  drift: Report
  interval: 10m
  source:
    inline:
      main.tf: |2

        variable "names" { default = ["a"] }
        variable "text" { default = "one" }
        resource "terraform_data" "x" {
          for_each = toset(var.names)
          input    = var.text
        }
        output "ids" { value = { for name, it in terraform_data.x : name => it.id } }
  suspend: false
  vars:
    names:
    - a
    - b
  workspace: default
status:
  conditions:
  - lastTransitionTime: 2026-12-29T14:29:54Z
    message: 'Drift found. The repair: 1 to add, 0 to change, 0 to destroy. To apply it, annotate with furrow.dev/approve=p7c4f24f777944da94f7b0236'
    observedGeneration: 1
    reason: DriftDetected
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:29:55Z
    message: 'Changed outside: terraform_data.x["b"]'
    observedGeneration: 1
    reason: DriftDetected
    status: 'True'
    type: Drifted
  drift:
    detectedAt: 2026-12-29T14:29:55Z
    resources:
    - action: Create
      address: terraform_data.x["b"]
  lastAppliedRevision: sha256:a10066d7c17f
  lastAttemptedRevision: sha256:a10066d7c17f
  lastCheckedAt: 2026-12-29T14:29:55Z
  lastHandledReconcileAt: b000a4f5-c199-424d-a739-2883a47931bc
  observedGeneration: 1
  outputs:
    ids:
      a: 4f450e0b-eb17-42c4-80ce-fbaaf4e6b5d7
      b: 40f33229-6b6a-479f-bb6b-3c00cb241dcc
  plan:
    add: 1
    change: 0
    changes:
    - action: Create
      address: terraform_data.x["b"]
    configMaps:
    - drifted-run-2
    destroy: 0
    id: p7c4f24f777944da94f7b0236
    summary: 1 to add, 0 to change, 0 to destroy
  runs:
  - configMaps:
    - drifted-run-2
    duration: 165ms
    number: 2
    outcome: DriftDetected
    planId: p7c4f24f777944da94f7b0236
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:29:55Z
    summary: 1 to add, 0 to change, 0 to destroy
  - configMaps:
    - drifted-run-1
    duration: 693ms
    number: 1
    outcome: Applied
    planId: p9e45aaa0f11e9e2428e3a821
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:29:53Z
    summary: 2 to add, 0 to change, 0 to destroy
  state:
    location: s3://state/drifted.tfstate
    resources: 1
    serial: 3
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  annotations:
    reconcile.fluxcd.io/requestedAt: ebbfee0d-8fba-4100-b9b3-675e4815f709
  creationTimestamp: 2026-12-29T14:29:55Z
  finalizers:
  - furrow.dev/finalizer
  generation: 1
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:lastHandledReconcileAt":{},"f:observedGeneration":{},"f:plan":{"f:add":{},"f:change":{},"f:changes":{},"f:configMaps":{},"f:destroy":{},"f:id":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:29:56Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:29:55Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:29:55Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:29:56Z"}]
  name: failed
  namespace: team
  uid: 2ce00588-8869-4e9b-a1f3-596703055583
spec:
  apply: Safe
  deletionPolicy: Retain
  drift: Report
  interval: 10m
  source:
    inline:
      main.tf: |2

        resource "terraform_data" "x" {
          provisioner "local-exec" { command = "exit 7" }
        }
  suspend: false
  workspace: default
status:
  conditions:
  - lastTransitionTime: 2026-12-29T14:29:56Z
    message: |-
      Plan: 1 to add, 0 to change, 1 to destroy. It is held because it destroys or replaces something. To apply it, annotate with furrow.dev/approve=p8a53bceb733cbb70de1d6946
      The last apply failed: main.tf:3:3: terraform_data.x: The provisioner "local-exec" failed: The command ended with exit status 7.
    observedGeneration: 1
    reason: AwaitingApproval
    status: 'False'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:29:56Z
    message: No drift
    observedGeneration: 1
    reason: NoDrift
    status: 'False'
    type: Drifted
  lastAttemptedRevision: sha256:8ff85cc83b52
  lastCheckedAt: 2026-12-29T14:29:56Z
  lastHandledReconcileAt: ebbfee0d-8fba-4100-b9b3-675e4815f709
  observedGeneration: 1
  plan:
    add: 1
    change: 0
    changes:
    - action: Replace
      address: terraform_data.x
    configMaps:
    - failed-run-2
    destroy: 1
    id: p8a53bceb733cbb70de1d6946
    summary: 1 to add, 0 to change, 1 to destroy
  runs:
  - configMaps:
    - failed-run-2
    duration: 62ms
    number: 2
    outcome: AwaitingApproval
    planId: p8a53bceb733cbb70de1d6946
    revision: sha256:8ff85cc83b52
    startedAt: 2026-12-29T14:29:56Z
    summary: 1 to add, 0 to change, 1 to destroy
  - configMaps:
    - failed-run-1
    duration: 456ms
    number: 1
    outcome: ApplyFailed
    planId: pf27cca726fcbefcf5c284fdc
    revision: sha256:8ff85cc83b52
    startedAt: 2026-12-29T14:29:55Z
    summary: 1 to add, 0 to change, 0 to destroy
  state:
    location: secret://furrow-system/tfstate-default-team-failed-x7169fb82477a7018
    resources: 1
    serial: 1
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  annotations:
    furrow.dev/approve: p806c46b422c6dbb2e85774ae
  creationTimestamp: 2026-12-29T14:29:52Z
  finalizers:
  - furrow.dev/finalizer
  generation: 2
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:plan":{"f:add":{},"f:change":{},"f:changes":{},"f:configMaps":{},"f:destroy":{},"f:id":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:29:53Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:29:52Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:29:52Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:furrow.dev/approve":{}}},"f:spec":{"f:vars":{}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:29:53Z"}]
  name: held
  namespace: team
  uid: 5dd4bf99-9de6-4028-924d-a99707ba9e9e
spec:
  apply: Manual
  backend:
    s3:
      bucket: state
      dynamodbTable: locks
      key: held.tfstate
      region: ap-northeast-2
  credentials:
    secretRef:
      name: aws
  deletionPolicy: Retain
  drift: Report
  interval: 10m
  source:
    inline:
      main.tf: |2

        variable "word" {}
        resource "terraform_data" "x" { input = title(var.word) }
        resource "terraform_data" "keyed" { for_each = toset([var.word]) }
        output "word" { value = upper(var.word) }
  suspend: false
  vars:
    word: plain
  workspace: default
status:
  conditions:
  - lastTransitionTime: 2026-12-29T14:29:53Z
    message: 'Plan: 1 to add, 1 to change, 1 to destroy. Every plan is held, as apply is Manual. To apply it, annotate with furrow.dev/approve=p06e3d433efe080edae487bd3'
    observedGeneration: 2
    reason: AwaitingApproval
    status: 'False'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:29:52Z
    message: No drift
    observedGeneration: 2
    reason: NoDrift
    status: 'False'
    type: Drifted
  lastAppliedRevision: sha256:36c0630f278f
  lastAttemptedRevision: sha256:36c0630f278f
  lastCheckedAt: 2026-12-29T14:29:53Z
  observedGeneration: 2
  plan:
    add: 1
    change: 1
    changes:
    - action: Delete
      address: terraform_data.keyed["(sensitive)"]
    - action: Create
      address: terraform_data.keyed["plain"]
    - action: Update
      address: terraform_data.x
      attributes:
      - input
      - output
    configMaps:
    - held-run-3
    destroy: 1
    id: p06e3d433efe080edae487bd3
    summary: 1 to add, 1 to change, 1 to destroy
  runs:
  - configMaps:
    - held-run-3
    duration: 188ms
    number: 3
    outcome: AwaitingApproval
    planId: p06e3d433efe080edae487bd3
    revision: sha256:36c0630f278f
    startedAt: 2026-12-29T14:29:53Z
    summary: 1 to add, 1 to change, 1 to destroy
  - configMaps:
    - held-run-2
    duration: 500ms
    number: 2
    outcome: Applied
    planId: p806c46b422c6dbb2e85774ae
    revision: sha256:36c0630f278f
    startedAt: 2026-12-29T14:29:52Z
    summary: 2 to add, 0 to change, 0 to destroy
  - configMaps:
    - held-run-1
    duration: 431ms
    number: 1
    outcome: AwaitingApproval
    planId: p806c46b422c6dbb2e85774ae
    revision: sha256:36c0630f278f
    startedAt: 2026-12-29T14:29:52Z
    summary: 2 to add, 0 to change, 0 to destroy
  state:
    location: s3://state/held.tfstate
    resources: 2
    serial: 2
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  annotations: {}
  creationTimestamp: 2026-12-29T14:29:46Z
  finalizers:
  - furrow.dev/finalizer
  generation: 2
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:interrupted":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:outputs":{},"f:plan":{"f:add":{},"f:change":{},"f:changes":{},"f:configMaps":{},"f:destroy":{},"f:id":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:29:48Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:29:46Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:29:46Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:vars":{}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:29:47Z"}]
  name: interrupted
  namespace: team
  uid: 71cd0c31-adcc-4d6a-8b86-72f2d6eaab43
spec:
  apply: Safe
  backend:
    s3:
      bucket: state
      dynamodbTable: locks
      key: interrupted.tfstate
      region: ap-northeast-2
  credentials:
    secretRef:
      name: aws
  deletionPolicy: Retain
  drift: Report
  interval: 10m
  source:
    inline:
      main.tf: |2

        variable "names" { default = ["a"] }
        variable "text" { default = "one" }
        resource "terraform_data" "x" {
          for_each = toset(var.names)
          input    = var.text
        }
        output "ids" { value = { for name, it in terraform_data.x : name => it.id } }
  suspend: false
  vars:
    names:
    - a
    - b
  workspace: default
status:
  conditions:
  - lastTransitionTime: 2026-12-29T14:29:48Z
    message: |-
      Plan: 1 to add, 0 to change, 0 to destroy. It is held because the outcome of earlier creates is not known. To apply it, annotate with furrow.dev/approve=pb835310ede5c58d62bb53042
      Look for each object in status.interrupted (terraform_data.x["b"]). If it exists, import it with an import block or the CLI, or it will be created twice. If none is left, approve the plan to go on
    observedGeneration: 2
    reason: AwaitingApproval
    status: 'False'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:29:47Z
    message: No drift
    observedGeneration: 2
    reason: NoDrift
    status: 'False'
    type: Drifted
  interrupted:
  - address: terraform_data.x["b"]
  lastAppliedRevision: sha256:a10066d7c17f
  lastAttemptedRevision: sha256:a10066d7c17f
  lastCheckedAt: 2026-12-29T14:29:48Z
  observedGeneration: 2
  outputs:
    ids:
      a: 716d9e38-264e-4fb4-a4c1-00589eb18233
  plan:
    add: 1
    change: 0
    changes:
    - action: Create
      address: terraform_data.x["b"]
    configMaps:
    - interrupted-run-3
    destroy: 0
    id: pb835310ede5c58d62bb53042
    summary: 1 to add, 0 to change, 0 to destroy
  runs:
  - configMaps:
    - interrupted-run-3
    duration: 410ms
    number: 3
    outcome: AwaitingApproval
    planId: pb835310ede5c58d62bb53042
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:29:48Z
    summary: 1 to add, 0 to change, 0 to destroy
  - configMaps:
    - interrupted-run-2
    duration: unknown
    number: 2
    outcome: Interrupted
    planId: p85c80d0fa6cd1647ef407ece
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:29:47Z
    summary: 1 to add, 0 to change, 0 to destroy
  - configMaps:
    - interrupted-run-1
    duration: 606ms
    number: 1
    outcome: Applied
    planId: p6da33cf8d641b9d3ec91f291
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:29:46Z
    summary: 1 to add, 0 to change, 0 to destroy
  state:
    location: s3://state/interrupted.tfstate
    resources: 1
    serial: 2
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  annotations: {}
  creationTimestamp: 2026-12-29T14:30:00Z
  finalizers:
  - furrow.dev/finalizer
  generation: 2
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:outputs":{},"f:plan":{"f:add":{},"f:change":{},"f:destroy":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:30:01Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:30:00Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:vars":{}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:30:00Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:30:00Z"}]
  name: killed
  namespace: team
  uid: 86acd8b3-8bdd-4002-a86d-48c37c3b4562
spec:
  apply: Safe
  backend:
    s3:
      bucket: state
      dynamodbTable: locks
      key: killed.tfstate
      region: ap-northeast-2
  credentials:
    secretRef:
      name: aws
  deletionPolicy: Retain
  drift: Report
  interval: 10m
  source:
    inline:
      main.tf: |2

        variable "names" { default = ["a"] }
        variable "text" { default = "one" }
        resource "terraform_data" "x" {
          for_each = toset(var.names)
          input    = var.text
        }
        output "ids" { value = { for name, it in terraform_data.x : name => it.id } }
  suspend: false
  vars:
    names:
    - a
    - b
  workspace: default
status:
  conditions:
  - lastTransitionTime: 2026-12-29T14:30:00Z
    message: 1 to add, 0 to change, 0 to destroy
    observedGeneration: 2
    reason: Applying
    status: Unknown
    type: Ready
  - lastTransitionTime: 2026-12-29T14:30:00Z
    message: No drift
    observedGeneration: 1
    reason: NoDrift
    status: 'False'
    type: Drifted
  - lastTransitionTime: 2026-12-29T14:30:00Z
    message: 1 to add, 0 to change, 0 to destroy
    observedGeneration: 2
    reason: Applying
    status: 'True'
    type: Reconciling
  lastAppliedRevision: sha256:a10066d7c17f
  lastAttemptedRevision: sha256:a10066d7c17f
  lastCheckedAt: 2026-12-29T14:30:00Z
  observedGeneration: 2
  outputs:
    ids:
      a: cb29585b-1495-4b0f-97c4-6a224c81b455
  plan:
    add: 0
    change: 0
    destroy: 0
    summary: No changes
  runs:
  - configMaps:
    - killed-run-2
    number: 2
    outcome: Applying
    planId: pda8ee76964eaefa240c9033f
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:30:00Z
    summary: 1 to add, 0 to change, 0 to destroy
  - configMaps:
    - killed-run-1
    duration: 533ms
    number: 1
    outcome: Applied
    planId: p6132685f5ba6018cf4c81044
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:30:00Z
    summary: 1 to add, 0 to change, 0 to destroy
  state:
    location: s3://state/killed.tfstate
    resources: 1
    serial: 1
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  annotations: {}
  creationTimestamp: 2026-12-29T14:30:01Z
  finalizers:
  - furrow.dev/finalizer
  generation: 2
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:outputs":{},"f:plan":{"f:add":{},"f:change":{},"f:destroy":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:30:02Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:30:01Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:30:01Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:vars":{}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:30:02Z"}]
  name: locked
  namespace: team
  uid: e4e05cfe-83be-424c-a197-6da9ab5f974d
spec:
  apply: Safe
  backend:
    s3:
      bucket: state
      dynamodbTable: locks
      key: locked.tfstate
      region: ap-northeast-2
  credentials:
    secretRef:
      name: aws
  deletionPolicy: Retain
  drift: Report
  interval: 10m
  source:
    inline:
      main.tf: |2

        variable "names" { default = ["a"] }
        variable "text" { default = "one" }
        resource "terraform_data" "x" {
          for_each = toset(var.names)
          input    = var.text
        }
        output "ids" { value = { for name, it in terraform_data.x : name => it.id } }
  suspend: false
  vars:
    names:
    - a
    - b
  workspace: default
status:
  conditions:
  - lastTransitionTime: 2026-12-29T14:30:02Z
    message: Planning
    observedGeneration: 2
    reason: Progressing
    status: Unknown
    type: Ready
  - lastTransitionTime: 2026-12-29T14:30:01Z
    message: No drift
    observedGeneration: 1
    reason: NoDrift
    status: 'False'
    type: Drifted
  - lastTransitionTime: 2026-12-29T14:30:02Z
    message: Planning
    observedGeneration: 2
    reason: Progressing
    status: 'True'
    type: Reconciling
  lastAppliedRevision: sha256:a10066d7c17f
  lastAttemptedRevision: sha256:a10066d7c17f
  lastCheckedAt: 2026-12-29T14:30:01Z
  observedGeneration: 2
  outputs:
    ids:
      a: 111c5a20-6987-4b62-b8c5-7602d0e178e0
  plan:
    add: 0
    change: 0
    destroy: 0
    summary: No changes
  runs:
  - configMaps:
    - locked-run-1
    duration: 517ms
    number: 1
    outcome: Applied
    planId: p8acf9466488f61f63f05668b
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:30:01Z
    summary: 1 to add, 0 to change, 0 to destroy
  state:
    location: s3://state/locked.tfstate
    resources: 1
    serial: 1
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  annotations: {}
  creationTimestamp: 2026-12-29T14:29:56Z
  finalizers:
  - furrow.dev/finalizer
  generation: 2
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:outputs":{},"f:plan":{"f:add":{},"f:change":{},"f:destroy":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:29:57Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:29:56Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:29:56Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:backend":{".":{},"f:migrateFrom":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:29:57Z"}]
  name: migrated
  namespace: team
  uid: 1ae7dd71-8863-42ba-918e-5b4638d920c9
spec:
  apply: Safe
  backend:
    migrateFrom: secret://furrow-system/tfstate-default-team-migrated-xabc4aa052183cb54
    s3:
      bucket: state
      dynamodbTable: locks
      key: migrated.tfstate
      region: ap-northeast-2
  credentials:
    secretRef:
      name: aws
  deletionPolicy: Retain
  drift: Report
  interval: 10m
  source:
    inline:
      main.tf: |2

        variable "names" { default = ["a"] }
        variable "text" { default = "one" }
        resource "terraform_data" "x" {
          for_each = toset(var.names)
          input    = var.text
        }
        output "ids" { value = { for name, it in terraform_data.x : name => it.id } }
  suspend: false
  workspace: default
status:
  conditions:
  - lastTransitionTime: 2026-12-29T14:29:57Z
    message: The resources match the configuration
    observedGeneration: 2
    reason: InSync
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:29:57Z
    message: No drift
    observedGeneration: 2
    reason: NoDrift
    status: 'False'
    type: Drifted
  lastAppliedRevision: sha256:a10066d7c17f
  lastAttemptedRevision: sha256:a10066d7c17f
  lastCheckedAt: 2026-12-29T14:29:57Z
  observedGeneration: 2
  outputs:
    ids:
      a: 6b4d0be2-5b20-48e4-be06-74aa6bff9451
  plan:
    add: 0
    change: 0
    destroy: 0
    summary: No changes
  runs:
  - configMaps:
    - migrated-run-1
    duration: 407ms
    number: 1
    outcome: Applied
    planId: p1e13ab68e4571481b3a22644
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:29:56Z
    summary: 1 to add, 0 to change, 0 to destroy
  state:
    location: s3://state/migrated.tfstate
    resources: 1
    serial: 1
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  annotations: {}
  creationTimestamp: 2026-12-29T14:30:02Z
  finalizers:
  - furrow.dev/finalizer
  generation: 2
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:interrupted":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:outputs":{},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:30:10Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:30:02Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:30:02Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:vars":{}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:30:03Z"}]
  name: parked
  namespace: team
  uid: f5b266d1-5408-4dfe-8995-3a9aa1bbdf26
spec:
  apply: Safe
  backend:
    s3:
      bucket: state
      dynamodbTable: locks
      key: parked.tfstate
      region: ap-northeast-2
  credentials:
    secretRef:
      name: aws
  deletionPolicy: Retain
  drift: Report
  interval: 10m
  source:
    inline:
      main.tf: |2

        variable "names" { default = ["a"] }
        variable "text" { default = "one" }
        resource "terraform_data" "x" {
          for_each = toset(var.names)
          input    = var.text
        }
        output "ids" { value = { for name, it in terraform_data.x : name => it.id } }
  suspend: false
  vars:
    names:
    - a
    - b
  workspace: default
status:
  conditions:
  - lastTransitionTime: 2026-12-29T14:30:10Z
    message: 'The AWS credentials have expired. Furrow tries again, and takes new ones as soon as their source has them. not allowed to write s3://state/parked.tfstate: the fault proxy says no (ExpiredToken). No change starts until the state is stored. Meanwhile it is in the Secret furrow-system/furrow-parked-f5b266d1-5408-4dfe-8995-3a9aa1bbdf26'
    observedGeneration: 2
    reason: StateNotSaved
    status: 'False'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:30:02Z
    message: No drift
    observedGeneration: 1
    reason: NoDrift
    status: 'False'
    type: Drifted
  - lastTransitionTime: 2026-12-29T14:30:03Z
    message: 'The AWS credentials have expired. Furrow tries again, and takes new ones as soon as their source has them. not allowed to write s3://state/parked.tfstate: the fault proxy says no (ExpiredToken). No change starts until the state is stored. Meanwhile it is in the Secret furrow-system/furrow-parked-f5b266d1-5408-4dfe-8995-3a9aa1bbdf26'
    observedGeneration: 2
    reason: StateNotSaved
    status: 'True'
    type: Reconciling
  interrupted:
  - address: terraform_data.x["b"]
  lastAppliedRevision: sha256:a10066d7c17f
  lastAttemptedRevision: sha256:a10066d7c17f
  lastCheckedAt: 2026-12-29T14:30:02Z
  observedGeneration: 2
  outputs:
    ids:
      a: 608a4262-4b31-4230-9f3d-4c90e4ecbb98
  runs:
  - configMaps:
    - parked-run-2
    duration: 6s
    number: 2
    outcome: StateNotSaved
    planId: p19bdedf8f64ba955f2f034a7
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:30:03Z
    summary: 1 to add, 0 to change, 0 to destroy
  - configMaps:
    - parked-run-1
    duration: 521ms
    number: 1
    outcome: Applied
    planId: p30de56f22f9fa33c65ca147f
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:30:02Z
    summary: 1 to add, 0 to change, 0 to destroy
  state:
    location: s3://state/parked.tfstate
    resources: 1
    serial: 1
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  annotations: {}
  creationTimestamp: 2026-12-29T14:29:48Z
  finalizers:
  - furrow.dev/finalizer
  generation: 2
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:handledRequests":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:outputs":{},"f:plan":{"f:add":{},"f:change":{},"f:destroy":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:29:49Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:outputs":{".":{},"f:configMapName":{},"f:secretName":{}},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:29:48Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:29:48Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:requests":{".":{},"k:{\"id\":\"r1\"}":{".":{},"f:id":{},"f:replace":{}}}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:29:49Z"}]
  name: settled
  namespace: team
  uid: af13e6f1-4b18-40d5-9432-21bd12623357
spec:
  apply: Auto
  deletionPolicy: Retain
  drift: Report
  interval: 10m
  outputs:
    configMapName: settled
    secretName: settled
  requests:
  - id: r1
    replace:
    - terraform_data.x["a"]
  source:
    inline:
      main.tf: |2

        variable "names" { default = ["a"] }
        variable "text" { default = "one" }
        resource "terraform_data" "x" {
          for_each = toset(var.names)
          input    = var.text
        }
        output "ids" { value = { for name, it in terraform_data.x : name => it.id } }
  suspend: false
  workspace: default
status:
  conditions:
  - lastTransitionTime: 2026-12-29T14:29:49Z
    message: 'Applied: 1 to add, 0 to change, 1 to destroy'
    observedGeneration: 2
    reason: Applied
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:29:49Z
    message: No drift
    observedGeneration: 2
    reason: NoDrift
    status: 'False'
    type: Drifted
  handledRequests:
  - r1
  lastAppliedRevision: sha256:a10066d7c17f
  lastAttemptedRevision: sha256:a10066d7c17f
  lastCheckedAt: 2026-12-29T14:29:49Z
  observedGeneration: 2
  outputs:
    ids:
      a: f98ec3ab-51f7-411f-a43e-4a8fca87292b
  plan:
    add: 0
    change: 0
    destroy: 0
    summary: No changes
  runs:
  - configMaps:
    - settled-run-2
    duration: 346ms
    number: 2
    outcome: Applied
    planId: pb44479967e53eb9b411e0a11
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:29:49Z
    summary: 1 to add, 0 to change, 1 to destroy
  - configMaps:
    - settled-run-1
    duration: 404ms
    number: 1
    outcome: Applied
    planId: p6fc514b23bbd82abe2a2afc3
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:29:48Z
    summary: 1 to add, 0 to change, 0 to destroy
  state:
    location: secret://furrow-system/tfstate-default-team-settled-xf4ec7ffb8912d006
    resources: 1
    serial: 3
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  annotations: {}
  creationTimestamp: 2026-12-29T14:29:59Z
  finalizers:
  - furrow.dev/finalizer
  generation: 1
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:outputs":{},"f:plan":{"f:add":{},"f:change":{},"f:destroy":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:30:00Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:29:59Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:29:59Z"}]
  name: untidy
  namespace: team
  uid: 64980483-1b86-4d84-a35d-ea3074271b23
spec:
  apply: Safe
  backend:
    s3:
      bucket: state
      dynamodbTable: locks
      key: ./net/terraform.tfstate
      region: ap-northeast-2
  credentials:
    secretRef:
      name: aws
  deletionPolicy: Retain
  drift: Report
  interval: 10m
  source:
    inline:
      main.tf: |2

        variable "names" { default = ["a"] }
        variable "text" { default = "one" }
        resource "terraform_data" "x" {
          for_each = toset(var.names)
          input    = var.text
        }
        output "ids" { value = { for name, it in terraform_data.x : name => it.id } }
  suspend: false
  workspace: dev
status:
  conditions:
  - lastTransitionTime: 2026-12-29T14:30:00Z
    message: 'Applied: 1 to add, 0 to change, 0 to destroy'
    observedGeneration: 1
    reason: Applied
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:30:00Z
    message: No drift
    observedGeneration: 1
    reason: NoDrift
    status: 'False'
    type: Drifted
  lastAppliedRevision: sha256:a10066d7c17f
  lastAttemptedRevision: sha256:a10066d7c17f
  lastCheckedAt: 2026-12-29T14:30:00Z
  observedGeneration: 1
  outputs:
    ids:
      a: 1c3ec5e5-de22-49d9-a3e7-00e675fbaa02
  plan:
    add: 0
    change: 0
    destroy: 0
    summary: No changes
  runs:
  - configMaps:
    - untidy-run-1
    duration: 674ms
    number: 1
    outcome: Applied
    planId: p9840b75204a8e36a6dff0e16
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:29:59Z
    summary: 1 to add, 0 to change, 0 to destroy
  state:
    location: s3://state/env:/dev/./net/terraform.tfstate
    resources: 1
    serial: 1
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  annotations: {}
  creationTimestamp: 2026-12-29T14:29:49Z
  finalizers:
  - furrow.dev/finalizer
  generation: 2
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:outputs":{},"f:plan":{"f:add":{},"f:change":{},"f:destroy":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:29:51Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:outputs":{".":{},"f:secretName":{}},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:29:49Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:29:49Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:suspend":{}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:29:51Z"}]
  name: upstream
  namespace: team
  uid: abb0fbf9-c078-4c45-8bb4-15acff6239d7
spec:
  apply: Safe
  deletionPolicy: Retain
  drift: Report
  interval: 10m
  outputs:
    secretName: upstream
  source:
    inline:
      main.tf: |2

        resource "random_password" "admin" { length = 16 }
        output "port" { value = 5432 }
        output "password" {
          value     = random_password.admin.result
          sensitive = true
        }
  suspend: true
  workspace: default
status:
  conditions:
  - lastTransitionTime: 2026-12-29T14:29:50Z
    message: No run starts while spec.suspend is true
    observedGeneration: 2
    reason: Suspended
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:29:50Z
    message: No drift
    observedGeneration: 1
    reason: NoDrift
    status: 'False'
    type: Drifted
  lastAppliedRevision: sha256:e1ca4dd45319
  lastAttemptedRevision: sha256:e1ca4dd45319
  lastCheckedAt: 2026-12-29T14:29:50Z
  observedGeneration: 2
  outputs:
    port: 5432
  plan:
    add: 0
    change: 0
    destroy: 0
    summary: No changes
  runs:
  - configMaps:
    - upstream-run-1
    duration: 647ms
    number: 1
    outcome: Applied
    planId: p5e5d64563f9fbc01d8cea3d3
    revision: sha256:e1ca4dd45319
    startedAt: 2026-12-29T14:29:49Z
    summary: 1 to add, 0 to change, 0 to destroy
  state:
    location: secret://furrow-system/tfstate-default-team-upstream-x4d3d6b21235e3579
    resources: 1
    serial: 1
