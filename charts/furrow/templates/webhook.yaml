{{- /* `helm upgrade --reuse-values` brings no new values, so any of these may be missing. */}}
{{- $webhook := .Values.webhook | default dict }}
{{- $name := print (include "furrow.name" .) "-webhook" }}
{{- $metadata := include "furrow.metadataOf" (dict "root" . "name" $name "namespace" .Release.Namespace) }}

{{- if dig "service" "enabled" true $webhook }}
---
apiVersion: v1
kind: Service
metadata:
  {{- $metadata | nindent 2 }}
  {{- with dig "service" "annotations" dict $webhook }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  # Any replica of any shard can take a webhook.
  selector:
    {{- include "furrow.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 80, targetPort: health}
{{- end }}

{{- with $webhook.ingress }}
{{- if .enabled }}
---
{{- $host := required "webhook.ingress.host is needed for the Ingress" .host }}
# The same port has the metrics, which stay inside the cluster.
{{ include "furrow.ingress" (dict "metadata" $metadata "values" . "host" $host "path" "/hooks" "service" $name "port" "webhook") }}
{{- end }}
{{- end }}
