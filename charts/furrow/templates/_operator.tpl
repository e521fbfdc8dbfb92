{{/* How the values reach the operator: as flags, variables and a CLI configuration. */}}

{{- define "furrow.args" -}}
- operator
- --namespace={{ .Release.Namespace }}
- --cache-dir=/var/cache/furrow
- --health-addr=0.0.0.0:8081
- --concurrency={{ int .Values.concurrency }}
{{- $budgets := include "furrow.budgets" . | fromYaml }}
- --provider-memory={{ int $budgets.providerMemory }}Mi
- --run-memory={{ int $budgets.runMemory }}Mi
- --cache-size={{ int $budgets.cache }}Mi
{{- with .Values.maxProviders }}
- --max-providers={{ int . }}
{{- end }}
- --aws-call-rate={{ int .Values.awsCallRate }}
- --drift-watch={{ ternary .Values.driftWatch.interval "0s" .Values.driftWatch.enabled }}
- --plan-timeout={{ .Values.planTimeout }}
- --apply-timeout={{ .Values.applyTimeout }}
- --grace-period={{ int .Values.terminationGracePeriodSeconds }}s
{{- if eq .Values.logFormat "json" }}
- --log-format=json
{{- end }}
{{- with .Values.watchNamespaces }}
- --watch-namespaces={{ uniq . | join "," }}
{{- end }}
{{- with .Values.defaultPolicy }}
{{- with .providers }}
- {{ print "--grant-providers=" (join "," .) | quote }}
{{- end }}
{{- with .provisioners }}
- --grant-provisioners={{ ternary "local-exec,remote-exec,file" (join "," .) (kindIs "bool" .) }}
{{- end }}
{{- if .operatorIdentity }}
- --grant-operator-identity
{{- end }}
{{- with .sourceHosts }}
- {{ print "--source-hosts=" (join "," .) | quote }}
{{- end }}
{{- end }}
{{- with .Values.sandbox.readable }}
- {{ print "--sandbox-read=" (join "," .) | quote }}
{{- end }}
{{- with .Values.defaultBucket }}
{{- with .name }}
- {{ print "--default-bucket=" . | quote }}
{{- end }}
{{- with .region }}
- {{ print "--default-bucket-region=" . | quote }}
{{- end }}
{{- with .dynamodbTable }}
- {{ print "--default-bucket-table=" . | quote }}
{{- end }}
{{- end }}
{{- if .Values.planPolicies }}
- --plan-policies=/mnt/policies/policies.json
{{- end }}
{{- with include "furrow.admissionPolicy" . }}
- --admission-policy={{ . }}
{{- end }}
{{- with .Values.archiveBucket }}
{{- with .name }}
- {{ print "--archive-bucket=" . | quote }}
{{- end }}
{{- with .region }}
- {{ print "--archive-bucket-region=" . | quote }}
{{- end }}
{{- with .prefix }}
- {{ print "--archive-prefix=" . | quote }}
{{- end }}
{{- end }}
{{- with .Values.console }}
{{- if .enabled }}
- {{ print "--console-url=" .url | quote }}
{{- end }}
{{- end }}
{{- with .Values.extraArgs }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* In MiB. The defaults are repeated here because `helm upgrade --reuse-values` brings no new ones. */}}
{{- define "furrow.budgets" -}}
{{- $defaults := dict "providerMemory" "1536Mi" "runMemory" "1Gi" "cache" "8Gi" }}
{{- range $name, $size := merge (deepCopy (.Values.budgets | default dict)) $defaults }}
{{ $name }}: {{ mul (regexFind "[0-9]+" $size) (ternary 1024 1 (hasSuffix "Gi" $size)) }}
{{- end }}
{{- end }}

{{/*
The operator itself gets 512 MiB of memory beside the budgets, and the working directories and /tmp
get 2 GiB of disk. Where only a limit is set, Kubernetes makes that the request.
*/}}
{{- define "furrow.resources" -}}
{{- $budgets := include "furrow.budgets" . | fromYaml }}
{{- $volume := .Values.cache.volume | default (dict "emptyDir" dict) }}
{{- $isEphemeral := and (not .Values.cache.persistence.enabled) (hasKey $volume "emptyDir") }}
{{- $memory := add (int $budgets.providerMemory) (int $budgets.runMemory) 512 }}
{{- $storage := ternary (add (int $budgets.cache) 2048) 1024 $isEphemeral }}
{{- $resources := deepCopy (.Values.resources | default dict) }}
{{- $requests := $resources.requests | default dict }}
{{- range $name, $size := dict "memory" $memory "ephemeral-storage" $storage }}
{{- $limit := get ($resources.limits | default dict) $name }}
{{- if not (or $limit (hasKey $requests $name)) }}
{{- $_ := set $requests $name (printf "%dMi" $size) }}
{{- end }}
{{- end }}
{{- set $resources "requests" $requests | toYaml }}
{{- end }}

{{- define "furrow.env" -}}
{{- $env := dict "HOME" "/tmp" "TMPDIR" "/tmp" }}
{{- if include "furrow.cliConfig" . }}
{{- $_ := set $env "TF_CLI_CONFIG_FILE" "/etc/furrow/cli.tfrc" }}
{{- end }}
{{- $env = merge $env (include "furrow.networkEnv" . | fromYaml) }}
{{- /* A variable that is listed twice would fail a server-side apply, so the user's replaces the chart's. */}}
{{- range .Values.env }}
{{- $_ := unset $env .name }}
{{- end }}
{{- $list := list }}
{{- range $name, $value := $env }}
{{- $list = append $list (dict "name" $name "value" $value) }}
{{- end }}
{{- concat $list (.Values.env | default list) | toYaml }}
{{- end }}

{{/* The proxy and the certificate authorities, as a map. The console gets these too. */}}
{{- define "furrow.networkEnv" -}}
{{- $env := dict }}
{{- with .Values.proxy }}
{{- if or .http .https }}
{{- /* The host in Flux's artifact URLs ends with a dot. The two link-local addresses are EC2's metadata service and EKS Pod Identity. */}}
{{- $direct := list "localhost" "127.0.0.1" ".svc" ".cluster.local" ".cluster.local." "169.254.169.254" "169.254.170.23" }}
{{- $direct = concat $direct (.noProxy | default list) | uniq | join "," }}
{{- range $name, $value := dict "HTTP_PROXY" .http "HTTPS_PROXY" .https "NO_PROXY" $direct }}
{{- if $value }}
{{- /* Git reads http_proxy in lower case only. */}}
{{- $env = merge $env (dict $name $value (lower $name) $value) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- if include "furrow.caVolume" . }}
{{- /* Without SSL_CERT_DIR, the file would replace the image's certificate authorities rather than add to them. */}}
{{- $env = merge $env (dict "SSL_CERT_FILE" (print "/mnt/ca/" .Values.caBundle.key) "SSL_CERT_DIR" "/etc/ssl/certs") }}
{{- end }}
{{- toYaml $env }}
{{- end }}

{{- define "furrow.cliConfig" -}}
{{- with .Values.providerMirror }}
{{- if or .volume .url -}}
provider_installation {
  {{- if .volume }}
  filesystem_mirror {
    path = "/mnt/providers"
    {{- with .include }}
    include = {{ toJson . }}
    {{- end }}
  }
  {{- end }}
  {{- if .url }}
  network_mirror {
    url = {{ print (trimSuffix "/" .url) "/" | quote }}
    {{- with .include }}
    include = {{ toJson . }}
    {{- end }}
  }
  {{- end }}
  {{- with .include }}
  direct {
    exclude = {{ toJson . }}
  }
  {{- end }}
}
{{- end }}
{{- end }}
{{- end }}

{{- define "furrow.caVolume" -}}
{{- with .Values.caBundle }}
{{- $items := list (dict "key" .key "path" .key) }}
{{- if .configMapName }}
{{- dict "configMap" (dict "name" .configMapName "items" $items) | toYaml }}
{{- else if .secretName }}
{{- dict "secret" (dict "secretName" .secretName "items" $items) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
