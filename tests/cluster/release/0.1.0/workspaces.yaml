# Written by `./dev record` from what the release stored. Never edit it.
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  annotations: {}
  creationTimestamp: 2026-12-29T14:18:35Z
  finalizers:
  - furrow.dev/finalizer
  generation: 1
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:plan":{"f:add":{},"f:change":{},"f:destroy":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:18:35Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:varsFrom":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:18:35Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:18:35Z"}]
  name: dependent
  namespace: team
  uid: 9095aa50-a1c7-47c0-bcf4-87134c60c1d3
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
  - lastTransitionTime: 2026-12-29T14:18:35Z
    message: The resources match the configuration
    observedGeneration: 1
    reason: InSync
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:18:35Z
    message: No drift
    observedGeneration: 1
    reason: NoDrift
    status: 'False'
    type: Drifted
  lastAppliedRevision: sha256:adc7097d11a6
  lastAttemptedRevision: sha256:adc7097d11a6
  lastCheckedAt: 2026-12-29T14:18:35Z
  observedGeneration: 1
  plan:
    add: 0
    change: 0
    destroy: 0
    summary: No changes
  runs:
  - configMaps:
    - dependent-run-1
    duration: 420ms
    number: 1
    outcome: Applied
    planId: p5ab563f379dbed6314b18439
    revision: sha256:adc7097d11a6
    startedAt: 2026-12-29T14:18:35Z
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
  creationTimestamp: 2026-12-29T14:18:40Z
  finalizers:
  - furrow.dev/finalizer
  generation: 1
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:plan":{"f:add":{},"f:change":{},"f:destroy":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:18:40Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:configMapRef":{".":{},"f:name":{}}},"f:suspend":{},"f:varsFrom":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:18:40Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:18:40Z"}]
  name: doomed
  namespace: team
  uid: 04c9d53e-52e4-4dc1-b24d-2f579eecba74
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
  - lastTransitionTime: 2026-12-29T14:18:40Z
    message: 'Applied: 2 to add, 0 to change, 0 to destroy'
    observedGeneration: 1
    reason: Applied
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:18:40Z
    message: No drift
    observedGeneration: 1
    reason: NoDrift
    status: 'False'
    type: Drifted
  lastAppliedRevision: sha256:ece7d09a63bc
  lastAttemptedRevision: sha256:ece7d09a63bc
  lastCheckedAt: 2026-12-29T14:18:40Z
  observedGeneration: 1
  plan:
    add: 0
    change: 0
    destroy: 0
    summary: No changes
  runs:
  - configMaps:
    - doomed-run-1
    duration: 434ms
    number: 1
    outcome: Applied
    planId: pe7fefdcfc22751a6754e87f8
    revision: sha256:ece7d09a63bc
    startedAt: 2026-12-29T14:18:40Z
    summary: 2 to add, 0 to change, 0 to destroy
  state:
    location: s3://state/doomed.tfstate
    resources: 2
    serial: 1
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  annotations:
    reconcile.fluxcd.io/requestedAt: d2dc2ea2-1f57-4c38-854c-a4fff0d31889
  creationTimestamp: 2026-12-29T14:18:37Z
  finalizers:
  - furrow.dev/finalizer
  generation: 1
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:drift":{"f:detectedAt":{},"f:resources":{}},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:lastHandledReconcileAt":{},"f:observedGeneration":{},"f:outputs":{},"f:plan":{"f:add":{},"f:change":{},"f:changes":{},"f:configMaps":{},"f:destroy":{},"f:id":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:18:38Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:vars":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:18:37Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:18:37Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:18:38Z"}]
  name: drifted
  namespace: team
  uid: 0ebf4d75-a00f-40e2-84e2-ac3afe7ff41f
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
  - lastTransitionTime: 2026-12-29T14:18:37Z
    message: 'Drift found. The repair: 1 to add, 0 to change, 0 to destroy. To apply it, annotate with furrow.dev/approve=p5edf7d27978534f352fade57'
    observedGeneration: 1
    reason: DriftDetected
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:18:38Z
    message: 'Changed outside: terraform_data.x["b"]'
    observedGeneration: 1
    reason: DriftDetected
    status: 'True'
    type: Drifted
  drift:
    detectedAt: 2026-12-29T14:18:38Z
    resources:
    - action: Create
      address: terraform_data.x["b"]
  lastAppliedRevision: sha256:a10066d7c17f
  lastAttemptedRevision: sha256:a10066d7c17f
  lastCheckedAt: 2026-12-29T14:18:38Z
  lastHandledReconcileAt: d2dc2ea2-1f57-4c38-854c-a4fff0d31889
  observedGeneration: 1
  outputs:
    ids:
      a: 7e2e417e-ed04-4a34-a59c-f9138a17dd18
      b: 912c2ab1-0050-4954-8be6-082abb87cc82
  plan:
    add: 1
    change: 0
    changes:
    - action: Create
      address: terraform_data.x["b"]
    configMaps:
    - drifted-run-2
    destroy: 0
    id: p5edf7d27978534f352fade57
    summary: 1 to add, 0 to change, 0 to destroy
  runs:
  - configMaps:
    - drifted-run-2
    duration: 119ms
    number: 2
    outcome: DriftDetected
    planId: p5edf7d27978534f352fade57
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:18:38Z
    summary: 1 to add, 0 to change, 0 to destroy
  - configMaps:
    - drifted-run-1
    duration: 521ms
    number: 1
    outcome: Applied
    planId: pb2a349148b43e90802692744
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:18:37Z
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
    reconcile.fluxcd.io/requestedAt: 200aa26a-4d9c-47e5-b7b2-4c8ac41a8678
  creationTimestamp: 2026-12-29T14:18:38Z
  finalizers:
  - furrow.dev/finalizer
  generation: 1
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:lastHandledReconcileAt":{},"f:observedGeneration":{},"f:plan":{"f:add":{},"f:change":{},"f:changes":{},"f:configMaps":{},"f:destroy":{},"f:id":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:18:38Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:18:38Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:reconcile.fluxcd.io/requestedAt":{}}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:18:38Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:18:38Z"}]
  name: failed
  namespace: team
  uid: 51815fed-1948-43eb-9a0d-81214988f15e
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
  - lastTransitionTime: 2026-12-29T14:18:38Z
    message: |-
      Plan: 1 to add, 0 to change, 1 to destroy. It is held because it destroys or replaces something. To apply it, annotate with furrow.dev/approve=p9a0850bcbed22ee59eda9f8c
      The last apply failed: main.tf:3:3: terraform_data.x: The provisioner "local-exec" failed: The command ended with exit status 7.
    observedGeneration: 1
    reason: AwaitingApproval
    status: 'False'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:18:38Z
    message: No drift
    observedGeneration: 1
    reason: NoDrift
    status: 'False'
    type: Drifted
  lastAttemptedRevision: sha256:8ff85cc83b52
  lastCheckedAt: 2026-12-29T14:18:38Z
  lastHandledReconcileAt: 200aa26a-4d9c-47e5-b7b2-4c8ac41a8678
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
    id: p9a0850bcbed22ee59eda9f8c
    summary: 1 to add, 0 to change, 1 to destroy
  runs:
  - configMaps:
    - failed-run-2
    duration: 73ms
    number: 2
    outcome: AwaitingApproval
    planId: p9a0850bcbed22ee59eda9f8c
    revision: sha256:8ff85cc83b52
    startedAt: 2026-12-29T14:18:38Z
    summary: 1 to add, 0 to change, 1 to destroy
  - configMaps:
    - failed-run-1
    duration: 243ms
    number: 1
    outcome: ApplyFailed
    planId: pe3549676590a15d156a5f3aa
    revision: sha256:8ff85cc83b52
    startedAt: 2026-12-29T14:18:38Z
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
    furrow.dev/approve: pfb7e5f8e3c5fa18ba8e14f98
  creationTimestamp: 2026-12-29T14:18:35Z
  finalizers:
  - furrow.dev/finalizer
  generation: 2
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:plan":{"f:add":{},"f:change":{},"f:changes":{},"f:configMaps":{},"f:destroy":{},"f:id":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:18:37Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:18:35Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:18:35Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{"f:furrow.dev/approve":{}}},"f:spec":{"f:vars":{}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:18:36Z"}]
  name: held
  namespace: team
  uid: 1f1f1a1f-7fe1-4a2f-88ed-e09d6038b2f6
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
        resource "terraform_data" "x" { input = upper(var.word) }
        resource "terraform_data" "keyed" { for_each = toset([var.word]) }
        output "word" { value = upper(var.word) }
  suspend: false
  vars:
    word: plain
  workspace: default
status:
  conditions:
  - lastTransitionTime: 2026-12-29T14:18:37Z
    message: 'Plan: 1 to add, 1 to change, 1 to destroy. Every plan is held, as apply is Manual. To apply it, annotate with furrow.dev/approve=p7df20338be39bd82eb4baee5'
    observedGeneration: 2
    reason: AwaitingApproval
    status: 'False'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:18:36Z
    message: No drift
    observedGeneration: 2
    reason: NoDrift
    status: 'False'
    type: Drifted
  lastAppliedRevision: sha256:ece7d09a63bc
  lastAttemptedRevision: sha256:ece7d09a63bc
  lastCheckedAt: 2026-12-29T14:18:37Z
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
    id: p7df20338be39bd82eb4baee5
    summary: 1 to add, 1 to change, 1 to destroy
  runs:
  - configMaps:
    - held-run-3
    duration: 133ms
    number: 3
    outcome: AwaitingApproval
    planId: p7df20338be39bd82eb4baee5
    revision: sha256:ece7d09a63bc
    startedAt: 2026-12-29T14:18:36Z
    summary: 1 to add, 1 to change, 1 to destroy
  - configMaps:
    - held-run-2
    duration: 322ms
    number: 2
    outcome: Applied
    planId: pfb7e5f8e3c5fa18ba8e14f98
    revision: sha256:ece7d09a63bc
    startedAt: 2026-12-29T14:18:36Z
    summary: 2 to add, 0 to change, 0 to destroy
  - configMaps:
    - held-run-1
    duration: 324ms
    number: 1
    outcome: AwaitingApproval
    planId: pfb7e5f8e3c5fa18ba8e14f98
    revision: sha256:ece7d09a63bc
    startedAt: 2026-12-29T14:18:35Z
    summary: 2 to add, 0 to change, 0 to destroy
  state:
    location: s3://state/held.tfstate
    resources: 2
    serial: 1
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  annotations: {}
  creationTimestamp: 2026-12-29T14:18:32Z
  finalizers:
  - furrow.dev/finalizer
  generation: 2
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:interrupted":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:outputs":{},"f:plan":{"f:add":{},"f:change":{},"f:changes":{},"f:configMaps":{},"f:destroy":{},"f:id":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:18:33Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:18:32Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:vars":{}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:18:32Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:18:32Z"}]
  name: interrupted
  namespace: team
  uid: 531636aa-7ad9-40f2-b27d-dcc6bf9bcad1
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
  - lastTransitionTime: 2026-12-29T14:18:33Z
    message: |-
      Plan: 1 to add, 0 to change, 0 to destroy. It is held because the outcome of earlier creates is not known. To apply it, annotate with furrow.dev/approve=p547a472c1341273fb8bd8c33
      Look for each object in status.interrupted (terraform_data.x["b"]). If it exists, import it with an import block or the CLI, or it will be created twice. If none is left, approve the plan to go on
    observedGeneration: 2
    reason: AwaitingApproval
    status: 'False'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:18:32Z
    message: No drift
    observedGeneration: 2
    reason: NoDrift
    status: 'False'
    type: Drifted
  interrupted:
  - address: terraform_data.x["b"]
  lastAppliedRevision: sha256:a10066d7c17f
  lastAttemptedRevision: sha256:a10066d7c17f
  lastCheckedAt: 2026-12-29T14:18:33Z
  observedGeneration: 2
  outputs:
    ids:
      a: 69b3db3a-1a4f-4f73-8acf-c901c4ba66f0
  plan:
    add: 1
    change: 0
    changes:
    - action: Create
      address: terraform_data.x["b"]
    configMaps:
    - interrupted-run-3
    destroy: 0
    id: p547a472c1341273fb8bd8c33
    summary: 1 to add, 0 to change, 0 to destroy
  runs:
  - configMaps:
    - interrupted-run-3
    duration: 287ms
    number: 3
    outcome: AwaitingApproval
    planId: p547a472c1341273fb8bd8c33
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:18:33Z
    summary: 1 to add, 0 to change, 0 to destroy
  - configMaps:
    - interrupted-run-2
    duration: unknown
    number: 2
    outcome: Interrupted
    planId: p5b1a4fda0d0ad1a2ac6d3461
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:18:32Z
    summary: 1 to add, 0 to change, 0 to destroy
  - configMaps:
    - interrupted-run-1
    duration: 362ms
    number: 1
    outcome: Applied
    planId: p17cf4d5aad538851432a1aed
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:18:32Z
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
  creationTimestamp: 2026-12-29T14:18:41Z
  finalizers:
  - furrow.dev/finalizer
  generation: 2
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:outputs":{},"f:plan":{"f:add":{},"f:change":{},"f:destroy":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:18:42Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:18:41Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:vars":{}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:18:41Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:18:41Z"}]
  name: killed
  namespace: team
  uid: 4f37fb64-2925-4716-a22f-5dd120fd4753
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
  - lastTransitionTime: 2026-12-29T14:18:41Z
    message: 1 to add, 0 to change, 0 to destroy
    observedGeneration: 2
    reason: Applying
    status: Unknown
    type: Ready
  - lastTransitionTime: 2026-12-29T14:18:41Z
    message: No drift
    observedGeneration: 1
    reason: NoDrift
    status: 'False'
    type: Drifted
  - lastTransitionTime: 2026-12-29T14:18:41Z
    message: 1 to add, 0 to change, 0 to destroy
    observedGeneration: 2
    reason: Applying
    status: 'True'
    type: Reconciling
  lastAppliedRevision: sha256:a10066d7c17f
  lastAttemptedRevision: sha256:a10066d7c17f
  lastCheckedAt: 2026-12-29T14:18:41Z
  observedGeneration: 2
  outputs:
    ids:
      a: 81d9890b-a88d-4e51-9906-21b81247a6ed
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
    planId: pcd689cf1a999b3e885029b84
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:18:41Z
    summary: 1 to add, 0 to change, 0 to destroy
  - configMaps:
    - killed-run-1
    duration: 414ms
    number: 1
    outcome: Applied
    planId: p1949b8e51e8e7301142634e9
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:18:41Z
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
  creationTimestamp: 2026-12-29T14:18:42Z
  finalizers:
  - furrow.dev/finalizer
  generation: 2
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:outputs":{},"f:plan":{"f:add":{},"f:change":{},"f:destroy":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:18:42Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:18:42Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:vars":{}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:18:42Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:18:42Z"}]
  name: locked
  namespace: team
  uid: 42265c1b-c068-4d36-859a-8c859d6d0380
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
  - lastTransitionTime: 2026-12-29T14:18:42Z
    message: Planning
    observedGeneration: 2
    reason: Progressing
    status: Unknown
    type: Ready
  - lastTransitionTime: 2026-12-29T14:18:42Z
    message: No drift
    observedGeneration: 1
    reason: NoDrift
    status: 'False'
    type: Drifted
  - lastTransitionTime: 2026-12-29T14:18:42Z
    message: Planning
    observedGeneration: 2
    reason: Progressing
    status: 'True'
    type: Reconciling
  lastAppliedRevision: sha256:a10066d7c17f
  lastAttemptedRevision: sha256:a10066d7c17f
  lastCheckedAt: 2026-12-29T14:18:42Z
  observedGeneration: 2
  outputs:
    ids:
      a: 7a1d39b3-6e89-42e2-a328-e70b151ef1a1
  plan:
    add: 0
    change: 0
    destroy: 0
    summary: No changes
  runs:
  - configMaps:
    - locked-run-1
    duration: 519ms
    number: 1
    outcome: Applied
    planId: p28988ed9bf25648a201a7848
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:18:42Z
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
  creationTimestamp: 2026-12-29T14:18:39Z
  finalizers:
  - furrow.dev/finalizer
  generation: 2
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:outputs":{},"f:plan":{"f:add":{},"f:change":{},"f:destroy":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:18:39Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:18:39Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:backend":{".":{},"f:migrateFrom":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:18:39Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:18:39Z"}]
  name: migrated
  namespace: team
  uid: 2472fbbb-bfec-4596-b5f2-c87796aa51fb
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
  - lastTransitionTime: 2026-12-29T14:18:39Z
    message: The resources match the configuration
    observedGeneration: 2
    reason: InSync
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:18:39Z
    message: No drift
    observedGeneration: 2
    reason: NoDrift
    status: 'False'
    type: Drifted
  lastAppliedRevision: sha256:a10066d7c17f
  lastAttemptedRevision: sha256:a10066d7c17f
  lastCheckedAt: 2026-12-29T14:18:39Z
  observedGeneration: 2
  outputs:
    ids:
      a: d68cccc6-8894-456d-b002-826226474374
  plan:
    add: 0
    change: 0
    destroy: 0
    summary: No changes
  runs:
  - configMaps:
    - migrated-run-1
    duration: 233ms
    number: 1
    outcome: Applied
    planId: p853be5c6ae130f1d3071018d
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:18:39Z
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
  creationTimestamp: 2026-12-29T14:18:43Z
  finalizers:
  - furrow.dev/finalizer
  generation: 2
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:interrupted":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:outputs":{},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:18:49Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:18:43Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:vars":{}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:18:43Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:18:43Z"}]
  name: parked
  namespace: team
  uid: 7769efaf-b698-4f6d-80e5-645f0f962962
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
  - lastTransitionTime: 2026-12-29T14:18:49Z
    message: 'The AWS credentials have expired. Furrow tries again, and takes new ones as soon as their source has them. not allowed to write s3://state/parked.tfstate: the fault proxy says no (ExpiredToken). No change starts until the state is stored. Meanwhile it is in the Secret furrow-system/furrow-parked-7769efaf-b698-4f6d-80e5-645f0f962962'
    observedGeneration: 2
    reason: StateNotSaved
    status: 'False'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:18:43Z
    message: No drift
    observedGeneration: 1
    reason: NoDrift
    status: 'False'
    type: Drifted
  - lastTransitionTime: 2026-12-29T14:18:43Z
    message: 'The AWS credentials have expired. Furrow tries again, and takes new ones as soon as their source has them. not allowed to write s3://state/parked.tfstate: the fault proxy says no (ExpiredToken). No change starts until the state is stored. Meanwhile it is in the Secret furrow-system/furrow-parked-7769efaf-b698-4f6d-80e5-645f0f962962'
    observedGeneration: 2
    reason: StateNotSaved
    status: 'True'
    type: Reconciling
  interrupted:
  - address: terraform_data.x["b"]
  lastAppliedRevision: sha256:a10066d7c17f
  lastAttemptedRevision: sha256:a10066d7c17f
  lastCheckedAt: 2026-12-29T14:18:43Z
  observedGeneration: 2
  outputs:
    ids:
      a: a7ae28ea-2272-4356-9abe-c9bcd67a7f6f
  runs:
  - configMaps:
    - parked-run-2
    duration: 6s
    number: 2
    outcome: StateNotSaved
    planId: p5b3a61f147d1c5f8bfe91f43
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:18:43Z
    summary: 1 to add, 0 to change, 0 to destroy
  - configMaps:
    - parked-run-1
    duration: 421ms
    number: 1
    outcome: Applied
    planId: pd28bd7496e71da76af553590
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:18:43Z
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
  creationTimestamp: 2026-12-29T14:18:33Z
  finalizers:
  - furrow.dev/finalizer
  generation: 2
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:handledRequests":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:outputs":{},"f:plan":{"f:add":{},"f:change":{},"f:destroy":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:18:34Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:outputs":{".":{},"f:configMapName":{},"f:secretName":{}},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:18:33Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:18:33Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:requests":{".":{},"k:{\"id\":\"r1\"}":{".":{},"f:id":{},"f:replace":{}}}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:18:34Z"}]
  name: settled
  namespace: team
  uid: 285cbf7d-5ac4-406c-8e56-9a4b3ff86956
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
  - lastTransitionTime: 2026-12-29T14:18:34Z
    message: 'Applied: 1 to add, 0 to change, 1 to destroy'
    observedGeneration: 2
    reason: Applied
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:18:34Z
    message: No drift
    observedGeneration: 2
    reason: NoDrift
    status: 'False'
    type: Drifted
  handledRequests:
  - r1
  lastAppliedRevision: sha256:a10066d7c17f
  lastAttemptedRevision: sha256:a10066d7c17f
  lastCheckedAt: 2026-12-29T14:18:34Z
  observedGeneration: 2
  outputs:
    ids:
      a: 6b4d9d18-39ae-42d5-8417-1133e5dc76d4
  plan:
    add: 0
    change: 0
    destroy: 0
    summary: No changes
  runs:
  - configMaps:
    - settled-run-2
    duration: 207ms
    number: 2
    outcome: Applied
    planId: p83cd22a4d4073e6027716ece
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:18:34Z
    summary: 1 to add, 0 to change, 1 to destroy
  - configMaps:
    - settled-run-1
    duration: 307ms
    number: 1
    outcome: Applied
    planId: p0f8ec66e51b566271a2e29c1
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:18:33Z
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
  creationTimestamp: 2026-12-29T14:18:40Z
  finalizers:
  - furrow.dev/finalizer
  generation: 1
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:outputs":{},"f:plan":{"f:add":{},"f:change":{},"f:destroy":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:18:41Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:backend":{".":{},"f:s3":{".":{},"f:bucket":{},"f:dynamodbTable":{},"f:key":{},"f:region":{}}},"f:credentials":{".":{},"f:secretRef":{".":{},"f:name":{}}},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:suspend":{},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:18:40Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:18:40Z"}]
  name: untidy
  namespace: team
  uid: 22a97873-6fc0-40b7-b9a0-6407e403e316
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
  - lastTransitionTime: 2026-12-29T14:18:41Z
    message: 'Applied: 1 to add, 0 to change, 0 to destroy'
    observedGeneration: 1
    reason: Applied
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:18:41Z
    message: No drift
    observedGeneration: 1
    reason: NoDrift
    status: 'False'
    type: Drifted
  lastAppliedRevision: sha256:a10066d7c17f
  lastAttemptedRevision: sha256:a10066d7c17f
  lastCheckedAt: 2026-12-29T14:18:41Z
  observedGeneration: 1
  outputs:
    ids:
      a: 5a6fea2a-75d5-474d-9a8c-adb1d661ccd5
  plan:
    add: 0
    change: 0
    destroy: 0
    summary: No changes
  runs:
  - configMaps:
    - untidy-run-1
    duration: 499ms
    number: 1
    outcome: Applied
    planId: p24d55cfd6465cd213444c356
    revision: sha256:a10066d7c17f
    startedAt: 2026-12-29T14:18:40Z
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
  creationTimestamp: 2026-12-29T14:18:34Z
  finalizers:
  - furrow.dev/finalizer
  generation: 2
  managedFields: [{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:status":{"f:conditions":{},"f:lastAppliedRevision":{},"f:lastAttemptedRevision":{},"f:lastCheckedAt":{},"f:observedGeneration":{},"f:outputs":{},"f:plan":{"f:add":{},"f:change":{},"f:destroy":{},"f:summary":{}},"f:runs":{},"f:state":{"f:location":{},"f:resources":{},"f:serial":{}}}},"manager":"furrow","operation":"Apply","subresource":"status","time":"2026-12-29T14:18:35Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:annotations":{".":{},"f:kubectl.kubernetes.io/last-applied-configuration":{}}},"f:spec":{".":{},"f:apply":{},"f:deletionPolicy":{},"f:drift":{},"f:interval":{},"f:outputs":{".":{},"f:secretName":{}},"f:source":{".":{},"f:inline":{".":{},"f:main.tf":{}}},"f:workspace":{}}},"manager":"kubectl-client-side-apply","operation":"Update","time":"2026-12-29T14:18:34Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"furrow.dev/finalizer\"":{}}}},"manager":"unknown","operation":"Update","time":"2026-12-29T14:18:34Z"},{"apiVersion":"furrow.dev/v1alpha1","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:suspend":{}}},"manager":"kubectl-patch","operation":"Update","time":"2026-12-29T14:18:35Z"}]
  name: upstream
  namespace: team
  uid: 77fb2053-0541-445a-ab27-f1d3094feac0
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
  - lastTransitionTime: 2026-12-29T14:18:34Z
    message: No run starts while spec.suspend is true
    observedGeneration: 2
    reason: Suspended
    status: 'True'
    type: Ready
  - lastTransitionTime: 2026-12-29T14:18:34Z
    message: No drift
    observedGeneration: 1
    reason: NoDrift
    status: 'False'
    type: Drifted
  lastAppliedRevision: sha256:e1ca4dd45319
  lastAttemptedRevision: sha256:e1ca4dd45319
  lastCheckedAt: 2026-12-29T14:18:34Z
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
    duration: 414ms
    number: 1
    outcome: Applied
    planId: p78c3e88c42a23adf1db272b1
    revision: sha256:e1ca4dd45319
    startedAt: 2026-12-29T14:18:34Z
    summary: 1 to add, 0 to change, 0 to destroy
  state:
    location: secret://furrow-system/tfstate-default-team-upstream-x4d3d6b21235e3579
    resources: 1
    serial: 1
