{{- $config := include "furrow.cliConfig" . }}
{{- $ca := include "furrow.caVolume" . }}
{{- $mirror := .Values.providerMirror.volume }}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- if $config }}
{{- /* The operator reads its CLI configuration only at startup, so a change must restart the pod. */}}
{{- $_ := set $annotations "furrow.dev/config" (sha256sum $config) }}
{{- end }}
{{- with .Values.planPolicies }}
{{- $_ := set $annotations "furrow.dev/policies" (toJson . | sha256sum) }}
{{- end }}
{{- /* The main Deployment's selector is immutable, and matches every shard's pods too. That is harmless, because each Deployment manages only the pods that it owns. */}}
{{- range $shard := prepend .Values.shards "" }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "furrow.shardMetadata" (dict "root" . "shard" $shard) | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  # Until the old pod has ended, a new pod can neither become the leader nor mount the cache.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "furrow.selector" . | nindent 6 }}
      {{- with $shard }}
      furrow.dev/shard: {{ quote . }}
      {{- end }}
  template:
    metadata:
      labels:
        {{- include "furrow.labelsWith" (dict "root" . "labels" .Values.podLabels) | nindent 8 }}
        {{- with $shard }}
        furrow.dev/shard: {{ quote . }}
        {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "furrow.serviceAccount" . | quote }}
      terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "initContainers" }}
      {{- with index $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: furrow
          {{- include "furrow.image" . | nindent 10 }}
          args:
            {{- include "furrow.args" . | nindent 12 }}
            {{- with $shard }}
            - --shard={{ . }}
            {{- end }}
            {{- with .Values.driftQueue }}
            {{- with ternary .url (get (.shards | default dict) $shard) (empty $shard) }}
            - {{ print "--drift-queue=" . | quote }}
            {{- end }}
            {{- end }}
          env:
            {{- include "furrow.env" . | nindent 12 }}
          {{- with .Values.envFrom }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: health
              containerPort: 8081
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          # The probe tolerates two minutes of failures, because a restart interrupts every apply.
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            {{- include "furrow.resources" . | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/furrow}
            - {name: tmp, mountPath: /tmp}
            {{- if $config }}
            - {name: config, mountPath: /etc/furrow, readOnly: true}
            {{- end }}
            {{- if .Values.planPolicies }}
            - {name: policies, mountPath: /mnt/policies, readOnly: true}
            {{- end }}
            {{- if $mirror }}
            - {name: providers, mountPath: /mnt/providers, readOnly: true}
            {{- end }}
            {{- if $ca }}
            - {name: ca-bundle, mountPath: /mnt/ca, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: cache
          {{- if .Values.cache.persistence.enabled }}
          persistentVolumeClaim:
            claimName: {{ include "furrow.shardName" (dict "root" . "shard" $shard) }}
          {{- else }}
          {{- .Values.cache.volume | default (dict "emptyDir" dict) | toYaml | nindent 10 }}
          {{- end }}
        - name: tmp
          emptyDir: {}
        {{- if $config }}
        - name: config
          configMap:
            name: {{ include "furrow.name" . }}
        {{- end }}
        {{- if .Values.planPolicies }}
        - name: policies
          configMap:
            name: {{ include "furrow.name" . }}-policies
        {{- end }}
        {{- with $mirror }}
        - name: providers
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- with $ca }}
        - name: ca-bundle
          {{- . | nindent 10 }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
