apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "osproxy.name" . }}
  labels: {{- include "osproxy.labels" . | nindent 4 }}
data:
  config.yaml: | {{- include "osproxy.config" . | nindent 4 }}
