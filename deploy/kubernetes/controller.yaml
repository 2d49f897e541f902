# A controller that reads cloud.conf, behind an osproxy sidecar. Edit the lines
# marked CHANGE, and see docs/kubernetes.md. To keep the controller working through
# a rotation of its password, uncomment the two lines marked FOLLOW: see docs/following.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: controller-osproxy
data:
  config.yaml: |
    listen: 127.0.0.1:5443
    state_dir: /var/lib/osproxy/state
    upstream:
      auth_url: https://keystone.example.com:5000/v3 # CHANGE
    tls:
      bundle_file: /run/osproxy/bundle.pem
    # The cloud's own lockout_failure_attempts, if you know it. The store keeps the lowest ever given.
    # lockout: {threshold: 5}
    # login: {follow: [/etc/openstack/cloud.conf]} # FOLLOW
    log:
      format: json
---
# Carries the count of failed logins across rollouts and evictions.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: controller-osproxy
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: v1
kind: Secret
metadata:
  name: controller-cloud-conf
stringData:
  # CHANGE all but auth-url and ca-file, and keep the result out of version control.
  cloud.conf: |
    [Global]
    auth-url = https://127.0.0.1:5443/v3
    ca-file = /run/osproxy/bundle.pem
    username = USERNAME
    password = PASSWORD
    tenant-name = PROJECT
    domain-name = Default
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller
spec:
  replicas: 1 # more need a shared store in place of the claim
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: controller}
    spec:
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch # or each mount widens the mode of the CA's key
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: osproxy
          image: osproxy # CHANGE
          restartPolicy: Always # a sidecar: started before the app, stopped after it
          args: [serve, --config, /etc/osproxy/config.yaml]
          # Metrics are on the pod's address, for Prometheus. The proxy itself is not.
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: OSPROXY_ADMIN_LISTEN, value: "[$(POD_IP)]:5444"}
          ports:
            - {name: osproxy-metrics, containerPort: 5444}
          startupProbe:
            exec: {command: [/osproxy, probe, --config, /etc/osproxy/config.yaml]}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            exec: {command: [/osproxy, probe, --config, /etc/osproxy/config.yaml]}
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: osproxy-config, mountPath: /etc/osproxy, readOnly: true}
            - {name: osproxy-state, mountPath: /var/lib/osproxy}
            - {name: osproxy-trust, mountPath: /run/osproxy}
            # The whole folder: a subPath never updates.
            # - {name: cloud-conf, mountPath: /etc/openstack, readOnly: true} # FOLLOW
      containers:
        - name: controller
          image: controller # CHANGE
          args: [--cloud-config=/etc/openstack/cloud.conf]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: osproxy-trust, mountPath: /run/osproxy, readOnly: true}
            - {name: cloud-conf, mountPath: /etc/openstack, readOnly: true}
      volumes:
        - {name: osproxy-config, configMap: {name: controller-osproxy}}
        # The state contains the CA's key: never mount it in the app.
        - {name: osproxy-state, persistentVolumeClaim: {claimName: controller-osproxy}}
        - {name: osproxy-trust, emptyDir: {}}
        - {name: cloud-conf, secret: {secretName: controller-cloud-conf}}
