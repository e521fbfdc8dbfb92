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
    resources: [workspaces, repositories, modules, workspacepolicies, planpolicies, approvals, notifications]
    verbs: [get, list, watch]
  {{- if eq $role "edit" }}
  # Editors may not change a status, which only the operator writes, or a policy, which is for administrators.
  # Nor may they make Approvals, which have a role of their own.
  - apiGroups: [furrow.dev]
    resources: [workspaces, repositories, modules, notifications]
    verbs: [create, update, patch, delete, deletecollection]
  {{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "furrow.metadataOf" (dict "root" . "name" (print (include "furrow.name" .) "-approve")) | nindent 2 }}
rules:
  - apiGroups: [furrow.dev]
    resources: [workspaces, repositories, modules, planpolicies]
    verbs: [get, list, watch]
  # Deleting an Approval withdraws it.
  - apiGroups: [furrow.dev]
    resources: [approvals]
    verbs: [get, list, watch, create, delete]
  # Plans and logs are in ConfigMaps, whose names RBAC cannot match by a pattern.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "furrow.metadataOf" (dict "root" . "name" (print (include "furrow.name" .) "-override-window")) | nindent 2 }}
rules:
  # The admission policy asks for this verb. It is of use only together with the role for approving.
  - apiGroups: [furrow.dev]
    resources: [approvals]
    verbs: [override-window]
{{- end }}
