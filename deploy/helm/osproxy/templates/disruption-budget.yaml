apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "osproxy.name" . }}
  labels: {{- include "osproxy.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1 # minAvailable would let a lone replica block a node's drain
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "osproxy.selector" . | nindent 6 }}
