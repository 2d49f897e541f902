{{- if not (or .Values.store.url .Values.persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "osproxy.name" . }}
  labels: {{- include "osproxy.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep # Keystone remembers failures after a reinstall too
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.persistence.size }}}
{{- end }}
