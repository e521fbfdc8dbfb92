{{- /* Helm never upgrades what is in a chart's crds folder, so the CRDs are templates. */}}
{{- if .Values.crds.install }}
{{- range .Files.Get "files/crds.yaml" | splitList "\n---\n" | rest }}
{{- $crd := fromYaml . }}
{{- if or $.Values.crds.adopt (not (include "furrow.isForeign" (dict "root" $ "name" $crd.metadata.name))) }}
{{- /* Deleting the CRD would delete every Workspace, and destroy the resources of those with deletionPolicy Destroy. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" "kustomize.toolkit.fluxcd.io/prune" "disabled" }}
{{- $_ := set $crd.metadata "annotations" $keep }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
