{{- /* `helm upgrade --reuse-values` brings no new values, so any of these may be missing. */}}
{{- $console := .Values.console | default dict }}
{{- if $console.enabled }}
{{- $oidc := $console.oidc | default dict }}
{{- $name := print (include "furrow.name" .) "-console" }}
{{- $metadata := include "furrow.metadataOf" (dict "root" . "name" $name "namespace" .Release.Namespace) }}
{{- /* Its own name keeps its pods out of the operator's Deployment, Services and disruption budget. */}}
{{- $selector := dict "app.kubernetes.io/name" "furrow-console" "app.kubernetes.io/instance" .Release.Name }}
{{- $ca := include "furrow.caVolume" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- $metadata | nindent 2 }}
spec:
  # The key of the sessions is in the pod's memory, so a second pod could not read them.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (deepCopy $selector) (include "furrow.labels" . | fromYaml) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ quote $name }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with index $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: console
          {{- include "furrow.image" . | nindent 10 }}
          args:
            - console
            - --listen=0.0.0.0:8080
            {{- $flags := dict
              "url" $console.url
              "oidc-issuer" $oidc.issuer
              "oidc-client-id" $oidc.clientId
              "oidc-scopes" (join "," $oidc.scopes)
              "oidc-username-claim" $oidc.usernameClaim
              "oidc-username-prefix" $oidc.usernamePrefix
              "oidc-groups-claim" $oidc.groupsClaim
              "oidc-groups-prefix" $oidc.groupsPrefix
              "users" (join "," $console.users)
              "groups" (join "," $console.groups)
              "namespaces" (and $oidc.issuer (join "," ($console.namespaces | default .Values.watchNamespaces)))
              "read-only-namespaces" (join "," $console.readOnlyNamespaces) }}
            {{- range $flag, $value := $flags }}
            {{- with $value }}
            - {{ print "--" $flag "=" . | quote }}
            {{- end }}
            {{- end }}
          env:
            {{- range $variable, $value := include "furrow.networkEnv" . | fromYaml }}
            - {name: {{ $variable }}, value: {{ quote $value }}}
            {{- end }}
            {{- with $oidc.clientSecretName }}
            - name: FURROW_OIDC_CLIENT_SECRET
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: clientSecret}
            {{- end }}
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            {{- toYaml ($console.resources | default dict) | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
      {{- with $ca }}
          volumeMounts:
            - {name: ca-bundle, mountPath: /mnt/ca, readOnly: true}
      volumes:
        - name: ca-bundle
          {{- . | nindent 10 }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- $metadata | nindent 2 }}
spec:
  selector:
    {{- toYaml $selector | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- with $console.ingress }}
{{- if .enabled }}
---
{{ include "furrow.ingress" (dict "metadata" $metadata "values" . "host" (urlParse $console.url).hostname "path" "/" "service" $name "port" "http") }}
{{- end }}
{{- end }}
{{- end }}
