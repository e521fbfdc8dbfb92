{{- with include "furrow.cliConfig" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "furrow.metadata" $ | nindent 2 }}
data:
  cli.tfrc: |
    {{- . | nindent 4 }}
{{- end }}
{{- with .Values.planPolicies }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "furrow.metadataOf" (dict "root" $ "name" (print (include "furrow.name" $) "-policies") "namespace" $.Release.Namespace) | nindent 2 }}
data:
  policies.json: {{ toPrettyJson . | quote }}
{{- end }}
