//go:build e2e

package deploy_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
)

// cluster is a kube-apiserver on etcd, with no controllers and no nodes.
type cluster struct{ env []string }

func startCluster(t *testing.T) cluster {
	t.Helper()
	lab, env, token := harness.FindLab(t), harness.BareEnv(t), harness.UniqueName("token")
	etcd, peer, api := harness.FreeAddress(t), "http://"+harness.FreeAddress(t), harness.FreeAddress(t)
	harness.Start(t, env, "etcd", "--name=only", "--initial-cluster=only="+peer,
		"--listen-client-urls=http://"+etcd, "--advertise-client-urls=http://"+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer).AwaitListener(t, etcd)
	host, port, _ := net.SplitHostPort(api)
	harness.Start(t, env, "kube-apiserver", "--etcd-servers=http://"+etcd,
		"--bind-address="+host, "--advertise-address="+host, "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--tls-cert-file="+lab.CertFile, "--tls-private-key-file="+lab.KeyFile,
		"--service-account-issuer=https://"+api, "--service-account-key-file="+lab.CertFile,
		"--service-account-signing-key-file="+lab.KeyFile, "--service-cluster-ip-range=10.96.0.0/24",
		"--authorization-mode=RBAC", "--token-auth-file="+harness.WriteFile(t, "tokens", token+",admin,1,system:masters\n"),
	).AwaitListener(t, api)
	harness.Eventually(t, "the API server", func() bool {
		return lab.Do(t, http.MethodGet, "https://"+api+"/readyz", "").Status == http.StatusOK
	})
	return cluster{append(env, "KUBECONFIG="+harness.WriteFile(t, "kubeconfig", fmt.Sprintf(`
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: {token: %s}}]
contexts: [{name: test, context: {cluster: test, user: test, namespace: restricted}}]
current-context: test`, api, lab.CAFile, token)))}
}

func (c cluster) kubectl(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return harness.Run(t, c.env, "kubectl", append(args, "--warnings-as-errors")...)
}

func (c cluster) create(t *testing.T, text string) harness.Result {
	t.Helper()
	return c.kubectl(t, "create", "--validate=strict", "-f", harness.WriteFile(t, "objects.yaml", text))
}

const restrictedNamespace = `
apiVersion: v1
kind: Namespace
metadata:
  name: restricted
  labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: default}
`

// customResource declares another project's kind, with no schema.
func customResource(group, kind string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]ss.%[1]s}
spec:
  group: %[1]s
  names: {kind: %[2]s, plural: %[3]ss}
  scope: Namespaced
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`, group, kind, strings.ToLower(kind))
}

// checkUsualValues installs a release, and finds each value where the API server has put it.
func checkUsualValues(t *testing.T, c cluster) {
	t.Helper()
	notes := harness.Run(t, c.env, "helm", "install", "usual", chart(), "--set", withUsualValues).OK(t)
	mustContain(t, "the chart's notes", notes, "OS_AUTH_URL=https://osproxy.example.com/v3")
	const pod = ".spec.template.spec"
	for object, fields := range map[string]map[string]string{
		"deployment/front": {
			".spec.template.metadata.labels.team":                                           "infra",
			".spec.selector.matchLabels.team":                                               "",
			pod + ".serviceAccountName":                                                     "front",
			pod + ".automountServiceAccountToken":                                           "false",
			pod + ".securityContext['runAsUser','runAsGroup']":                              "65532 1000",
			pod + ".containers[0].securityContext['runAsNonRoot','readOnlyRootFilesystem']": "true true",
			pod + ".hostAliases[0].hostnames[0]":                                            "keystone",
		},
		"serviceaccount/front":          {".metadata.annotations.role": "none"},
		"service/front":                 {".spec.loadBalancerSourceRanges[*]": "192.0.2.0/24"},
		"service/front-osproxy-metrics": {".spec.ports[0].name": "metrics"}, // the name that OsproxyDown needs
		"certificate/front":             {".spec.secretName": "front-tls", ".spec.dnsNames[-1:]": "osproxy.example.com"},
		"ingress/front": {
			".spec.ingressClassName":                       "edge",
			".spec.tls[0].secretName":                      "front-tls",
			".spec.rules[0].host":                          "osproxy.example.com",
			".spec.rules[0].http.paths[0].backend.service": `{"name":"front","port":{"name":"https"}}`,
		},
		"networkpolicy/front": {
			`.spec.podSelector.matchLabels.app\.kubernetes\.io/instance`: "usual",
			".spec.ingress[*].ports[*].port":                             "https metrics",
			".spec.ingress[*].from[*].podSelector.matchLabels.app":       "edge prometheus",
		},
	} {
		var template, want string
		for field, value := range fields {
			template, want = template+"{"+field+"};", want+value+";"
		}
		if got := c.kubectl(t, "get", object, "-o", "jsonpath="+template).OK(t); got != want {
			t.Errorf("%s has %s at %s, want %s", object, got, template, want)
		}
	}
}

func TestRestrictedPodSecurityAdmitsEveryPod(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.create(t, restrictedNamespace+customResource("cert-manager.io", "Certificate")+
		customResource("monitoring.coreos.com", "ServiceMonitor")+customResource("monitoring.coreos.com", "PrometheusRule")).OK(t)
	c.kubectl(t, "wait", "crd", "--all", "--for=condition=Established").OK(t)

	c.kubectl(t, "apply", "--validate=strict", "-f", source("deploy/kubernetes")).OK(t)
	notes := harness.Run(t, c.env, "helm", "install", "small", chart(), "--set", withSecret).OK(t)
	mustContain(t, "the chart's notes", notes, "OS_AUTH_URL=https://small-osproxy.restricted.svc:443/v3")
	c.create(t, renderChart(t, withEverything)).OK(t)
	// The way from one replica on a volume to several on a store.
	harness.Run(t, c.env, "helm", "upgrade", "small", chart(), "--set", withEverything).OK(t)
	c.create(t, tool(t, "helm", "template", "lone", chart(), "--set", withSecret).OK(t)).OK(t)

	checkUsualValues(t, c)

	// Pod Security only warns of a workload; it refuses the pods.
	type workloads struct {
		Items []struct {
			Metadata struct{ Name string }
			Spec     struct {
				Template struct{ Spec json.RawMessage }
			}
		}
	}
	found := fromJSON[workloads](t, c.kubectl(t, "get", "jobs,deployments", "-o", "json").OK(t)).Items
	examples, err := filepath.Glob(source("deploy/kubernetes/*.yaml"))
	harness.Check(t, err)
	if want := len(examples) + 4; len(found) != want {
		t.Fatalf("%d workloads, want %d", len(found), want)
	}
	for _, workload := range found {
		pod := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": %q}, "spec": %s}`,
			workload.Metadata.Name, workload.Spec.Template.Spec)
		c.create(t, pod).OK(t)
		asRoot := strings.Replace(pod, `"runAsUser": 65532`, `"runAsUser": 0`, 1)
		c.create(t, asRoot).Fails(t, "Forbidden", `violates PodSecurity "restricted:latest"`)
	}

	harness.Run(t, c.env, "helm", "uninstall", "small").OK(t)
	c.kubectl(t, "get", "persistentvolumeclaim/small-osproxy").OK(t)
}
