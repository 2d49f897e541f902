# A controller whose auth URL cannot be changed, as in Gardener: `osproxy exec` wraps
# its command, and its Secret stays as it is. Edit the lines marked CHANGE, and see
# docs/kubernetes.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: wrapped-osproxy
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wrapped
spec:
  replicas: 1 # more need --store in place of the claim
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: wrapped}
  template:
    metadata:
      labels: {app.kubernetes.io/name: wrapped}
    spec:
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: osproxy
          image: osproxy # CHANGE
          args: [copy, /opt/osproxy/osproxy]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: osproxy, mountPath: /opt/osproxy}
      containers:
        - name: controller
          image: controller # CHANGE
          command:
            - /opt/osproxy/osproxy
            - exec
            - --state-dir=/var/lib/osproxy/state
            # The cloud's own lockout_failure_attempts, if you know it. The store keeps the lowest ever given.
            # - --lockout-threshold=5
            - --log-format=json
            - --
            - /controller # CHANGE to the image's own entrypoint; args stay as they are
          args: [--cloud-config=/etc/openstack/cloud.conf]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: osproxy, mountPath: /opt/osproxy, readOnly: true}
            - {name: osproxy-state, mountPath: /var/lib/osproxy}
            - {name: tmp, mountPath: /tmp}
            - {name: cloud-conf, mountPath: /etc/openstack, readOnly: true}
      volumes:
        - {name: osproxy, emptyDir: {}}
        - {name: tmp, emptyDir: {}} # for the run's CA bundle and launchers
        # Carries the count of failed logins across restarts and rollouts.
        - {name: osproxy-state, persistentVolumeClaim: {claimName: wrapped-osproxy}}
        - {name: cloud-conf, secret: {secretName: cloud-conf}} # CHANGE
