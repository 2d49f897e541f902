{{- /* alerts.yaml and dashboards/ are links into deploy/; helm package copies what they point to. */}}
{{- $unlinked := "the chart's links to deploy/prometheus and deploy/grafana are broken: check out with symbolic links, or use a packaged chart" }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "osproxy.name" . }}
  labels: {{- include "osproxy.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "osproxy.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      honorLabels: true # or the Operator's "service" label displaces osproxy's
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "osproxy.name" . }}
  labels: {{- include "osproxy.labels" . | nindent 4 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups: {{- (.Files.Get "alerts.yaml" | fromYaml).groups | required $unlinked | toYaml | nindent 4 }}
{{- end }}
{{- if .Values.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "osproxy.name" . }}-grafana
  labels: {{- include "osproxy.labels" . | nindent 4 }}
    {{- with .Values.dashboards.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  {{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
  osproxy-{{ base $path }}: {{ $.Files.Get $path | toJson }}
  {{- else }}
  {{- fail $unlinked }}
  {{- end }}
{{- end }}
