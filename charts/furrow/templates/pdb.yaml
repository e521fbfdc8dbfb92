{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "furrow.metadata" . | nindent 2 }}
spec:
  # With one replica, minAvailable would block every drain.
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "furrow.selector" . | nindent 6 }}
{{- end }}
