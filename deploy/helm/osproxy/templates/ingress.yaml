{{- if .Values.ingress.enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "osproxy.name" . }}
  labels: {{- include "osproxy.labels" . | nindent 4 }}
  {{- with .Values.ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls: # always, since logins carry passwords
    - hosts: [{{ quote .Values.ingress.host }}]
      secretName: {{ .Values.ingress.tlsSecret | default (include "osproxy.tlsSecret" .) | quote }}
  rules:
    - host: {{ quote .Values.ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "osproxy.name" . }}, port: {name: https}}
{{- end }}
