{{- if and .Values.userRoles.create (not .Values.watchNamespaces) }}
{{- range $role, $joins := dict "view" (list "view" "edit" "admin") "edit" (list "edit" "admin") }}
{{- $labels := dict }}
{{- range ternary $joins list $.Values.userRoles.aggregate }}
{{- $_ := set $labels (print "rbac.authorization.k8s.io/aggregate-to-" .) "true" }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "furrow.metadataOf" (dict "root" $ "name" (print (include "furrow.name" $) "-" $role) "labels" $labels) | nindent 2 }}
rules:
  - apiGroups: [furrow.dev]
    resources: [workspaces, repositories, modules, workspacepolicies]
    verbs: [get, list, watch]
  {{- if eq $role "edit" }}
  # Editors may not change a status, which only the operator writes, or a WorkspacePolicy, which is for administrators.
  - apiGroups: [furrow.dev]
    resources: [workspaces, repositories, modules]
    verbs: [create, update, patch, delete, deletecollection]
  {{- end }}
{{- end }}
{{- end }}
