{{- define "furrow.name" -}}
{{ ternary .Release.Name (printf "%s-furrow" .Release.Name) (contains "furrow" .Release.Name) }}
{{- end }}

{{- define "furrow.selector" -}}
app.kubernetes.io/name: furrow
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "furrow.labels" -}}
{{ include "furrow.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The common labels, merged with further ones. Takes a dict with root and labels. */}}
{{- define "furrow.labelsWith" -}}
{{ merge (include "furrow.labels" .root | fromYaml) (.labels | default dict) | toYaml }}
{{- end }}

{{/* A name for objects outside the release's namespace, where two releases with the same name could collide. */}}
{{- define "furrow.uniqueName" -}}
{{ include "furrow.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "furrow.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "furrow.name" .) }}
{{- end }}

{{/* An object's metadata. Takes a dict with root and name, and optionally namespace and labels. */}}
{{- define "furrow.metadataOf" -}}
name: {{ .name | quote }}
{{- with .namespace }}
namespace: {{ quote . }}
{{- end }}
labels:
  {{- include "furrow.labelsWith" . | nindent 2 }}
{{- end }}

{{- define "furrow.metadata" -}}
{{ include "furrow.labelledMetadata" (dict "root" .) }}
{{- end }}

{{/* Like furrow.metadata, with further labels. Takes a dict with root and labels. */}}
{{- define "furrow.labelledMetadata" -}}
{{ include "furrow.metadataOf" (dict "root" .root "name" (include "furrow.name" .root) "namespace" .root.Release.Namespace "labels" .labels) }}
{{- end }}

{{/* The next two templates take a dict with root and shard. shard is empty for the main Deployment. */}}
{{- define "furrow.shardName" -}}
{{ list (include "furrow.name" .root) .shard | compact | join "-" }}
{{- end }}

{{- define "furrow.shardMetadata" -}}
{{ include "furrow.metadataOf" (dict "root" .root "name" (include "furrow.shardName" .) "namespace" .root.Release.Namespace) }}
{{- end }}

{{- define "furrow.job" -}}
{{ .Values.metrics.job | default (print .Release.Namespace "/" (include "furrow.name" .)) }}
{{- end }}

{{/* Whether a CRD exists in the cluster and does not belong to this release. Takes a dict with root and name. */}}
{{- define "furrow.isForeign" -}}
{{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" .name }}
{{- $notes := .metadata.annotations | default dict }}
{{- $owner := list (get $notes "meta.helm.sh/release-namespace") (get $notes "meta.helm.sh/release-name") }}
{{- if not (deepEqual $owner (list $.root.Release.Namespace $.root.Release.Name)) }}true{{ end }}
{{- end }}
{{- end }}

{{/* The name of the admission policy for Approvals, or nothing if the release has none. */}}
{{- define "furrow.admissionPolicy" -}}
{{- $wanted := (.Values.approvals | default dict).admissionPolicy }}
{{- if kindIs "invalid" $wanted }}
{{- $isServed := .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy" }}
{{- $wanted = and (not .Values.watchNamespaces) (or $isServed (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version)) }}
{{- end }}
{{- if $wanted }}{{ include "furrow.name" . }}-approvals.{{ .Release.Namespace }}{{ end }}
{{- end }}

{{- define "furrow.image" -}}
{{- with .Values.image -}}
image: {{ print .repository ":" (.tag | default $.Chart.AppVersion) (and .digest (print "@" .digest) | default "") | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{/* Takes a dict with metadata, the Ingress's own values, host, path, service and the name of its port. */}}
{{- define "furrow.ingress" -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- .metadata | nindent 2 }}
  {{- with .values.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .values.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .values.tlsSecretName }}
  tls:
    - hosts: [{{ quote $.host }}]
      secretName: {{ quote . }}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: {{ .path }}
            pathType: Prefix
            backend:
              service: {name: {{ quote .service }}, port: {name: {{ .port }}}}
{{- end }}
