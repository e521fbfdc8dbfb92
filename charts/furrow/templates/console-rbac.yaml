{{- $console := .Values.console | default dict }}
{{- if $console.enabled }}
{{- $name := print (include "furrow.uniqueName" .) ":console" }}
{{- $account := dict "kind" "ServiceAccount" "name" (print (include "furrow.name" .) "-console") "namespace" .Release.Namespace }}
{{- /* The empty name stands for the whole cluster, where alone the right to impersonate can be given. */}}
{{- range $namespace := uniq ($console.readOnlyNamespaces | default (list "")) }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := include "furrow.metadataOf" (dict "root" $ "name" $name "namespace" $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- $metadata | nindent 2 }}
rules:
  {{- if $namespace }}
  - apiGroups: [furrow.dev]
    resources: [workspaces, repositories, approvals]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  {{- else }}
  {{- range $resource := list "users" "groups" }}
  {{- /* A rule without names would cover every name. */}}
  {{- with get $console $resource }}
  - apiGroups: [""]
    resources: [{{ $resource }}]
    resourceNames: {{ toJson . }}
    verbs: [impersonate]
  {{- end }}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects: [{{ toJson $account }}]
{{- end }}
{{- end }}
