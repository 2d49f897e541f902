# Required: an image built from the Dockerfile, with its tag or digest.
image: ""
imagePullSecrets: []
fullnameOverride: ""

# More than one needs store.url.
replicas: 1

# osproxy's config file (docs/configuration.md). The chart sets the listeners,
# the state folder, the store and the paths of certificates.
config:
  upstream:
    auth_url: "" # required
  # The cloud's own lockout_failure_attempts, if you know it. The store keeps the lowest ever given.
  # lockout: {threshold: 5}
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
  loadBalancerSourceRanges: []

# Needs config.trusted_proxies. Give the controller's own annotations for an HTTPS
# backend, for bodies of any size, and for answers that take minutes.
ingress:
  enabled: false
  className: ""
  annotations: {}
  host: ""
  tlsSecret: "" # by default the gateway's own certificate

# Who may connect, as a NetworkPolicy's "from". What the gateway sends is not limited.
networkPolicy:
  enabled: false
  clientsFrom: [] # empty is anyone
  metricsFrom: [] # empty is nobody

# osproxy never calls the Kubernetes API.
serviceAccount:
  create: false
  name: ""
  annotations: {}
  automount: false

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
# Such as a Secret for config.upstream.cert_file and key_file.
extraVolumes: []
extraVolumeMounts: []
# Where the platform assigns ids, as OpenShift does, set the three to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
podLabels: {}
podAnnotations: {}
hostAliases: []
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
