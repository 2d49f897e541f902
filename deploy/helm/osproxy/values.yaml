# Required: an image built from the Dockerfile, with its tag or digest.
image: ""
imagePullSecrets: []

# More than one needs store.url.
replicas: 1

# osproxy's config file (docs/configuration.md). The chart sets the listeners,
# the state folder, the store and the paths of certificates.
config:
  upstream:
    auth_url: "" # required
  lockout:
    threshold: 5 # the cloud's own lockout_failure_attempts
  log:
    format: json

# A Secret whose ca.crt signs the cloud's certificates, if no public CA does.
upstreamCASecret: ""

# The gateway's certificate. Set existingSecret or certManager.issuerRef.
tls:
  existingSecret: "" # of type kubernetes.io/tls
  certManager:
    issuerRef: {} # such as {name: internal-ca, kind: ClusterIssuer}
    dnsNames: [] # in place of the Service's names, which a public CA cannot sign

# Valkey or Redis, for the state that replicas share.
store:
  url: "" # redis:// or rediss://, without the password
  passwordSecret: "" # a Secret with the key "password"
  caSecret: "" # a Secret with the key "ca.crt"

# With a store, the kubeconfig fix needs one encryption key for all pods: a Secret
# with the key "kubeconfig.key", such as the output of `openssl rand -hex 32`.
kubeconfigKeySecret: ""

# With no store, the state is on a volume. Uninstalling keeps it.
persistence:
  existingClaim: ""
  storageClass: ""
  size: 1Gi

service:
  type: ClusterIP
  port: 443
  annotations: {}

# These two need the Prometheus Operator. Give them the labels that it selects.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}
env: [] # such as HTTPS_PROXY
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
