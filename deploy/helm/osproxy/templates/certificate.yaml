{{- if .Values.tls.certManager.issuerRef }}
{{- $name := include "osproxy.name" . }}
{{- $host := printf "%s.%s" $name .Release.Namespace }}
{{- $inCluster := list $name $host (printf "%s.svc" $host) (printf "%s.svc.cluster.local" $host) }}
{{- $names := .Values.tls.certManager.dnsNames | default $inCluster }}
{{- if and .Values.ingress.enabled (not .Values.ingress.tlsSecret) }}{{ $names = append $names .Values.ingress.host | uniq }}{{ end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  labels: {{- include "osproxy.labels" . | nindent 4 }}
spec:
  secretName: {{ include "osproxy.tlsSecret" . }}
  issuerRef: {{- toYaml .Values.tls.certManager.issuerRef | nindent 4 }}
  dnsNames: {{- toYaml $names | nindent 4 }}
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  usages: [digital signature, server auth]
{{- end }}
