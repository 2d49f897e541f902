# A Terraform Job behind an osproxy sidecar. Edit the lines marked CHANGE.
# It needs a Secret "openstack" of OS_* variables: see docs/kubernetes.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: terraform-osproxy
data:
  config.yaml: |
    listen: 127.0.0.1:5443
    admin_listen: 127.0.0.1:5444
    state_dir: /var/lib/osproxy/state
    upstream:
      auth_url: https://keystone.example.com:5000/v3 # CHANGE
    tls:
      bundle_file: /run/osproxy/bundle.pem
    # The cloud's own lockout_failure_attempts, if you know it. The store keeps the lowest ever given.
    # lockout: {threshold: 5}
    log:
      format: json
---
# Every retry of a Job is a new pod. This claim carries the count of failed logins
# from one to the next, and from one Job to the next: keep it when you delete the Job.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: terraform-osproxy
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
# CHANGE to your own module, with a backend for its state.
apiVersion: v1
kind: ConfigMap
metadata:
  name: terraform-module
data:
  main.tf: |
    terraform {
      required_providers {
        openstack = { source = "terraform-provider-openstack/openstack" }
      }
    }

    data "openstack_networking_secgroup_v2" "default" {
      name = "default"
    }

    output "default_security_group" {
      value = data.openstack_networking_secgroup_v2.default.id
    }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: terraform
spec:
  podReplacementPolicy: Failed # a retry waits until the last pod has let go of the claim
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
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
          # The kubelet cannot reach a pod's loopback, so the probes run inside.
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
      containers:
        - name: terraform
          image: hashicorp/terraform:1.13 # CHANGE
          workingDir: /workspace
          command:
            - sh
            - -ec
            - |
              cp -L /module/* .
              terraform init -input=false
              exec terraform apply -input=false -auto-approve
          envFrom:
            - secretRef: {name: openstack}
          env: # these win over the Secret's
            - {name: OS_AUTH_URL, value: "https://127.0.0.1:5443/v3"}
            - {name: OS_CACERT, value: /run/osproxy/bundle.pem}
            - {name: HOME, value: /workspace}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: osproxy-trust, mountPath: /run/osproxy, readOnly: true}
            - {name: module, mountPath: /module, readOnly: true}
            - {name: workspace, mountPath: /workspace}
      volumes:
        - {name: osproxy-config, configMap: {name: terraform-osproxy}}
        # The state contains the CA's key: never mount it in the app.
        - {name: osproxy-state, persistentVolumeClaim: {claimName: terraform-osproxy}}
        - {name: osproxy-trust, emptyDir: {}}
        - {name: module, configMap: {name: terraform-module}}
        - {name: workspace, emptyDir: {}}
