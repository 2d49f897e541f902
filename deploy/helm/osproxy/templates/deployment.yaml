apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "osproxy.name" . }}
  labels: {{- include "osproxy.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if .Values.store.url }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- else }}
  strategy:
    type: Recreate # the volume attaches to one node at a time
  {{- end }}
  selector:
    matchLabels: {{- include "osproxy.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "osproxy.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        checksum/config: {{ include "osproxy.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- with include "osproxy.serviceAccount" . }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: {{ .Values.serviceAccount.automount }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40 # the preStop sleep, then a drain of up to 28 s
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "hostAliases" }}
      {{- with get $.Values $key }}{{ dict $key . | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "osproxy.selector" . | nindent 14 }}
      containers:
        - name: osproxy
          image: {{ .Values.image | quote }}
          args: [serve, --config, /etc/osproxy/config.yaml]
          {{- with .Values.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: https, containerPort: 5443}
            - {name: metrics, containerPort: 5444}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until the Service has stopped sending here
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/osproxy, readOnly: true}
            - {name: state, mountPath: /var/lib/osproxy}
            {{- if .Values.kubeconfigKeySecret }}
            - {name: config, subPath: kubeconfig.key, mountPath: /var/lib/osproxy/kubeconfig.key, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          projected:
            defaultMode: 288 # 0440
            sources:
              - configMap: {name: {{ include "osproxy.name" . }}}
              - secret:
                  name: {{ include "osproxy.tlsSecret" . | quote }}
                  items: [{key: tls.crt, path: tls/tls.crt}, {key: tls.key, path: tls/tls.key}]
              {{- with .Values.upstreamCASecret }}
              - secret: {name: {{ quote . }}, items: [{key: ca.crt, path: upstream/ca.crt}]}
              {{- end }}
              {{- with .Values.store.passwordSecret }}
              - secret: {name: {{ quote . }}, items: [{key: password, path: store/password}]}
              {{- end }}
              {{- with .Values.store.caSecret }}
              - secret: {name: {{ quote . }}, items: [{key: ca.crt, path: store/ca.crt}]}
              {{- end }}
              {{- with .Values.kubeconfigKeySecret }}
              - secret: {name: {{ quote . }}, items: [{key: kubeconfig.key, path: kubeconfig.key}]}
              {{- end }}
        - name: state
          {{- if .Values.store.url }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default (include "osproxy.name" .) | quote }}
          {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
