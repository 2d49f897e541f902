{{/* Takes a name, and makes it contain "osproxy". */}}
{{- define "osproxy.qualify" -}}
{{- if contains "osproxy" . -}}
{{ . }}
{{- else -}}
{{ . | trunc 47 | trimSuffix "-" }}-osproxy
{{- end -}}
{{- end }}

{{- define "osproxy.name" -}}
{{ .Values.fullnameOverride | default (include "osproxy.qualify" .Release.Name) }}
{{- end }}

{{- define "osproxy.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (ternary (include "osproxy.name" .) "" .Values.serviceAccount.create) }}
{{- end }}

{{- define "osproxy.selector" -}}
app.kubernetes.io/name: osproxy
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "osproxy.labels" -}}
{{ include "osproxy.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "osproxy.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (printf "%s-tls" (include "osproxy.name" .)) }}
{{- end }}

{{/* The config file: the user's settings, with those that the pod's layout fixes. */}}
{{- define "osproxy.config" -}}
{{- $fixed := dict "listen" ":5443" "admin_listen" ":5444" "state_dir" "/var/lib/osproxy" -}}
{{- $_ := set $fixed "tls" (dict "cert_file" "/etc/osproxy/tls/tls.crt" "key_file" "/etc/osproxy/tls/tls.key") -}}
{{- if .Values.upstreamCASecret }}{{ $_ = set $fixed "upstream" (dict "ca_file" "/etc/osproxy/upstream/ca.crt") }}{{ end -}}
{{- with .Values.store.url }}{{ $_ = set $fixed "store" . }}{{ end -}}
{{- if .Values.store.passwordSecret }}{{ $_ = set $fixed "store_password_file" "/etc/osproxy/store/password" }}{{ end -}}
{{- if .Values.store.caSecret }}{{ $_ = set $fixed "store_ca_file" "/etc/osproxy/store/ca.crt" }}{{ end -}}
{{ mergeOverwrite (deepCopy .Values.config) $fixed | toYaml }}
{{- end }}
