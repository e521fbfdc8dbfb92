{{- $job := include "furrow.job" . }}
{{- with .Values.metrics }}

{{- if .service.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "furrow.metadata" $ | nindent 2 }}
  {{- with .service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- include "furrow.selector" $ | nindent 4 }}
  ports:
    - {name: metrics, port: 8081, targetPort: health}
{{- end }}

{{- if .serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "furrow.labelledMetadata" (dict "root" $ "labels" .serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "furrow.selector" $ | nindent 6 }}
  endpoints:
    - port: metrics
      path: /metrics
      interval: {{ .serviceMonitor.interval }}
      # Keeps the label `namespace` as the Workspace's namespace, and not the pod's.
      honorLabels: true
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ quote $job }}}
{{- end }}

{{- if .alerts.enabled }}
{{- $group := $.Files.Get "files/alerts.yaml" | replace `job="furrow"` (printf "job=%q" $job) | fromYaml | dig "groups" list | first }}
{{- $rules := dict }}
{{- range $group.rules }}
{{- $_ := set $rules .alert . }}
{{- end }}
{{- with $.Values.shards }}
{{- $_ := set $rules.FurrowDown "expr" (printf "(sum(furrow_leader{job=%q}) or vector(0)) < %d" $job (len . | add1)) }}
{{- end }}
{{- range .alerts.disabled }}
{{- if not (hasKey $rules .) }}
{{- fail (printf "metrics.alerts.disabled: %s is not one of %s" . (keys $rules | sortAlpha | join ", ")) }}
{{- end }}
{{- $_ := unset $rules . }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "furrow.labelledMetadata" (dict "root" $ "labels" .alerts.labels) | nindent 2 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules:
        {{- range $rules }}
        {{- list . | toYaml | nindent 8 }}
        {{- else }} []
        {{- end }}
{{- end }}

{{- if .dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "furrow.metadataOf" (dict "root" $ "name" (print (include "furrow.name" $) "-dashboard") "namespace" $.Release.Namespace "labels" .dashboard.labels) | nindent 2 }}
  {{- with .dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  furrow.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}

{{- end }}
