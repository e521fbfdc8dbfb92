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
    uid: 285cbf7d-5ac4-406c-8e56-9a4b3ff86956
stringData:
  ids: '{"a":"6b4d9d18-39ae-42d5-8417-1133e5dc76d4"}'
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
    uid: 77fb2053-0541-445a-ab27-f1d3094feac0
stringData:
  password: 0s8a6qU{V-4J3jYY
  port: '5432'
type: Opaque
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:35Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x
    2026-12-29T14:18:35Z terraform_data.x: Creating...
    2026-12-29T14:18:35Z terraform_data.x: Creation complete after 0s [id=b00d8a48-7359-4023-8963-d3a523ae328a]
    2026-12-29T14:18:35Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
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
    uid: 9095aa50-a1c7-47c0-bcf4-87134c60c1d3
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:40Z Applying 2 to add, 0 to change, 0 to destroy. Create terraform_data.keyed["(sensitive)"], Create terraform_data.x
    2026-12-29T14:18:40Z terraform_data.keyed["(sensitive)"]: Creating...
    2026-12-29T14:18:40Z terraform_data.keyed["(sensitive)"]: Creation complete after 0s [id=2439990b-b2d9-4459-a867-e56d3e134ea9]
    2026-12-29T14:18:40Z terraform_data.x: Creating...
    2026-12-29T14:18:40Z terraform_data.x: Creation complete after 0s [id=a8887c03-22bc-49a4-b236-26e43136ae84]
    2026-12-29T14:18:40Z Applied: Applied: 2 to add, 0 to change, 0 to destroy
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
    uid: 04c9d53e-52e4-4dc1-b24d-2f579eecba74
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:37Z Applying 2 to add, 0 to change, 0 to destroy. Create terraform_data.x["a"], Create terraform_data.x["b"]
    2026-12-29T14:18:37Z terraform_data.x["a"]: Creating...
    2026-12-29T14:18:37Z terraform_data.x["a"]: Creation complete after 0s [id=7e2e417e-ed04-4a34-a59c-f9138a17dd18]
    2026-12-29T14:18:37Z terraform_data.x["b"]: Creating...
    2026-12-29T14:18:37Z terraform_data.x["b"]: Creation complete after 0s [id=912c2ab1-0050-4954-8be6-082abb87cc82]
    2026-12-29T14:18:37Z Applied: Applied: 2 to add, 0 to change, 0 to destroy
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
    uid: 0ebf4d75-a00f-40e2-84e2-ac3afe7ff41f
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:38Z DriftDetected: Drift found. The repair: 1 to add, 0 to change, 0 to destroy. To apply it, annotate with furrow.dev/approve=p5edf7d27978534f352fade57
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
          ~ b = "912c2ab1-0050-4954-8be6-082abb87cc82" -> (known after apply)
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
    uid: 0ebf4d75-a00f-40e2-84e2-ac3afe7ff41f
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:38Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x
    2026-12-29T14:18:38Z terraform_data.x: Creating...
    2026-12-29T14:18:38Z terraform_data.x (local-exec): Running: /bin/sh -c exit 7
    2026-12-29T14:18:38Z terraform_data.x: Creation failed after 0s
    2026-12-29T14:18:38Z ApplyFailed: main.tf:3:3: terraform_data.x: The provisioner "local-exec" failed: The command ended with exit status 7.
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
    uid: 51815fed-1948-43eb-9a0d-81214988f15e
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:38Z AwaitingApproval: Plan: 1 to add, 0 to change, 1 to destroy. It is held because it destroys or replaces something. To apply it, annotate with furrow.dev/approve=p9a0850bcbed22ee59eda9f8c
    2026-12-29T14:18:38Z The last apply failed: main.tf:3:3: terraform_data.x: The provisioner "local-exec" failed: The command ended with exit status 7.
  plan: |
    The symbols in this plan:
    -/+ destroy, then create a replacement

    Furrow will perform the following actions:

      # terraform_data.x is tainted, so it must be replaced
    -/+ resource "terraform_data" "x" {
          ~ id = "6be9e7d2-27fc-4900-9b04-1badec28d79a" -> (known after apply)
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
    uid: 51815fed-1948-43eb-9a0d-81214988f15e
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:36Z AwaitingApproval: Plan: 2 to add, 0 to change, 0 to destroy. Every plan is held, as apply is Manual. To apply it, annotate with furrow.dev/approve=pfb7e5f8e3c5fa18ba8e14f98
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
    uid: 1f1f1a1f-7fe1-4a2f-88ed-e09d6038b2f6
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:36Z Applying 2 to add, 0 to change, 0 to destroy. Create terraform_data.keyed["(sensitive)"], Create terraform_data.x
    2026-12-29T14:18:36Z terraform_data.keyed["(sensitive)"]: Creating...
    2026-12-29T14:18:36Z terraform_data.keyed["(sensitive)"]: Creation complete after 0s [id=25eb789c-ee73-4205-902d-054004dfe7e2]
    2026-12-29T14:18:36Z terraform_data.x: Creating...
    2026-12-29T14:18:36Z terraform_data.x: Creation complete after 0s [id=00959c2d-1fb7-442e-8351-ba6f2edaa761]
    2026-12-29T14:18:36Z Applied: Applied: 2 to add, 0 to change, 0 to destroy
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
    uid: 1f1f1a1f-7fe1-4a2f-88ed-e09d6038b2f6
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:37Z AwaitingApproval: Plan: 1 to add, 1 to change, 1 to destroy. Every plan is held, as apply is Manual. To apply it, annotate with furrow.dev/approve=p7df20338be39bd82eb4baee5
  plan: |
    The symbols in this plan:
      + create
      ~ update in-place
      - destroy

    Furrow will perform the following actions:

      # terraform_data.keyed["(sensitive)"] will be destroyed
      # (because for_each no longer has ["(sensitive)"])
      - resource "terraform_data" "keyed" {
          - id = "25eb789c-ee73-4205-902d-054004dfe7e2" -> null
        }

      # terraform_data.keyed["plain"] will be created
      + resource "terraform_data" "keyed" {
          + id = (known after apply)
        }

      # terraform_data.x will be updated in-place
      ~ resource "terraform_data" "x" {
            id     = "00959c2d-1fb7-442e-8351-ba6f2edaa761"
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
    uid: 1f1f1a1f-7fe1-4a2f-88ed-e09d6038b2f6
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:32Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x["a"]
    2026-12-29T14:18:32Z terraform_data.x["a"]: Creating...
    2026-12-29T14:18:32Z terraform_data.x["a"]: Creation complete after 0s [id=69b3db3a-1a4f-4f73-8acf-c901c4ba66f0]
    2026-12-29T14:18:32Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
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
    uid: 531636aa-7ad9-40f2-b27d-dcc6bf9bcad1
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
    uid: 531636aa-7ad9-40f2-b27d-dcc6bf9bcad1
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:33Z Released the lock 2b0d47d6-ddc5-41c9-a6ee-bd054b16832d, which an earlier run left
    2026-12-29T14:18:33Z AwaitingApproval: Plan: 1 to add, 0 to change, 0 to destroy. It is held because the outcome of earlier creates is not known. To apply it, annotate with furrow.dev/approve=p547a472c1341273fb8bd8c33
    2026-12-29T14:18:33Z Look for each object in status.interrupted (terraform_data.x["b"]). If it exists, import it with an import block or the CLI, or it will be created twice. If none is left, approve the plan to go on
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
    uid: 531636aa-7ad9-40f2-b27d-dcc6bf9bcad1
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:41Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x["a"]
    2026-12-29T14:18:41Z terraform_data.x["a"]: Creating...
    2026-12-29T14:18:41Z terraform_data.x["a"]: Creation complete after 0s [id=81d9890b-a88d-4e51-9906-21b81247a6ed]
    2026-12-29T14:18:41Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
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
    uid: 4f37fb64-2925-4716-a22f-5dd120fd4753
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
    uid: 4f37fb64-2925-4716-a22f-5dd120fd4753
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:42Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x["a"]
    2026-12-29T14:18:42Z terraform_data.x["a"]: Creating...
    2026-12-29T14:18:42Z terraform_data.x["a"]: Creation complete after 0s [id=7a1d39b3-6e89-42e2-a328-e70b151ef1a1]
    2026-12-29T14:18:42Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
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
    uid: 42265c1b-c068-4d36-859a-8c859d6d0380
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:39Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x["a"]
    2026-12-29T14:18:39Z terraform_data.x["a"]: Creating...
    2026-12-29T14:18:39Z terraform_data.x["a"]: Creation complete after 0s [id=d68cccc6-8894-456d-b002-826226474374]
    2026-12-29T14:18:39Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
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
    uid: 2472fbbb-bfec-4596-b5f2-c87796aa51fb
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:43Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x["a"]
    2026-12-29T14:18:43Z terraform_data.x["a"]: Creating...
    2026-12-29T14:18:43Z terraform_data.x["a"]: Creation complete after 0s [id=a7ae28ea-2272-4356-9abe-c9bcd67a7f6f]
    2026-12-29T14:18:43Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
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
    uid: 7769efaf-b698-4f6d-80e5-645f0f962962
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:43Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x["b"]
    2026-12-29T14:18:43Z terraform_data.x["b"]: Creating...
    2026-12-29T14:18:43Z terraform_data.x["b"]: Creation complete after 0s [id=d6e5ee00-7847-4bff-a1db-641cfd66360d]
    2026-12-29T14:18:49Z StateNotSaved: The AWS credentials have expired. Furrow tries again, and takes new ones as soon as their source has them. not allowed to write s3://state/parked.tfstate: the fault proxy says no (ExpiredToken). No change starts until the state is stored. Meanwhile it is in the Secret furrow-system/furrow-parked-7769efaf-b698-4f6d-80e5-645f0f962962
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
    uid: 7769efaf-b698-4f6d-80e5-645f0f962962
---
apiVersion: v1
data:
  ids: '{"a":"6b4d9d18-39ae-42d5-8417-1133e5dc76d4"}'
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
    uid: 285cbf7d-5ac4-406c-8e56-9a4b3ff86956
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:34Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x["a"]
    2026-12-29T14:18:34Z terraform_data.x["a"]: Creating...
    2026-12-29T14:18:34Z terraform_data.x["a"]: Creation complete after 0s [id=7dad5d2c-02d6-46c9-b90a-26869da45ff3]
    2026-12-29T14:18:34Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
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
    uid: 285cbf7d-5ac4-406c-8e56-9a4b3ff86956
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:34Z Applying 1 to add, 0 to change, 1 to destroy. Replace terraform_data.x["a"]
    2026-12-29T14:18:34Z terraform_data.x["a"]: Destroying... [id=7dad5d2c-02d6-46c9-b90a-26869da45ff3]
    2026-12-29T14:18:34Z terraform_data.x["a"]: Destruction complete after 0s
    2026-12-29T14:18:34Z terraform_data.x["a"]: Creating...
    2026-12-29T14:18:34Z terraform_data.x["a"]: Creation complete after 0s [id=6b4d9d18-39ae-42d5-8417-1133e5dc76d4]
    2026-12-29T14:18:34Z Request r1: applied
    2026-12-29T14:18:34Z Applied: Applied: 1 to add, 0 to change, 1 to destroy
  plan: |
    The symbols in this plan:
    -/+ destroy, then create a replacement

    Furrow will perform the following actions:

      # terraform_data.x["a"] will be replaced, as requested
    -/+ resource "terraform_data" "x" {
          ~ id     = "7dad5d2c-02d6-46c9-b90a-26869da45ff3" -> (known after apply)
          ~ output = "one" -> (known after apply)
            # (1 unchanged attribute hidden)
        }

    Plan: 1 to add, 0 to change, 1 to destroy.

    Changes to Outputs:
      ~ ids = {
          ~ a = "7dad5d2c-02d6-46c9-b90a-26869da45ff3" -> (known after apply)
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
    uid: 285cbf7d-5ac4-406c-8e56-9a4b3ff86956
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:41Z Applying 1 to add, 0 to change, 0 to destroy. Create terraform_data.x["a"]
    2026-12-29T14:18:41Z terraform_data.x["a"]: Creating...
    2026-12-29T14:18:41Z terraform_data.x["a"]: Creation complete after 0s [id=5a6fea2a-75d5-474d-9a8c-adb1d661ccd5]
    2026-12-29T14:18:41Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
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
    uid: 22a97873-6fc0-40b7-b9a0-6407e403e316
---
apiVersion: v1
data:
  log: |
    2026-12-29T14:18:34Z Applying 1 to add, 0 to change, 0 to destroy. Create random_password.admin
    2026-12-29T14:18:34Z random_password.admin: Creating...
    2026-12-29T14:18:34Z random_password.admin: Creation complete after 0s [id=none]
    2026-12-29T14:18:34Z Applied: Applied: 1 to add, 0 to change, 0 to destroy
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
    uid: 77fb2053-0541-445a-ab27-f1d3094feac0
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/41STY+iQBD9K5s+m1nEMRtIPDRNC40MjoAtcCHSjYDSYBREnPjfN7BfM7e9VOrzVb2X+gCHtGF5yoH6Aa51e2Hp4K1Pgz0UZXodHLEvqpfmAFSAqihnosxDcS8JsmbJzDqRQvtx2Jz7KHBuPLCOkQcLbtCeiaVIZlYTyG7ODVwQZL0OvcQoW2ZSiehSxgOtiwJSc7Hs7YrfmNiciSmtmKCPZEb7UN5mpHJLVll5JJQ+ocopDNycFLDYy3Qe7TYFMa/ZUAtkmodylr17mpTMnJKjPPmH6/KVpylIKFNualOOYMFlpY8QydJek8PdfRp5UCEm7ZhB+5UZ5ayYj/zGuWyxAM/ncwLq5JiyZpTFS9klbb416V5833djCu68GCKEPS9e4TAmOlABN+iDw8UCTMayjpdwa/uxiw2ydoAKwgA2iVB6buRlGDiS7ZM/vRjJ8Rv2oQ59GOvEg5qNR0jTmkabv5DY0d/XxPHjrWsDFexNV2J6fbMfuHf6184+wvbNr+fOA8u/J/5nuYeRi/1PdD5zeU6+0Od1LX49UVdf+HCDTDuOpqOAYNStbc7tqNsQpXeWXs4NUKu2LJ8/AdQNJm6GAgAA
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-inputs-04c9d53e-52e4-4dc1-b24d-2f579eecba74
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
  name: furrow-outputs-04c9d53e-52e4-4dc1-b24d-2f579eecba74
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/02NWwrCMBRE9zLfDSRpatNsxetHHrdSKVVMLEjJ3sWi4ucchnM2TCnDbSjPGyc4bITVzw8muI3gCY7Qs2ajehacpBHGt0b4bohiHFRrvepTUpbQEMJ+H5SO2gclpOykMENnhA18ENJqH4LtY7SaUBvaowR3JFzDhWMhNL9oLvdpOf9pv6CeKhpkXvJUppXhRj9nfpN45/KZtb4A1YFIqNoAAAA=
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-0ebf4d75-a00f-40e2-84e2-ac3afe7ff41f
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
  name: furrow-outputs-1f1f1a1f-7fe1-4a2f-88ed-e09d6038b2f6
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/z3MQQrCMBBG4bv862ZRaVKdqzguppmpREqVJhYk5O6iiMv3Fl9F0gyqKK+HKQiVscvyNAZVhjCI4SXMJgdxo1fvhnFQd5JjdKJTryH0MapntI6/CoPOjPt0s1gY3V/JZUvrldEuDR2yrTmVtBtoliXb58TNyi9bewMY7GyvmgAAAA==
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-22a97873-6fc0-40b7-b9a0-6407e403e316
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/z3MQQrCMBBG4bv86wRKjGnMVRwX6WSUSKnSpAUJubso4vK9xdeQU0FoqK+nJAQ0wh7nTQihESIhEJLzzMxOe3+y2h5d0tMwGO2NM8bZ0R5GS+iKvgohnAmP6S5cCeqvlLrm5Ubolw6FIkvJNe+CcI1zkc/hVeove38D7TNm+JoAAAA=
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-2472fbbb-bfec-4596-b5f2-c87796aa51fb
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/z3MSw7CIBRG4b38Yxgg9MVWvA4o92owTTWFNjGEvRuNcXjO4KtInOEryuspDI9KOMKyC8FXQiB4Qj87ntiM2k5BtDtxp0dnBm2MtdJxHHp2hKboqxD8mfCY7xILQf2VXLa03gjt0qCQZc2ppEPgr2HJ8jlxk/LL1t5VtkLvmgAAAA==
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-285cbf7d-5ac4-406c-8e56-9a4b3ff86956
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/z3MQQ7CIBBG4bv8a0gE1LZzFccFlKnBNNUU2sQQ7m40xuV7i68ixQyqKK+nRBAqY/fzJgyqDM8gRudNdENw+iz9oI9WrPbO9lq6QzAnI5PxhtEUfxUGXRiPcJexMNRfyWVNy43Rrg0KWZacStoFNPk5y+eMq5RftvYGMXtizJoAAAA=
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-42265c1b-c068-4d36-859a-8c859d6d0380
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/z3MQQrCMBBG4bv86wSaUmsyV3FcJM0okVKliQUJuXupiMv3Fl9FihlUUT4viSBUxubntzCoMjyDGNZEZ10XtLc26kFORjvXjbo3wZp+OPtRIqMp/ioMujCe4SFTYai/ksualjujXRsUsiw5lbQJ6ObnLMeZVim/bG0HFdhBLpoAAAA=
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-4f37fb64-2925-4716-a22f-5dd120fd4753
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/z3MQQrCMBBG4bv86wRaUqLNVRwXk2QikVKlSQsScndRxOV7i68hxwLXUF9PiXBohIOXXQiuEZjgCHb2JnrDeuQp6SmdjD5zSDrMwxgmz9amgdAVfRWCuxAe/i6hEtRfKXXL643Qrx0KRdaSaz4ELvFS5HPCJvWXvb8B3YSkzJoAAAA=
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-531636aa-7ad9-40f2-b27d-dcc6bf9bcad1
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/z3MQQ7CIBBG4bv8a9igguUqjosBBoNpqim0iSHc3WiMy/cWX0dJFb6jvZ6S4NEJO8+bEHwnMMET2LGYs7A2xhl9PJysnjiIjlOIyTp22WbCUPRVCP5CeIS7xEZQf6W2tSw3wrgOKFRZamllF/jMc5XPiau0X47xBh7dLU+aAAAA
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-7769efaf-b698-4f6d-80e5-645f0f962962
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/3XNwQrCMBAE0H+ZcwSxVSSf4F2hsJdoV4nUtO4mFQn5dzEnUbzODG8yJqf6GKWHzYjPiXtYZMLshsQES1jq1m3u+3xYtLvm2nUEQ3VZW43iw4VQYKAc1Ec/M2yUxO/gJBxhz25QLgbTKPHPz7ptVp9uSLcjy49bpW+4vABpNt//xgAAAA==
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-outputs-77fb2053-0541-445a-ab27-f1d3094feac0
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
data:
  content.gz: H4sIAAAAAAAA/82STZKjMAyF93OMt7bTmIBJuEqaomQsaE+DoYxJdVeKu0/Rk7/ZZTkry68sye+TLjhzmN3oUWYCkUOgdgxDfVehdkrtEgjMHBz1KJVA7zxTxyiRt1odD0kik/xQyKzQrSRKlcz33LJJFamDgsC4xGmJM8oLnP05ztQvvAWEElQQpwcmmaZFKrN9ruWRDMvmaBqrCypa3ULAoITVnDMniSwOWSEz07aSlDVSZ6pprdZ7nVisAvF7YpQnjOY3NxHib6M5Bue7a6nrZa3WVSDwPC6h4Rnl6YJhtJu7gTx1bHEr9wTIUiQIeBo2/QsCUxjPznJAeQ9P74+MnRvfzOL66PzbXXxHBQHn50j+1tt5y1/1J39vYDbuzQcP9JhIIkAxBmeWyFeiryN0flriE3+Mnh/2bkRuA3vhYQyu6zjMdeCpp4ZR+qXv121d/OyiO3P9/NtTtYp/LZqXLb40+v/CYrVWAs0HN5914Hnpt83/yfn1B04VXrlwAwAA
kind: Secret
metadata:
  annotations:
    furrow.dev/continued-in: ''
  name: furrow-parked-7769efaf-b698-4f6d-80e5-645f0f962962
  namespace: furrow-system
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: f3b16304-a2d1-4fd9-bf83-ffec35a5c362
  labels:
    furrow.dev/claim: 4773b69842b17bed
    furrow.dev/record-of: 04c9d53e-52e4-4dc1-b24d-2f579eecba74
  name: furrow-record-04c9d53e-52e4-4dc1-b24d-2f579eecba74
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/doomed","key":"028495c76f03a9bda1280039720870e694ba9f3ac93cc627a34a01cf0b2e2698","appliesStarted":1,"settledInputs":"8cdfad69982e59fdb11dd7d1","settledRevision":"sha256:ece7d09a63bc","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"doomed.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/doomed.tfstate","claim":"s3://state/doomed.tfstate http://127.0.0.1:9716","lineage":"d619ebba-efb5-4170-9e08-76f0757f372b","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":["word"],"secretPlaces":{"terraform_data.x":[["input"]]},"secretNames":["3925c44c7c710a1dae67b3f6"],"published":{},"sharedOutputs":"37bc2374100d3f4cfe025f22","keptInputs":"c7898dd8f471a91ace1a8b3d","standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: f3b16304-a2d1-4fd9-bf83-ffec35a5c362
  labels:
    furrow.dev/claim: 3a61ea3fbe689660
    furrow.dev/record-of: 0ebf4d75-a00f-40e2-84e2-ac3afe7ff41f
  name: furrow-record-0ebf4d75-a00f-40e2-84e2-ac3afe7ff41f
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/drifted","key":"b216036ea134070b3101cd62674085fa009595f1b798d76246314208faa214e0","appliesStarted":1,"settledInputs":"a988a34531699a261a0b7842","settledRevision":"sha256:a10066d7c17f","repair":"p5edf7d27978534f352fade57","retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"drifted.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/drifted.tfstate","claim":"s3://state/drifted.tfstate http://127.0.0.1:9716","lineage":"d6edc52d-7da6-45b1-ba1d-66e2e02f253e","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":"93ad48990f96e0c6439fc4f2","keptInputs":null,"standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: f3b16304-a2d1-4fd9-bf83-ffec35a5c362
  labels:
    furrow.dev/claim: 45301c79671c5b88
    furrow.dev/record-of: 1f1f1a1f-7fe1-4a2f-88ed-e09d6038b2f6
  name: furrow-record-1f1f1a1f-7fe1-4a2f-88ed-e09d6038b2f6
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/held","key":"847c22fbc2b72a9ab64f4a14f3d0a322d057137b697c68c98d983152f27a0371","appliesStarted":1,"settledInputs":"49fbfa9cda96b3561631da49","settledRevision":"sha256:ece7d09a63bc","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"held.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/held.tfstate","claim":"s3://state/held.tfstate http://127.0.0.1:9716","lineage":"83fd6d5e-c323-4012-a68e-215b45884a53","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":["word"],"secretPlaces":{"terraform_data.x":[["input"]]},"secretNames":["ddcb0611963a63ee2c69e837"],"published":{},"sharedOutputs":"5a37d45c9cecc99db5d68b66","keptInputs":null,"standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: f3b16304-a2d1-4fd9-bf83-ffec35a5c362
  labels:
    furrow.dev/claim: d45d797c5d3c7779
    furrow.dev/record-of: 22a97873-6fc0-40b7-b9a0-6407e403e316
  name: furrow-record-22a97873-6fc0-40b7-b9a0-6407e403e316
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/untidy","key":"b496e18bd8d11e60f82f4d23041398c0b1ee4d3b7b7c22b4abc9ea7eb5dedd10","appliesStarted":1,"settledInputs":"258bfb51db79b59509d39e46","settledRevision":"sha256:a10066d7c17f","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"./net/terraform.tfstate","region":"ap-northeast-2"}}},"workspace":"dev"},"location":"s3://state/env:/dev/./net/terraform.tfstate","claim":"s3://state/env:/dev/./net/terraform.tfstate http://127.0.0.1:9716","lineage":"276952a8-1c9b-4ac9-b118-d66812c5ea3d","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":"565a2b688aa1421c4a869ac2","keptInputs":null,"standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: f3b16304-a2d1-4fd9-bf83-ffec35a5c362
  labels:
    furrow.dev/claim: 1e97fd4450e8795c
    furrow.dev/record-of: 2472fbbb-bfec-4596-b5f2-c87796aa51fb
  name: furrow-record-2472fbbb-bfec-4596-b5f2-c87796aa51fb
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/migrated","key":"6735e4bec3f2deafb2748bc5c7381b02425bee3c59e6a1688e7e81defdde2c5a","appliesStarted":1,"settledInputs":"5291b5699b01ed3d8caa9886","settledRevision":"sha256:a10066d7c17f","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"migrated.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/migrated.tfstate","claim":"s3://state/migrated.tfstate http://127.0.0.1:9716","lineage":"8701a638-6776-4b91-967f-c92d5425044b","occupied":true,"adopted":true},"waitsFor":null,"migrated":["secret://furrow-system/tfstate-default-team-migrated-xabc4aa052183cb54","s3://state/migrated.tfstate"],"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":"a6407629dbece0f4dbf616c6","keptInputs":null,"standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: f3b16304-a2d1-4fd9-bf83-ffec35a5c362
  labels:
    furrow.dev/claim: f0293ec108081ab2
    furrow.dev/record-of: 285cbf7d-5ac4-406c-8e56-9a4b3ff86956
  name: furrow-record-285cbf7d-5ac4-406c-8e56-9a4b3ff86956
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/settled","key":"7cf09b9b6b168fcdde382d4e4bf7132904393fa4779105ee5f3c9edd9d729dde","appliesStarted":2,"settledInputs":"8e5d29cbbace8add94e30a37","settledRevision":"sha256:a10066d7c17f","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":"secret","workspace":"default"},"location":"secret://furrow-system/tfstate-default-team-settled-xf4ec7ffb8912d006","claim":"secret://furrow-system/tfstate-default-team-settled-xf4ec7ffb8912d006 ","lineage":"332dbe42-0084-4d8f-ab92-ffd4898099b2","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":["r1"],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{"secretName":"settled","configMapName":"settled"},"sharedOutputs":"704182243c51b1f11aeda890","keptInputs":null,"standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: f3b16304-a2d1-4fd9-bf83-ffec35a5c362
  labels:
    furrow.dev/claim: 3b7584324820600d
    furrow.dev/record-of: 42265c1b-c068-4d36-859a-8c859d6d0380
  name: furrow-record-42265c1b-c068-4d36-859a-8c859d6d0380
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/locked","key":"ed8a53cca6aa3b673d89a6413e22639fa4ed0705b469d834e9ed82d7731f5588","appliesStarted":1,"settledInputs":"346b0c7e9b34acf66c12a0aa","settledRevision":"sha256:a10066d7c17f","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"locked.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/locked.tfstate","claim":"s3://state/locked.tfstate http://127.0.0.1:9716","lineage":"47691723-508e-402f-9749-ddeb927d1377","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":"35542619ab050ea1d78b8964","keptInputs":null,"standsOn":[],"mayHoldLock":true,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: f3b16304-a2d1-4fd9-bf83-ffec35a5c362
  labels:
    furrow.dev/claim: a3d279f9c287ff60
    furrow.dev/record-of: 4f37fb64-2925-4716-a22f-5dd120fd4753
  name: furrow-record-4f37fb64-2925-4716-a22f-5dd120fd4753
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/killed","key":"d2da983b40ab1c191bc6ab5ea01a226a3a76bfbe889f1fe6a5f6acd1509b3ad9","appliesStarted":2,"settledInputs":null,"settledRevision":"sha256:a10066d7c17f","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"killed.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/killed.tfstate","claim":"s3://state/killed.tfstate http://127.0.0.1:9716","lineage":"d407efe2-a145-428d-8003-ae5df2eae187","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":"704ba229c2ce6eea8cbdab36","keptInputs":null,"standsOn":[],"mayHoldLock":true,"isApplying":true,"creating":[{"address":"terraform_data.x[\"b\"]","shown":"terraform_data.x[\"b\"]","predecessors":[],"isParked":false}],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: f3b16304-a2d1-4fd9-bf83-ffec35a5c362
  labels:
    furrow.dev/claim: 048fe38d28aa0a9f
    furrow.dev/record-of: 51815fed-1948-43eb-9a0d-81214988f15e
  name: furrow-record-51815fed-1948-43eb-9a0d-81214988f15e
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/failed","key":"da450d2296b9f8be6779f9221860d38e1f1ea35ce7fd0d311bf78bd657208c7f","appliesStarted":1,"settledInputs":null,"settledRevision":null,"repair":null,"retry":{"attempt":"a07ce8cab07aaa0d791093a5","failures":1,"notBefore":"2026-12-29T14:18:44.02462136Z"},"lastFailure":"main.tf:3:3: terraform_data.x: The provisioner \"local-exec\" failed: The command ended with exit status 7.","home":{"place":{"kind":"secret","workspace":"default"},"location":"secret://furrow-system/tfstate-default-team-failed-x7169fb82477a7018","claim":"secret://furrow-system/tfstate-default-team-failed-x7169fb82477a7018 ","lineage":"2dc86fd2-5ef0-4856-bc7e-644bf2ff94e7","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":null,"keptInputs":null,"standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: f3b16304-a2d1-4fd9-bf83-ffec35a5c362
  labels:
    furrow.dev/claim: 02daaa53f79b9678
    furrow.dev/record-of: 531636aa-7ad9-40f2-b27d-dcc6bf9bcad1
  name: furrow-record-531636aa-7ad9-40f2-b27d-dcc6bf9bcad1
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/interrupted","key":"c7a8f5110cb980ed444b16c2ab5f918b21acc8d8ff956e1874980cc9025d1112","appliesStarted":2,"settledInputs":null,"settledRevision":"sha256:a10066d7c17f","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"interrupted.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/interrupted.tfstate","claim":"s3://state/interrupted.tfstate http://127.0.0.1:9716","lineage":"70bcf82c-09dc-46ef-b34b-1fe24a8b5c90","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":"f62f85859be1ff0526313742","keptInputs":null,"standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[{"address":"terraform_data.x[\"b\"]","shown":"terraform_data.x[\"b\"]","predecessors":[],"isParked":false}],"parked":null,"reclaims":1}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: f3b16304-a2d1-4fd9-bf83-ffec35a5c362
  labels:
    furrow.dev/claim: 6fd0e83ef4c79acb
    furrow.dev/record-of: 7769efaf-b698-4f6d-80e5-645f0f962962
  name: furrow-record-7769efaf-b698-4f6d-80e5-645f0f962962
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/parked","key":"d6d117136f48f0712a0f9ef8e26d2db26f13b6816956b7c8839afd521ce24f58","appliesStarted":2,"settledInputs":null,"settledRevision":"sha256:a10066d7c17f","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"parked.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/parked.tfstate","claim":"s3://state/parked.tfstate http://127.0.0.1:9716","lineage":"5f619800-0587-476f-aa21-53efeb21a181","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":"ce00f19a6aa3c8193d766334","keptInputs":null,"standsOn":[],"mayHoldLock":true,"isApplying":true,"creating":[{"address":"terraform_data.x[\"b\"]","shown":"terraform_data.x[\"b\"]","predecessors":[],"isParked":true}],"parked":{"after":1,"digest":"00ece2d09bbe5d4f89df6acbd61c6bc3c80c40ba45b212f9c7650178ac9e0236","lock":"43a7811f-2c5a-405b-af7e-13b382daa113"},"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: f3b16304-a2d1-4fd9-bf83-ffec35a5c362
  labels:
    furrow.dev/claim: 8e95f77b87a17c2c
    furrow.dev/record-of: 77fb2053-0541-445a-ab27-f1d3094feac0
  name: furrow-record-77fb2053-0541-445a-ab27-f1d3094feac0
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/upstream","key":"1f3bc351fb194cefa0759da13b470b7f6276e913753031e7aec1549875e2f330","appliesStarted":1,"settledInputs":"5b1e87e542aa1d0b7e0f476e","settledRevision":"sha256:e1ca4dd45319","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":"secret","workspace":"default"},"location":"secret://furrow-system/tfstate-default-team-upstream-x4d3d6b21235e3579","claim":"secret://furrow-system/tfstate-default-team-upstream-x4d3d6b21235e3579 ","lineage":"fd5cb9cb-e068-43e1-844f-8b02ae0bbc87","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{"registry.terraform.io/hashicorp/random":{"version":"3.9.0","constraint":""}},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{"secretName":"upstream"},"sharedOutputs":"075210c2e6a0ccc32d49c1b2","keptInputs":null,"standsOn":[],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    furrow.dev/written-in: f3b16304-a2d1-4fd9-bf83-ffec35a5c362
  labels:
    furrow.dev/claim: 86e0c09cbdb3b79d
    furrow.dev/record-of: 9095aa50-a1c7-47c0-bcf4-87134c60c1d3
  name: furrow-record-9095aa50-a1c7-47c0-bcf4-87134c60c1d3
  namespace: furrow-system
stringData:
  record.json: '{"workspace":"team/dependent","key":"6de4e7f8cf6ef82f96a434134c83cb80c626118f3e5fdd62e90b3d959053c016","appliesStarted":1,"settledInputs":"1efb15e4fea398e4a6af2ef2","settledRevision":"sha256:adc7097d11a6","repair":null,"retry":null,"lastFailure":null,"home":{"place":{"kind":{"s3":{"type":"s3","config":{"bucket":"state","dynamodb_table":"locks","key":"dependent.tfstate","region":"ap-northeast-2"}}},"workspace":"default"},"location":"s3://state/dependent.tfstate","claim":"s3://state/dependent.tfstate http://127.0.0.1:9716","lineage":"b109e744-8fc8-4f29-b97c-a5717e49b02c","occupied":true,"adopted":true},"waitsFor":null,"migrated":null,"handledRequests":[],"selections":{"providers":{},"modules":{}},"secretOutputs":[],"secretPlaces":{},"secretNames":[],"published":{},"sharedOutputs":null,"keptInputs":null,"standsOn":["team/upstream"],"mayHoldLock":false,"isApplying":false,"creating":[],"parked":null,"reclaims":0}'
type: Opaque
---
apiVersion: v1
data:
  tfstate: H4sIAAAAAAAA/02QwW6DMBBE7/2MOdsJIBKCfyVByNgLtQoG2euoFeLfK1Il6W33SbMzOyvuFKKbPVQpwBSC7ucwtS+K/JDnhwwCkYLTI1QuMDpPeiAoFNZczr0t5In6TJaX01l2piJ5LsuuL/q+LqmCwJx4SRyh1k0gUJxTMBShrium2e6HJu31QBYC/LPs4J3FatYQ8Hra+TcEljDfnaUA9Rqvt7fi4OZjl9zIzh9f8IYGAs5H1v7pHVlziruZdp4f7tF80qTf/2cCmjm4LvEuWuEsFM4d1VTZQhZVb2RZZ5msu6yUeactmeJiq3qP7PySGMqncXx28Nw4uGGgENtAy6gN/fFtr9lHx+5O7X/fa7M1WyNgPsl8tYFiGvc6H5qPXzrhzCrFAQAA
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
  tfstate: H4sIAAAAAAAA/42RyW7DMAxE7/2MOcupFzW19SuJYcgW46qxJUNLkCDwvxdKkeWYk4gBR0M+XnEi57U1EJwhkHPyYN3cPVQUm6LY5GDw5LScICqGSRuSI0GgqkrVEy+zPK95xlV9yGTflNnhoHjd1HnT9CUYbAxLDB7iCq1uz0lOkVIhIbDtuWpUUWdVIynjpfrKal58Z0VRVfSlhu+t4lgZwmUhiB1s/0tDAPt3++C0GbG268rgyNvoBvIQuytmq9KUszRyJIX7Dy+LKhkkGIyck34Gw+LsSStyEI9yt386Ntp+9lFPQZvPh7hHCwZtfJDmnq2NonN3pAsEUoQffmiWT7I5gwzB6T6G5Ehk3kWRopYYXjjCGnqudydyB/9GY3B6HMn5ztEyyYEgTJymNZ3deB30ibrXaXft2q4tw/BDw7Fz5OOUznvzfPwB0spiIFUCAAA=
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
  tfstate: H4sIAAAAAAAA/31SXW+bMBR938+4yqNDIaFpwlv3VE2dtGlqtyxFyJgb4hRsem1TZYj/PjlQkodpb/fznOvj00GLZKRWkMQMLBLxvaY6m6oQBVEUhMDAIEleQRIxqKRCXiIksC9uRb4R+RzD1XoeLzGar+N4P1/n4YJjmOdifQcMtLONswaSDhpuzLumwsctr5xHCc2ar96euud5/GV53G6BgT01vmMsSVWe2ZWRVrYIiSWHPYNGk70CuY2Xi2lNuTpHgr5nQGi0I4EGkl0HtS58v+aKl1hceIirQtfZdBwDxWvf4EUtFTBoSLeyQIJkCncvQFhKY+kUTMoFUt8cuDlIoam5GWBfIAUGUhnL1cchRhyw5hedlwy4tSRzZ/1EB7mgU2MzjwUJzBZ8FoWzzelXcLdwwjwc27c/7vHHt6+hCz6b/Wm13yzv76L8fhNRsbWP3x/M8+/jz6cgqD134UXRCoHBK2KDZCBRrqoYVKhKe4AkWjGo9Lt/oReYQS1VNhbCIVOuRpJiyk2D4myJcMhd04zTo/4j0rQ3pLpFIlngZX+4hNC4yv7bDtPoADEyjU6YvJFdS7jbdR+/W6I9t4BNlruWt0/Zf2fHw/o07dM+ZSAOKF6zoTrq2H/6C5hncq5KAwAA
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
