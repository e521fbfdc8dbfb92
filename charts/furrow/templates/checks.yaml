{{- /* Refuses values that contradict each other. The schema could refuse them too, but could not say why. */}}
{{- with .Values }}
{{- if and (not .defaultBucket.name) (or .defaultBucket.region .defaultBucket.dynamodbTable) }}
{{- fail "defaultBucket.region and defaultBucket.dynamodbTable need defaultBucket.name" }}
{{- end }}
{{- with .archiveBucket }}
{{- if and (not .name) (or .region .prefix) }}
{{- fail "archiveBucket.region and archiveBucket.prefix need archiveBucket.name" }}
{{- end }}
{{- end }}
{{- with .driftQueue }}
{{- $queues := .shards | default dict }}
{{- if or .url $queues }}
{{- if or (not .url) (ne (keys $queues | sortAlpha | join ",") ($.Values.shards | sortAlpha | join ",")) }}
{{- fail "set driftQueue.url, and in driftQueue.shards one queue for each name in shards" }}
{{- end }}
{{- if le (append (values $queues) .url | uniq | len) (len $queues) }}
{{- fail "shards must not share a drift queue, because each would take the other's events" }}
{{- end }}
{{- end }}
{{- end }}
{{- with .console }}
{{- if .enabled }}
{{- $oidc := .oidc | default dict }}
{{- if not .url }}
{{- fail "console.url is needed: the address at which people open the console" }}
{{- end }}
{{- if eq (empty $oidc.issuer) (empty .readOnlyNamespaces) }}
{{- fail "set console.oidc.issuer, or console.readOnlyNamespaces for a console without sign-in, and not both" }}
{{- end }}
{{- if and $oidc.issuer (not (and $oidc.clientId .users)) }}
{{- fail "console.oidc.issuer needs console.oidc.clientId, and in console.users the people who may sign in" }}
{{- end }}
{{- range concat (.users | default list) (.groups | default list) }}
{{- if or (hasPrefix "system:" .) (contains "," .) (ne (trim .) .) (empty .) }}
{{- fail (printf "the console cannot act as %q: a name must not start with system:, or have a comma or a space at its ends" .) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- if and .providerMirror.include (not (or .providerMirror.volume .providerMirror.url)) }}
{{- fail "providerMirror.include needs providerMirror.volume or providerMirror.url" }}
{{- end }}
{{- if and .cache.persistence.enabled .cache.volume }}
{{- fail "set cache.persistence.enabled or cache.volume, not both" }}
{{- end }}
{{- if and .cache.persistence.enabled (gt (int .replicas) 1) }}
{{- fail "cache.persistence serves one replica: for more, give cache.volume an ephemeral volume" }}
{{- end }}
{{- if and .shards (or .cache.volume.persistentVolumeClaim .cache.volume.hostPath) }}
{{- fail "shards must not share cache.volume: use cache.persistence, or an ephemeral volume" }}
{{- end }}
{{- if and .caBundle.configMapName .caBundle.secretName }}
{{- fail "set caBundle.configMapName or caBundle.secretName, not both" }}
{{- end }}
{{- if and .metrics.serviceMonitor.enabled (not .metrics.service.enabled) }}
{{- fail "metrics.serviceMonitor needs metrics.service.enabled" }}
{{- end }}
{{- end }}
