{{- define "furrow.workspaceRules" -}}
# The operator writes only the Workspaces of Repositories. Of any other, it only sets the finalizer.
- apiGroups: [furrow.dev]
  resources: [workspaces]
  verbs: [get, list, watch, create, patch, delete]
# A webhook sets an annotation on its Repository.
- apiGroups: [furrow.dev]
  resources: [repositories]
  verbs: [get, list, watch, patch]
- apiGroups: [furrow.dev]
  resources: [modules, notifications]
  verbs: [get, list, watch]
- apiGroups: [furrow.dev]
  resources: [workspaces/status, modules/status, repositories/status, notifications/status]
  verbs: [patch]
# The operator deletes the oldest Approvals of a Workspace after an apply. It can make none.
- apiGroups: [furrow.dev]
  resources: [approvals]
  verbs: [get, list, watch, delete]
# To read inputs, and to write outputs, plans and logs. The operator watches only the metadata, to start
# a run when an input changes.
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# To find the artifact of a source.fluxRef.
- apiGroups: [source.toolkit.fluxcd.io]
  resources: [gitrepositories, ocirepositories, buckets]
  verbs: [get, list, watch]
# To get a token for credentials.webIdentity.
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get]
- apiGroups: [""]
  resources: [serviceaccounts/token]
  verbs: [create]
{{- end }}

{{- define "furrow.policyRules" -}}
- apiGroups: [furrow.dev]
  resources: [workspacepolicies, planpolicies]
  verbs: [get, list, watch]
- apiGroups: [furrow.dev]
  resources: [planpolicies/status]
  verbs: [patch]
# To match a namespace's labels against a policy's namespaceSelector.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
{{- end }}

{{- define "furrow.admissionRules" -}}
# To see whether the names in Approvals are verified.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [{{ include "furrow.admissionPolicy" .root | quote }}]
  verbs: [get]
{{- end }}

{{- define "furrow.homeRules" -}}
# The operator's own records, and states that are kept in Secrets.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, update, delete]
# To record where the state is when a namespace is deleted and its Workspaces' resources remain.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, create, update, delete]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# Leader election, and the locks of states that are kept in Secrets.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update, delete]
{{- end }}

{{/* A role, bound to the operator. It is cluster-wide if no namespace is given. */}}
{{- define "furrow.grant" }}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "furrow.metadataOf" . | nindent 2 }}
rules:
  {{- range .rules }}
  {{- include . $ | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "furrow.metadataOf" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "furrow.serviceAccount" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- $wide := include "furrow.uniqueName" . }}
{{- include "furrow.grant" (dict "root" . "name" (include "furrow.name" .) "namespace" .Release.Namespace "rules" (list "furrow.homeRules")) }}
{{- range uniq .Values.watchNamespaces }}
{{- include "furrow.grant" (dict "root" $ "name" $wide "namespace" . "rules" (list "furrow.workspaceRules")) }}
{{- else }}
{{- include "furrow.grant" (dict "root" . "name" (include "furrow.name" .) "rules" (list "furrow.workspaceRules" "furrow.policyRules")) }}
{{- end }}
{{- with include "furrow.admissionPolicy" . }}
{{- include "furrow.grant" (dict "root" $ "name" . "rules" (list "furrow.admissionRules")) }}
{{- end }}
