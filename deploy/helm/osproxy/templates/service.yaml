apiVersion: v1
kind: Service
metadata:
  name: {{ include "osproxy.name" . }}
  labels: {{- include "osproxy.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- if ne .Values.service.type "ClusterIP" }}
  externalTrafficPolicy: Local # the guard and the limits tell clients apart by address
  {{- end }}
  {{- with .Values.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{- toYaml . | nindent 4 }}
  {{- end }}
  selector: {{- include "osproxy.selector" . | nindent 4 }}
  ports:
    - {name: https, port: {{ .Values.service.port }}, targetPort: https}
---
# Metrics name users, so they stay off the Service that may face outwards.
apiVersion: v1
kind: Service
metadata:
  # This names the scrape job, in which the OsproxyDown alert looks for "osproxy".
  name: {{ include "osproxy.name" . | include "osproxy.qualify" }}-metrics
  labels: {{- include "osproxy.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector: {{- include "osproxy.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 5444, targetPort: metrics}
