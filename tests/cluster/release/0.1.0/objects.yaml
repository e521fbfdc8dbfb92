# Written by `./dev record` from what the release stored. Never edit it.
---
apiVersion: furrow.dev/v1alpha1
kind: WorkspacePolicy
metadata:
  annotations: {}
  name: team
spec:
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: team
  provisioners:
  - local-exec
---
apiVersion: v1
kind: Secret
metadata:
  annotations: {}
  name: aws
  namespace: team
stringData:
  AWS_ACCESS_KEY_ID: test
  AWS_DEFAULT_REGION: ap-northeast-2
  AWS_EC2_METADATA_DISABLED: 'true'
  AWS_ENDPOINT_URL: http://127.0.0.1:9716
  AWS_REGION: ap-northeast-2
  AWS_SECRET_ACCESS_KEY: test
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    furrow.dev/workspace: settled
  name: settled
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: settled
    uid: af13e6f1-4b18-40d5-9432-21bd12623357
stringData:
  ids: '{"a":"f98ec3ab-51f7-411f-a43e-4a8fca87292b"}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  labels:
    furrow.dev/workspace: upstream
  name: upstream
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: upstream
    uid: abb0fbf9-c078-4c45-8bb4-15acff6239d7
stringData:
  password: Ly&cU]wL&TW&xi<K
  port: '5432'
type: Opaque
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:29:51Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x
    2026-12-29T14:29:51Z terraform_data.x: Creating...
    2026-12-29T14:29:51Z terraform_data.x: Creation complete after 0s [id=a9f514e2-2fa9-4c07-a24f-2b83e9a3fade]
    2026-12-29T14:29:51Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.x will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = [
              + 5432,
              + (sensitive value),
            ]
          + output = (known after apply)
        }

    Plan: 1 to add, 0 to change, 0 to destroy.
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: dependent
  name: dependent-run-1
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: dependent
    uid: e2e9f0d1-196d-4592-b12a-7c0fd5806182
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:29:58Z Applying 2 to add, 0 to change, 0 to destroy. Create terraform_data.keyed["(sensitive)"], Create terraform_data.x
    2026-12-29T14:29:58Z terraform_data.keyed["(sensitive)"]: Creating...
    2026-12-29T14:29:58Z terraform_data.keyed["(sensitive)"]: Creation complete after 0s [id=53e6ccc0-25f5-407d-92c4-00e34b2e8938]
    2026-12-29T14:29:59Z terraform_data.x: Creating...
    2026-12-29T14:29:59Z terraform_data.x: Creation complete after 0s [id=a77b8170-9e58-47f9-a758-1c0691d37704]
    2026-12-29T14:29:59Z Applied: Applied: 2 to add, 0 to change, 0 to destroy
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.keyed["(sensitive)"] will be created
      + resource "terraform_data" "keyed" {
          + id = (known after apply)
        }

      # terraform_data.x will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = (sensitive value)
          + output = (known after apply)
        }

    Plan: 2 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      + word = (sensitive value)
  secretPlaces: '{"terraform_data.x":[["input"]]}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: doomed
  name: doomed-run-1
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: doomed
    uid: 71353132-0342-4ffd-936b-c3ea190b0539
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:29:54Z Applying 2 to add, 0 to change, 0 to destroy. Create terraform_data.x["a"], Create terraform_data.x["b"]
    2026-12-29T14:29:54Z terraform_data.x["a"]: Creating...
    2026-12-29T14:29:54Z terraform_data.x["a"]: Creation complete after 0s [id=4f450e0b-eb17-42c4-80ce-fbaaf4e6b5d7]
    2026-12-29T14:29:54Z terraform_data.x["b"]: Creating...
    2026-12-29T14:29:54Z terraform_data.x["b"]: Creation complete after 0s [id=40f33229-6b6a-479f-bb6b-3c00cb241dcc]
    2026-12-29T14:29:54Z Applied: Applied: 2 to add, 0 to change, 0 to destroy
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.x["a"] will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = "one"
          + output = (known after apply)
        }

      # terraform_data.x["b"] will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = "one"
          + output = (known after apply)
        }

    Plan: 2 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      + ids = {
          + a = (known after apply)
          + b = (known after apply)
        }
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: drifted
  name: drifted-run-1
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: drifted
    uid: e73f96da-891f-4c3a-ab57-d75b360bf40b
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:29:55Z DriftDetected: Drift found. The repair: 1 to add, 0 to change, 0 to destroy. To apply it, annotate with furrow.dev/approve=p7c4f24f777944da94f7b0236
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.x["b"] will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = "one"
          + output = (known after apply)
        }

    Plan: 1 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      ~ ids = {
          ~ b = "40f33229-6b6a-479f-bb6b-3c00cb241dcc" -> (known after apply)
            # (1 unchanged attribute hidden)
        }
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: drifted
  name: drifted-run-2
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: drifted
    uid: e73f96da-891f-4c3a-ab57-d75b360bf40b
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:29:56Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x
    2026-12-29T14:29:56Z terraform_data.x: Creating...
    2026-12-29T14:29:56Z terraform_data.x (local-exec): Running: /bin/sh -c exit 7
    2026-12-29T14:29:56Z terraform_data.x: Creation failed after 0s
    2026-12-29T14:29:56Z ApplyFailed: main.tf:3:3: terraform_data.x: The provisioner "local-exec" failed: The command ended with exit status 7.
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.x will be created
      + resource "terraform_data" "x" {
          + id = (known after apply)
        }

    Plan: 1 to add, 0 to change, 0 to destroy.
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: failed
  name: failed-run-1
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: failed
    uid: 2ce00588-8869-4e9b-a1f3-596703055583
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:29:56Z AwaitingApproval: Plan: 1 to add, 0 to change, 1 to destroy. It is held because it destroys or replaces something. To apply it, annotate with furrow.dev/approve=p8a53bceb733cbb70de1d6946
    2026-12-29T14:29:56Z The last apply failed: main.tf:3:3: terraform_data.x: The provisioner "local-exec" failed: The command ended with exit status 7.
  plan: |
    The symbols in this plan:
    -/+ destroy, then create a replacement

    Furrow will perform the following actions:

      # terraform_data.x is tainted, so it must be replaced
    -/+ resource "terraform_data" "x" {
          ~ id = "608255a3-064b-422d-95e6-e2aec45aed69" -> (known after apply)
        }

    Plan: 1 to add, 0 to change, 1 to destroy.
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: failed
  name: failed-run-2
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: failed
    uid: 2ce00588-8869-4e9b-a1f3-596703055583
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:29:52Z AwaitingApproval: Plan: 2 to add, 0 to change, 0 to destroy. Every plan is held, as apply is Manual. To apply it, annotate with furrow.dev/approve=p806c46b422c6dbb2e85774ae
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.keyed["(sensitive)"] will be created
      + resource "terraform_data" "keyed" {
          + id = (known after apply)
        }

      # terraform_data.x will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = (sensitive value)
          + output = (known after apply)
        }

    Plan: 2 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      + word = (sensitive value)
  secretPlaces: '{"terraform_data.x":[["input"]]}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: held
  name: held-run-1
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: held
    uid: 5dd4bf99-9de6-4028-924d-a99707ba9e9e
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:29:52Z Applying 2 to add, 0 to change, 0 to destroy. Create terraform_data.keyed["(sensitive)"], Create terraform_data.x
    2026-12-29T14:29:53Z terraform_data.keyed["(sensitive)"]: Creating...
    2026-12-29T14:29:53Z terraform_data.keyed["(sensitive)"]: Creation complete after 0s [id=35c49140-ab19-4289-b8bc-c3c864cb83ef]
    2026-12-29T14:29:53Z terraform_data.x: Creating...
    2026-12-29T14:29:53Z terraform_data.x: Creation complete after 0s [id=6df080ea-32c2-472b-a4c7-f2d715ead84e]
    2026-12-29T14:29:53Z Applied: Applied: 2 to add, 0 to change, 0 to destroy
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.keyed["(sensitive)"] will be created
      + resource "terraform_data" "keyed" {
          + id = (known after apply)
        }

      # terraform_data.x will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = (sensitive value)
          + output = (known after apply)
        }

    Plan: 2 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      + word = (sensitive value)
  secretPlaces: '{"terraform_data.x":[["input"]]}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: held
  name: held-run-2
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: held
    uid: 5dd4bf99-9de6-4028-924d-a99707ba9e9e
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:29:53Z AwaitingApproval: Plan: 1 to add, 1 to change, 1 to destroy. Every plan is held, as apply is Manual. To apply it, annotate with furrow.dev/approve=p06e3d433efe080edae487bd3
  plan: |
    The symbols in this plan:
      + create
      ~ update in-place
      - destroy

    Furrow will perform the following actions:

      # terraform_data.keyed["(sensitive)"] will be destroyed
      # (because for_each no longer has ["(sensitive)"])
      - resource "terraform_data" "keyed" {
          - id = "35c49140-ab19-4289-b8bc-c3c864cb83ef" -> null
        }

      # terraform_data.keyed["plain"] will be created
      + resource "terraform_data" "keyed" {
          + id = (known after apply)
        }

      # terraform_data.x will be updated in-place
      ~ resource "terraform_data" "x" {
            id     = "6df080ea-32c2-472b-a4c7-f2d715ead84e"
          ~ input  = (sensitive value)
          ~ output = (sensitive value)
        }

    Plan: 1 to add, 1 to change, 1 to destroy.

    Changes to Outputs:
      ~ word = (sensitive value)
  secretPlaces: '{"terraform_data.x":[["input"]]}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: held
  name: held-run-3
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: held
    uid: 5dd4bf99-9de6-4028-924d-a99707ba9e9e
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:29:47Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x["a"]
    2026-12-29T14:29:47Z terraform_data.x["a"]: Creating...
    2026-12-29T14:29:47Z terraform_data.x["a"]: Creation complete after 0s [id=716d9e38-264e-4fb4-a4c1-00589eb18233]
    2026-12-29T14:29:47Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.x["a"] will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = "one"
          + output = (known after apply)
        }

    Plan: 1 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      + ids = {
          + a = (known after apply)
        }
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: interrupted
  name: interrupted-run-1
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: interrupted
    uid: 71cd0c31-adcc-4d6a-8b86-72f2d6eaab43
---
apiVersion: v1
data:
  log: ''
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.x["b"] will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = "one"
          + output = (known after apply)
        }

    Plan: 1 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      ~ ids = {
          + b = (known after apply)
            # (1 unchanged attribute hidden)
        }
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: interrupted
  name: interrupted-run-2
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: interrupted
    uid: 71cd0c31-adcc-4d6a-8b86-72f2d6eaab43
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:29:48Z Released the lock ef8cd9cf-c211-40c1-bed0-70c366df4a3d, which an earlier run left
    2026-12-29T14:29:48Z AwaitingApproval: Plan: 1 to add, 0 to change, 0 to destroy. It is held because the outcome of earlier creates is not known. To apply it, annotate with furrow.dev/approve=pb835310ede5c58d62bb53042
    2026-12-29T14:29:48Z Look for each object in status.interrupted (terraform_data.x["b"]). If it exists, import it with an import block or the CLI, or it will be created twice. If none is left, approve the plan to go on
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.x["b"] will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = "one"
          + output = (known after apply)
        }

    Plan: 1 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      ~ ids = {
          + b = (known after apply)
            # (1 unchanged attribute hidden)
        }
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: interrupted
  name: interrupted-run-3
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: interrupted
    uid: 71cd0c31-adcc-4d6a-8b86-72f2d6eaab43
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:30:00Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x["a"]
    2026-12-29T14:30:00Z terraform_data.x["a"]: Creating...
    2026-12-29T14:30:00Z terraform_data.x["a"]: Creation complete after 0s [id=cb29585b-1495-4b0f-97c4-6a224c81b455]
    2026-12-29T14:30:00Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.x["a"] will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = "one"
          + output = (known after apply)
        }

    Plan: 1 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      + ids = {
          + a = (known after apply)
        }
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: killed
  name: killed-run-1
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: killed
    uid: 86acd8b3-8bdd-4002-a86d-48c37c3b4562
---
apiVersion: v1
data:
  log: ''
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.x["b"] will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = "one"
          + output = (known after apply)
        }

    Plan: 1 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      ~ ids = {
          + b = (known after apply)
            # (1 unchanged attribute hidden)
        }
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: killed
  name: killed-run-2
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: killed
    uid: 86acd8b3-8bdd-4002-a86d-48c37c3b4562
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:30:01Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x["a"]
    2026-12-29T14:30:01Z terraform_data.x["a"]: Creating...
    2026-12-29T14:30:01Z terraform_data.x["a"]: Creation complete after 0s [id=111c5a20-6987-4b62-b8c5-7602d0e178e0]
    2026-12-29T14:30:01Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.x["a"] will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = "one"
          + output = (known after apply)
        }

    Plan: 1 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      + ids = {
          + a = (known after apply)
        }
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: locked
  name: locked-run-1
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: locked
    uid: e4e05cfe-83be-424c-a197-6da9ab5f974d
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:29:57Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x["a"]
    2026-12-29T14:29:57Z terraform_data.x["a"]: Creating...
    2026-12-29T14:29:57Z terraform_data.x["a"]: Creation complete after 0s [id=6b4d0be2-5b20-48e4-be06-74aa6bff9451]
    2026-12-29T14:29:57Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.x["a"] will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = "one"
          + output = (known after apply)
        }

    Plan: 1 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      + ids = {
          + a = (known after apply)
        }
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: migrated
  name: migrated-run-1
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: migrated
    uid: 1ae7dd71-8863-42ba-918e-5b4638d920c9
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:30:02Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x["a"]
    2026-12-29T14:30:02Z terraform_data.x["a"]: Creating...
    2026-12-29T14:30:02Z terraform_data.x["a"]: Creation complete after 0s [id=608a4262-4b31-4230-9f3d-4c90e4ecbb98]
    2026-12-29T14:30:02Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.x["a"] will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = "one"
          + output = (known after apply)
        }

    Plan: 1 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      + ids = {
          + a = (known after apply)
        }
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: parked
  name: parked-run-1
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: parked
    uid: f5b266d1-5408-4dfe-8995-3a9aa1bbdf26
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:30:03Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x["b"]
    2026-12-29T14:30:03Z terraform_data.x["b"]: Creating...
    2026-12-29T14:30:03Z terraform_data.x["b"]: Creation complete after 0s [id=c7dc7958-fc65-405e-bfdc-777890e968f3]
    2026-12-29T14:30:10Z StateNotSaved: The AWS credentials have expired. Furrow tries again, and takes new ones as soon as their source has them. not allowed to write s3://state/parked.tfstate: the fault proxy says no (ExpiredToken). No change starts until the state is stored. Meanwhile it is in the Secret furrow-system/furrow-parked-f5b266d1-5408-4dfe-8995-3a9aa1bbdf26
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.x["b"] will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = "one"
          + output = (known after apply)
        }

    Plan: 1 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      ~ ids = {
          + b = (known after apply)
            # (1 unchanged attribute hidden)
        }
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: parked
  name: parked-run-2
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: parked
    uid: f5b266d1-5408-4dfe-8995-3a9aa1bbdf26
---
apiVersion: v1
data:
  ids: '{"a":"f98ec3ab-51f7-411f-a43e-4a8fca87292b"}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: settled
  name: settled
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: settled
    uid: af13e6f1-4b18-40d5-9432-21bd12623357
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:29:49Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x["a"]
    2026-12-29T14:29:49Z terraform_data.x["a"]: Creating...
    2026-12-29T14:29:49Z terraform_data.x["a"]: Creation complete after 0s [id=b5080f58-7ba3-4c33-b9c8-0104f7c7229d]
    2026-12-29T14:29:49Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.x["a"] will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = "one"
          + output = (known after apply)
        }

    Plan: 1 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      + ids = {
          + a = (known after apply)
        }
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: settled
  name: settled-run-1
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: settled
    uid: af13e6f1-4b18-40d5-9432-21bd12623357
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:29:49Z Applying 1 to add, 0 to change, 1 to destroy. Replace terraform_data.x["a"]
    2026-12-29T14:29:49Z terraform_data.x["a"]: Destroying... [id=b5080f58-7ba3-4c33-b9c8-0104f7c7229d]
    2026-12-29T14:29:49Z terraform_data.x["a"]: Destruction complete after 0s
    2026-12-29T14:29:49Z terraform_data.x["a"]: Creating...
    2026-12-29T14:29:49Z terraform_data.x["a"]: Creation complete after 0s [id=f98ec3ab-51f7-411f-a43e-4a8fca87292b]
    2026-12-29T14:29:49Z Request r1: applied
    2026-12-29T14:29:49Z Applied: Applied: 1 to add, 0 to change, 1 to destroy
  plan: |
    The symbols in this plan:
    -/+ destroy, then create a replacement

    Furrow will perform the following actions:

      # terraform_data.x["a"] will be replaced, as requested
    -/+ resource "terraform_data" "x" {
          ~ id     = "b5080f58-7ba3-4c33-b9c8-0104f7c7229d" -> (known after apply)
          ~ output = "one" -> (known after apply)
            # (1 unchanged attribute hidden)
        }

    Plan: 1 to add, 0 to change, 1 to destroy.

    Changes to Outputs:
      ~ ids = {
          ~ a = "b5080f58-7ba3-4c33-b9c8-0104f7c7229d" -> (known after apply)
        }
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: settled
  name: settled-run-2
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: settled
    uid: af13e6f1-4b18-40d5-9432-21bd12623357
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:29:59Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x["a"]
    2026-12-29T14:29:59Z terraform_data.x["a"]: Creating...
    2026-12-29T14:29:59Z terraform_data.x["a"]: Creation complete after 0s [id=1c3ec5e5-de22-49d9-a3e7-00e675fbaa02]
    2026-12-29T14:30:00Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # terraform_data.x["a"] will be created
      + resource "terraform_data" "x" {
          + id     = (known after apply)
          + input  = "one"
          + output = (known after apply)
        }

    Plan: 1 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      + ids = {
          + a = (known after apply)
        }
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: untidy
  name: untidy-run-1
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: untidy
    uid: 64980483-1b86-4d84-a35d-ea3074271b23
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:29:50Z Applying 1 to add, 0 to change, 0 to destroy. Create random_password.admin
    2026-12-29T14:29:50Z random_password.admin: Creating...
    2026-12-29T14:29:50Z random_password.admin: Creation complete after 0s [id=none]
    2026-12-29T14:29:50Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
  plan: |
    The symbols in this plan:
      + create

    Furrow will perform the following actions:

      # random_password.admin will be created
      + resource "random_password" "admin" {
          + bcrypt_hash = (sensitive value)
          + id          = (known after apply)
          + length      = 16
          + lower       = true
          + min_lower   = 0
          + min_numeric = 0
          + min_special = 0
          + min_upper   = 0
          + number      = true
          + numeric     = true
          + result      = (sensitive value)
          + special     = true
          + upper       = true
        }

    Plan: 1 to add, 0 to change, 0 to destroy.

    Changes to Outputs:
      + password = (sensitive value)
      + port     = 5432
  secretPlaces: '{}'
  versions: '{"modules":{},"providers":{"registry.terraform.io/hashicorp/random":{"constraint":"","version":"3.9.0"}}}'
kind: ConfigMap
metadata:
  labels:
    furrow.dev/workspace: upstream
  name: upstream-run-1
  namespace: team
  ownerReferences:
  - apiVersion: furrow.dev/v1alpha1
    controller: true
    kind: Workspace
    name: upstream
    uid: abb0fbf9-c078-4c45-8bb4-15acff6239d7
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/41STY+iQBD9K5s+m13EMRtIPDRNC40MjoAtcCHS3QJKg1EYxYn/fQP7NXvbS6U+X9V7qQ9wEC0rBAf6B7g23YWJwVufBnsoK3EdHLkv66/tAegA1UnBZFXE8l4R5MyymXMipfH9sDn3SeS988g5JgEsuUV7JpcymzltpPoFt3BJkPMy9BKr6phNFWIqObcqJbO2DZfL3q35O5ObM7GVFZP0kc1oH6vbnNR+xWqnSKTWZ1Q7xZFfkBKWe5XOk92mJPY1H2qRSotYzfO3wFCymVdxVGR/cX2+CgwNSW3KbWPKESy5qvUJIrnoDTXe3adJADVi0xuzaL+yk4KV85HfOJcvFuD5fE5Akx0Fa0dZAsEuov3Sir38tr+NKbgLUogQDoJ0heOUmEAH3KIPDhcLMBnLJl7CrRumPrbI2gM6iCPYZlLruVVUceQpbkh+92Kkpq84hCYMYWqSABouHiFtZ5ps/kBiz3xbEy9Mt74LdLC3fYWZzbv7wL3Xv9zcI+xew2buPbD6a+J/lgcY+Tj8ROczl+fkH/q8aeTPJ7o1Fz7coNIbR9NRQDDq1rXnbtRtiMSdicu5BXrdVdXzB3+5GZ6GAgAA
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-inputs-71353132-0342-4ffd-936b-c3ea190b0539
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/z3MQQrCMBBG4bv86wRiSaPmKo6LTDORSKnSpAUJubso4vK9xdeQY4FvqK+nRHg0wh7mTQi+EQLBExzbaFgGPfJgtD2J1SzG6aMNwXFKZzseCF3RVyH4C+HBd5kqQf2VUte83Aj92qFQZCm55l3gU5iLfM60Sv1l728CbIqZmgAAAA==
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-1ae7dd71-8863-42ba-918e-5b4638d920c9
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/x3KMQqAMBAF0bv8Ol5gu6C1QhoRthFdJSBRklWRkLuLtvMm497jDMrQ55AZhMy4xu0UBjFq21o3VH3nGobhf/ohafRhZRQYJAnJq78EtIxbkq9MURSk8ZRSXs4MB3dkAAAA
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-5dd4bf99-9de6-4028-924d-a99707ba9e9e
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/z3MQQrCMBBG4bv86wRiayydqzgupslUIqVKEwsScndRxOV7i68ixQyqKK+HRhAqY5flqQyqDGEQ4xB6DV69jdp19jjG0Uqvg3VOT4OfJxHXMZrhr8KgM+M+3TQUhvkruWxpvTLapcEg65pTSbuCZlmyfk7YtPyytTfQzOVPmgAAAA==
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-64980483-1b86-4d84-a35d-ea3074271b23
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/x3KMQqAMAwF0Lv8WS+QWScHRQSXLMVGKRSVNipSenex6+MlPEewoAR9T7EgJMZt/CUMYnTtMNVzPzaMikspHDW4fWNkVIiyR6fuFtBqfJRfliAK0nBJzh+6J7+NYgAAAA==
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-71353132-0342-4ffd-936b-c3ea190b0539
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/z3MQQ7CIBRF0b28MSSlYKVsxe8A6K/BNNUU2sQQ9m40xuG9g1ORpgxXUV5PnuBQCYdfdia4SvAERzirYRpZW9kPhqWZg5HeRCW77mRHDsr2WhOaoK9CcBfCI9w5FoL4K7lsab0R2rVBIPOaU0kHw81+yfw5cePyy9bewgV8c5oAAAA=
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-71cd0c31-adcc-4d6a-8b86-72f2d6eaab43
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/z3MQQrCMBBG4bv86wRsSLSZqzguknQqkVKliQUJubso4vK9xdeQpwJqqK+HTCA0xh6WpzCoMQKDGCka70YX9WC90zYeZu1PyepjMMamcYjWOUZX/FUYdGbc401SZai/UuqW1yujXzoUiqwl17wLaA5Lkc9Jm9Rf9v4G9CeD7ZoAAAA=
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-86acd8b3-8bdd-4002-a86d-48c37c3b4562
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/3XNvQrCMBSG4Xv55gylVYfcgh0Vl9MhpkcJ1DTkp7WU3LsYOoji9vLBec4Kp0KYR99DroiL4x4SK2FSQ2KCJLQLUaqq+qDP3dxufbps8TQlGn0kCCpCuQrRG3snZAgEtsFEMzFk9Infg/YcIW9qCJwF3Ojjn//7XVN/ujY9rux/3CJ9w/kFr8bCHt4AAAA=
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-abb0fbf9-c078-4c45-8bb4-15acff6239d7
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/z3MQQ7CIBBG4bv8a1jQYkq5iuNioIPBNNUUbGIIdzca4/K9xdeQlwLfUF8PWeDRCAevTyH4RmCCJ6TZSRw56JNJk7bGJM12FG3ZpchuGuYhELqir0LwZ8I93CRWgvorpe55uxL6pUOhyFZyzYfAJ16LfE7cpf6y9zdWMrdKmgAAAA==
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-af13e6f1-4b18-40d5-9432-21bd12623357
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/z3MwQoCIRRG4Xf51woqjZqv0m2hzi2MYYrRBkJ89yii5TmLr6PMFaGjvR48I6AT9rg8mRA6IRICQWudp2iUtEfv5CFZI5PPk3RWmVmxdp4VYQj6KoRwItzTjXMjiL9S21bWK2GcBwQqr7W0sjPCJS6VPydv3H45xhtRzRaimgAAAA==
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-e4e05cfe-83be-424c-a197-6da9ab5f974d
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/02NWwqDMBQF93K+DUSNsWYrvf3IjTfFIrY0qVAkey990s8zHGY2TGOC25DvFxnhsBFWP9+E4DaCJziCiabTolkJ170yTTBqp4OoyN5HI5a7sSdUBH7fdWzbphmUZeuV6YeomC2rNmgduDH1GAKhVPSKEtyecOaThEyoftGUr9Ny/NN+QTkUVEiypClPq8BFPyd5knCV/JmlPADOYdzM2gAAAA==
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-e73f96da-891f-4c3a-ab57-d75b360bf40b
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/z3MzQoCIRSG4Xv51gqmMozeSqeFP2fCGKYYbSDEe48iWr7v4ukoucJ3tNeDMzw64Qjrkwm+EwLBEyY1B6snLW00J2m1UdItJkubnGLLKUY3E4agr0LwZ8I93jg1gvgrte1luxLGZUCg8lZLKwfDL2Gt/Dlp5/bLMd7UjNuomgAAAA==
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-f5b266d1-5408-4dfe-8995-3a9aa1bbdf26
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/81Sy46jMBC872fU2c6YAAn4VzII+dEw3gGDbBPNKOLfV8zmtbcc9+R2yd3lquoLzhSimzxkwZAoBNVNYWzvKLJdlu0EGCIFpwbIjGFwnlRPkMhJdFZrwatMG16I2nJdmo4rUlbsbVaWqgPDtKR5SRHyAmd/jrMaFtoKBYmDqFSxP+x5ofOMF/tc8LrLLS9MLaggo3VdgUFDwhytOdZlxTtzKHkhSuK6s4Yfj8eqFlQfqi7HypC+Z4I8YdK/ySSwv0QxBef766jrZW3WlSFQnJZgKEKeLhgnu6kblVc9WdzGPRlkVVJg8Grc8C8wzGE6O0sB8l6e3h8dOze96cUNyfm3O/iOBgzOx6T8jdt5S1/tJ31DYqOI5oNG9UhEMKiUgtNLoqujr1vo/LykJ/8xeXrIuzlyC+yFhym4vqcQ20DzoAxB+mUY1m1dfHTJnal9/u2pWdm/EvXLEl+K/r+Q2KwNg/kg89kGisuwbf5Pz68/fREo+XADAAA=
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-parked-f5b266d1-5408-4dfe-8995-3a9aa1bbdf26
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: 86695c94-3d72-4e0b-8740-660c8a0b4656
  labels:
    furrow.dev/claim: 1e97fd4450e8795c
    furrow.dev/record-of: 1ae7dd71-8863-42ba-918e-5b4638d920c9
  name: furrow-record-1ae7dd71-8863-42ba-918e-5b4638d920c9
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/migrated","key":"5800d7917602c8c73d7de2349566e9d4270f34bb2b4a613c60faaef6d6c8cda7","appliesStarted":1,"settledInputs":"0fca1cf697f34e1d240a33f1","settledRevision":"sha256:a10066d7c17f","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"migrated.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/migrated.tfstate","claim":"s3://state/migrated.tfstate http://127.0.0.1:9716","lineage":"8c96b651-1b18-45ae-9453-e47761a23ef9","occupied":true,"adopted":true},"waitsFor":null,"migrated":["secret://furrow-system/tfstate-default-team-migrated-xabc4aa052183cb54","s3://state/migrated.tfstate"],"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":"41a7db1dd828792d2d5bc966","keptInputs":null,"standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: 86695c94-3d72-4e0b-8740-660c8a0b4656
  labels:
    furrow.dev/claim: 048fe38d28aa0a9f
    furrow.dev/record-of: 2ce00588-8869-4e9b-a1f3-596703055583
  name: furrow-record-2ce00588-8869-4e9b-a1f3-596703055583
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/failed","key":"55204ba14607a6aae3992ff48efc5e51ae8055cebeb108d8e84a937171af5790","appliesStarted":1,"settledInputs":null,"settledRevision":null,"repair":null,"retry":{"attempt":"83a3478740257b18bed1db6f","failures":1,"notBefore":"2026-12-29T14:30:01.549625613Z"},"lastFailure":"main.tf:3:3: terraform_data.x: The provisioner \"local-exec\" failed: The command ended with exit status 7.","home":{"place":{"kind":"secret","workspace":"default"},"location":"secret://furrow-system/tfstate-default-team-failed-x7169fb82477a7018","claim":"secret://furrow-system/tfstate-default-team-failed-x7169fb82477a7018 ","lineage":"ad5541ce-8653-4ca6-a3ac-e65f1ed8bec9","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":null,"keptInputs":null,"standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: 86695c94-3d72-4e0b-8740-660c8a0b4656
  labels:
    furrow.dev/claim: 45301c79671c5b88
    furrow.dev/record-of: 5dd4bf99-9de6-4028-924d-a99707ba9e9e
  name: furrow-record-5dd4bf99-9de6-4028-924d-a99707ba9e9e
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/held","key":"61b7c2de65875917f63eb46febfb51224d838d5696424c5622f9bcf49ce0f9d1","appliesStarted":1,"settledInputs":"d8ed6c3fb284881f4c4cd8ae","settledRevision":"sha256:36c0630f278f","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"held.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/held.tfstate","claim":"s3://state/held.tfstate http://127.0.0.1:9716","lineage":"8df0c291-fe2c-4bcf-a5a6-82a904d61d77","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":["word"],"secretPlaces":{"terraform_data.x":[["input"]]},"secretNames":["8bfb4594f6d5e6fd5f9516bd"],"published":{},"sharedOutputs":"01f2ba763bf45e02e47457b2","keptInputs":null,"standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: 86695c94-3d72-4e0b-8740-660c8a0b4656
  labels:
    furrow.dev/claim: d45d797c5d3c7779
    furrow.dev/record-of: 64980483-1b86-4d84-a35d-ea3074271b23
  name: furrow-record-64980483-1b86-4d84-a35d-ea3074271b23
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/untidy","key":"937e5e6bddc7a1b1fb1b0f8661fe6ebe3eaa9a1f973a786b766d8a13a5e4dc8e","appliesStarted":1,"settledInputs":"95f2af488a57b167953f39cc","settledRevision":"sha256:a10066d7c17f","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"./net/terraform.tfstate","region":"ap-northeast-2"}}},"workspace":"dev"},"location":"s3://state/env:/dev/./net/terraform.tfstate","claim":"s3://state/env:/dev/./net/terraform.tfstate http://127.0.0.1:9716","lineage":"7e7d6400-e7d5-4512-ad5e-9ba15f250fdf","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":"691776f61ffe63a929838334","keptInputs":null,"standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: 86695c94-3d72-4e0b-8740-660c8a0b4656
  labels:
    furrow.dev/claim: 4773b69842b17bed
    furrow.dev/record-of: 71353132-0342-4ffd-936b-c3ea190b0539
  name: furrow-record-71353132-0342-4ffd-936b-c3ea190b0539
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/doomed","key":"d4fca4379c1cbdb4408740beaf72dcdbb003bc63e02f12b0e21a0134701bcae2","appliesStarted":1,"settledInputs":"200fd9ac4d8015cd4bebe2bb","settledRevision":"sha256:36c0630f278f","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"doomed.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/doomed.tfstate","claim":"s3://state/doomed.tfstate http://127.0.0.1:9716","lineage":"fe0f3dfd-a1f6-4fc5-94ae-73c0f25f69e0","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":["word"],"secretPlaces":{"terraform_data.x":[["input"]]},"secretNames":["4617b6dc94925a1e2c234f10"],"published":{},"sharedOutputs":"137f9a7d2f214c5abca554d5","keptInputs":"dd157a7b91f88e79c9fdd488","standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: 86695c94-3d72-4e0b-8740-660c8a0b4656
  labels:
    furrow.dev/claim: 02daaa53f79b9678
    furrow.dev/record-of: 71cd0c31-adcc-4d6a-8b86-72f2d6eaab43
  name: furrow-record-71cd0c31-adcc-4d6a-8b86-72f2d6eaab43
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/interrupted","key":"2e0a64afe51c0352e9592419ae3d2833f9b01bbea0f93df2c9f72cd213af765b","appliesStarted":2,"settledInputs":null,"settledRevision":"sha256:a10066d7c17f","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"interrupted.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/interrupted.tfstate","claim":"s3://state/interrupted.tfstate http://127.0.0.1:9716","lineage":"896dcae2-19a6-4830-814e-eeee49042a2a","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":"344fbd585698a79a5d2fa205","keptInputs":null,"standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[{"address":"terraform_data.x[\"b\"]","shown":"terraform_data.x[\"b\"]","predecessors":[],"isParked":false}],"parked":null,"reclaims":1}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: 86695c94-3d72-4e0b-8740-660c8a0b4656
  labels:
    furrow.dev/claim: a3d279f9c287ff60
    furrow.dev/record-of: 86acd8b3-8bdd-4002-a86d-48c37c3b4562
  name: furrow-record-86acd8b3-8bdd-4002-a86d-48c37c3b4562
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/killed","key":"3c546276a3dd7ad4a02de4d1ca59fcc3ebc06eba8a82e323c688f67effe7d6bd","appliesStarted":2,"settledInputs":null,"settledRevision":"sha256:a10066d7c17f","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"killed.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/killed.tfstate","claim":"s3://state/killed.tfstate http://127.0.0.1:9716","lineage":"83b28441-47c2-4dc9-99e4-f3675862c86d","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":"59b3c45fa78f434fc99f0aa8","keptInputs":null,"standsOn":[],"mayHoldLock":true,"isApplying":true,"creating":[{"address":"terraform_data.x[\"b\"]","shown":"terraform_data.x[\"b\"]","predecessors":[],"isParked":false}],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: 86695c94-3d72-4e0b-8740-660c8a0b4656
  labels:
    furrow.dev/claim: 8e95f77b87a17c2c
    furrow.dev/record-of: abb0fbf9-c078-4c45-8bb4-15acff6239d7
  name: furrow-record-abb0fbf9-c078-4c45-8bb4-15acff6239d7
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/upstream","key":"148b377d873ac596e3114ddb0357d32695a90e8ff9bcd830413483ecc2a56d89","appliesStarted":1,"settledInputs":"e1636f0c2e9b2d6a024ad13d","settledRevision":"sha256:e1ca4dd45319","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":"secret","workspace":"default"},"location":"secret://furrow-system/tfstate-default-team-upstream-x4d3d6b21235e3579","claim":"secret://furrow-system/tfstate-default-team-upstream-x4d3d6b21235e3579 ","lineage":"a543de79-be47-4ab9-8a62-b6b1e9301185","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{"registry.terraform.io/hashicorp/random":{"version":"3.9.0","constraint":""}},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{"secretName":"upstream"},"sharedOutputs":"231e0a4c4c5028599870e466","keptInputs":null,"standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: 86695c94-3d72-4e0b-8740-660c8a0b4656
  labels:
    furrow.dev/claim: f0293ec108081ab2
    furrow.dev/record-of: af13e6f1-4b18-40d5-9432-21bd12623357
  name: furrow-record-af13e6f1-4b18-40d5-9432-21bd12623357
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/settled","key":"21905aaa8fadab944bc2bbd61ae7d5c8f15431b048d48de6163087d758abcaf2","appliesStarted":2,"settledInputs":"f8a65294baeafb87cf60f182","settledRevision":"sha256:a10066d7c17f","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":"secret","workspace":"default"},"location":"secret://furrow-system/tfstate-default-team-settled-xf4ec7ffb8912d006","claim":"secret://furrow-system/tfstate-default-team-settled-xf4ec7ffb8912d006 ","lineage":"8e18da56-75b5-45b7-a1b0-e77e6db9bd55","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":["r1"],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{"secretName":"settled","configMapName":"settled"},"sharedOutputs":"ce0cafb9fd97508ecd488feb","keptInputs":null,"standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: 86695c94-3d72-4e0b-8740-660c8a0b4656
  labels:
    furrow.dev/claim: 86e0c09cbdb3b79d
    furrow.dev/record-of: e2e9f0d1-196d-4592-b12a-7c0fd5806182
  name: furrow-record-e2e9f0d1-196d-4592-b12a-7c0fd5806182
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/dependent","key":"4f43cb5ca8d1298e40403faca096e3f8343c00d7a93eb0026feb6237060cf701","appliesStarted":1,"settledInputs":"1369ba29cce315c45f69a5e8","settledRevision":"sha256:adc7097d11a6","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"dependent.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/dependent.tfstate","claim":"s3://state/dependent.tfstate http://127.0.0.1:9716","lineage":"cb3b3655-886c-44e9-8243-2dc0405348ff","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":null,"keptInputs":null,"standsOn":["team/upstream"],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: 86695c94-3d72-4e0b-8740-660c8a0b4656
  labels:
    furrow.dev/claim: 3b7584324820600d
    furrow.dev/record-of: e4e05cfe-83be-424c-a197-6da9ab5f974d
  name: furrow-record-e4e05cfe-83be-424c-a197-6da9ab5f974d
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/locked","key":"01074af858372fa76373bfe2782d09a3564f1717b9c17a408d3f8357604d810d","appliesStarted":1,"settledInputs":"f15398d6b34d9d99f972d860","settledRevision":"sha256:a10066d7c17f","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"locked.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/locked.tfstate","claim":"s3://state/locked.tfstate http://127.0.0.1:9716","lineage":"8e91ce97-2c8c-4308-8747-91f83135ce12","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":"70156b207aae1ff8b26d7977","keptInputs":null,"standsOn":[],"mayHoldLock":true,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: 86695c94-3d72-4e0b-8740-660c8a0b4656
  labels:
    furrow.dev/claim: 3a61ea3fbe689660
    furrow.dev/record-of: e73f96da-891f-4c3a-ab57-d75b360bf40b
  name: furrow-record-e73f96da-891f-4c3a-ab57-d75b360bf40b
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/drifted","key":"a09e9c40f15281000f8fea14ed5ede594f7722b926f99305d3d2df48bb7c4756","appliesStarted":1,"settledInputs":"45ee175db285c961f9a41f4a","settledRevision":"sha256:a10066d7c17f","repair":"p7c4f24f777944da94f7b0236","retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"drifted.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/drifted.tfstate","claim":"s3://state/drifted.tfstate http://127.0.0.1:9716","lineage":"3fa030ca-6d79-4b4a-8f87-7f6698647881","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":"8adf9b903951a155f933e259","keptInputs":null,"standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: 86695c94-3d72-4e0b-8740-660c8a0b4656
  labels:
    furrow.dev/claim: 6fd0e83ef4c79acb
    furrow.dev/record-of: f5b266d1-5408-4dfe-8995-3a9aa1bbdf26
  name: furrow-record-f5b266d1-5408-4dfe-8995-3a9aa1bbdf26
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/parked","key":"661f29450f38d4b4ce81cfb5ecbb5aeb2693ce35f233ff52185a8ec7e729b3b5","appliesStarted":2,"settledInputs":null,"settledRevision":"sha256:a10066d7c17f","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"parked.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/parked.tfstate","claim":"s3://state/parked.tfstate http://127.0.0.1:9716","lineage":"3e0fdbb0-81bc-409d-b5cf-aead02d155af","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":"f4e258d7695474d8b491d09f","keptInputs":null,"standsOn":[],"mayHoldLock":true,"isApplying":true,"creating":[{"address":"terraform_data.x[\"b\"]","shown":"terraform_data.x[\"b\"]","predecessors":[],"isParked":true}],"parked":{"after":1,"digest":"6cd9e72e1f4a5a9f03f9711dbed5cc7cbce861292d16fdec33bc58ede2c12473","lock":"b83cb8e8-da72-4de8-94c7-74e8ddde6c0a"},"reclaims":0}'
type: Opaque
---
apiVersion: v1
data:
  tfstate: H4sIAAAAAAAA/02QzW6DMBCE732MOdtJIBilfpUEocXeEKtgkH+iVoh3r0iVpLfdT5qdnVlw5xDd5KErgcQh0HUKY/uiKHZFsTtAIHJwNEAXAoPzTD1Dg6xSVWFYnmp1lJWhWtKRjORaXQu2p47NJwSmnOacIvSyCgSOUw6GI/R5wTjZ7dBInnq2EEg/8wbev1hKBAFP48a/ITCH6e4sB+jXeL68FTs37bvshuT8/gUvaCDgfEzkn94xUcpxMyPn08M9mhuP9M5/EKCUguty2kQLnIVGfTiVStFRHuqqk1VZWvmpuJZcEptKEdt6i+38nBO0z8Pw7OC5peD6nkNsA88DGf7j61azjy65O7f/fc/N2qyNgLmx+WoDxzxsdT40H7+tpep1xQEAAA==
kind: Secret
metadata:
  annotations:
    encoding: gzip
  labels:
    app.kubernetes.io/managed-by: terraform
    tfstate: 'true'
    tfstateSecretSuffix: team-failed-x7169fb82477a7018
    tfstateWorkspace: default
  name: tfstate-default-team-failed-x7169fb82477a7018
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  tfstate: H4sIAAAAAAAA/42RzW6DMBCE732MOZs0NFCIXyVFaI0X6hZs5J+oVcS7V26Vn2NPXo12PLvfXnBmH4yzkJVAZO9pdH7pbyrKXVnu9hAI7A3NkAeB2VimiSHRctlqql+LplZ1UdWqKahU+4Kbhl+1Oipd1xBwKa4pBsgLjP59zjQnzgVBYjy2PBxIFXU5NkVVlmNB1YGLitpxoLZ5Ob4obALxe2XIE5z64CFC/LlD9MZO2LptE/AcXPIDB8jTBYvTecqFLE2scf3hYVFNkSBgacn6FwRW785Gs4e8lae3u2Nn3LNKZo7GPt/EN3QQMDZEstdsYzV/9Z/8DYkcEYZ3XuhOdi9AMXqjUsyOTOa/KHLUmuIDRzjL9/WuRK7g/9EYvZkm9qH3vM40MKRN87zls9tgojlz/zjtqdu6rRMY3nn47D2HNOfz/nqefgB/FQaYVQIAAA==
kind: Secret
metadata:
  annotations:
    encoding: gzip
  labels:
    app.kubernetes.io/managed-by: terraform
    tfstate: 'true'
    tfstateSecretSuffix: team-settled-xf4ec7ffb8912d006
    tfstateWorkspace: default
  name: tfstate-default-team-settled-xf4ec7ffb8912d006
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  tfstate: H4sIAAAAAAAA/31STW+bQBC992eMLJ/W2Bj8hXqJ1ByqJKrUJooqB6EFxrAN7K5md3Eti/8eYQj2oept5+u9mbfvDA2SEUpCFDKwSMQPiupkzILv+b63AAYGSfAKIp9BJSTyAiECvgqDHDe7WYrhZhbydDfb8vVylq5TH3fBwve3K2CgnNXOGojOoLkxR0V592545TqUx9M0e4mPj9Pn1+lf8fUBGNiT7irGkpDFhV0aYUWDEFly2DLQiuwNyCoMluOYdHWKBG3LgNAoRxkaiPZnqFXe1WsueYH5lYe4zFWdjMsxkLy+HJjXQgIDTaoRORJE43P/BoSFMJZO3qicJ9S85KYUmSI972HfIAYGQhrL5eciJiux5ledAwbcWhKps13HGdKMTtomHRZEMFnyib+YrPKXb782zT0Pt89S3j39Xukg9ZoTBd73Hw+p5j/ntc2e6tc/trw/HO7cQW3WHXfeiaIkAoN3RI1kIJKuqhhUKAtbQuSvGVTq2F3YCcygFjIZEos+kq5GEtkYG43ZxRKLPnZaD92D/gPSONeHqkEikeN1vt+E0LjK/tsOY2sPMTANThi9kdxKuN+fP3+3QHspARstdytvG7P/9g6LtXHcxm3MICsxe0/67KBj++UDaTA5akoDAAA=
kind: Secret
metadata:
  annotations:
    encoding: gzip
  labels:
    app.kubernetes.io/managed-by: terraform
    tfstate: 'true'
    tfstateSecretSuffix: team-upstream-x4d3d6b21235e3579
    tfstateWorkspace: default
  name: tfstate-default-team-upstream-x4d3d6b21235e3579
  namespace: furrow-system
type: Opaque
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    app.kubernetes.io/managed-by: terraform
    tfstate: 'true'
    tfstateSecretSuffix: team-failed-x7169fb82477a7018
    tfstateWorkspace: default
  name: lock-tfstate-default-team-failed-x7169fb82477a7018
  namespace: furrow-system
spec: {}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    app.kubernetes.io/managed-by: terraform
    tfstate: 'true'
    tfstateSecretSuffix: team-settled-xf4ec7ffb8912d006
    tfstateWorkspace: default
  name: lock-tfstate-default-team-settled-xf4ec7ffb8912d006
  namespace: furrow-system
spec: {}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  labels:
    app.kubernetes.io/managed-by: terraform
    tfstate: 'true'
    tfstateSecretSuffix: team-upstream-x4d3d6b21235e3579
    tfstateWorkspace: default
  name: lock-tfstate-default-team-upstream-x4d3d6b21235e3579
  namespace: furrow-system
spec: {}
