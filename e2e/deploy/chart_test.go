//go:build e2e

package deploy_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/internal/testkit/valkeytest"
)

// Values for the chart, as --set takes them.
const (
	required       = "image=osproxy:test,config.upstream.auth_url=" + exampleCloud
	withSecret     = required + ",tls.existingSecret=gateway-tls"
	withEverything = required + ",tls.certManager.issuerRef.name=ca,upstreamCASecret=cloud,replicas=3," +
		"store.url=rediss://valkey:6379,store.passwordSecret=valkey,store.caSecret=valkey,service.type=LoadBalancer," +
		"serviceMonitor.enabled=true,prometheusRule.enabled=true,prometheusRule.labels.release=p,dashboards.enabled=true," +
		"nodeSelector.role=infra,tolerations[0].operator=Exists,imagePullSecrets[0].name=pull,podAnnotations.a=b," +
		"env[0].name=NO_PROXY,env[0].value=valkey,config.fixes[0]=kubeconfig,kubeconfigKeySecret=key"
)

func chart() string { return source("deploy/helm/osproxy") }

func renderChart(t *testing.T, values string) string {
	t.Helper()
	return tool(t, "helm", "template", "gateway", chart(), "--set", values).OK(t)
}

func secret(name, key, value string, more ...string) string {
	text := fmt.Sprintf("\n---\nkind: Secret\nmetadata: {name: %s}\nstringData:\n", name)
	for pairs := append([]string{key, value}, more...); len(pairs) > 0; pairs = pairs[2:] {
		text += fmt.Sprintf("  %s: %q\n", pairs[0], pairs[1])
	}
	return text
}

func tlsSecret(t *testing.T) string {
	t.Helper()
	lab := harness.FindLab(t)
	return secret("gateway-tls", "tls.crt", harness.ReadFile(t, lab.CertFile), "tls.key", harness.ReadFile(t, lab.KeyFile))
}

func TestChartRefusesUnsafeOrIncompleteValues(t *testing.T) {
	t.Parallel()
	for values, complaint := range map[string]string{
		withSecret + ",replicas=2":                        "more than one replica needs store.url",
		withSecret + ",store.url=redis://:hunter2@valkey": "store.passwordSecret",
		withSecret + ",config.state_dir=/tmp":             "remove config.state_dir",
		withSecret + ",replicaCount=2":                    "replicaCount",
		withSecret + ",tls.certManager.issuerRef.name=ca": "exactly one of",
		withSecret + ",image=":                            "set image",
		withSecret + ",config.upstream.auth_url=":         "set config.upstream.auth_url",
		withEverything + ",kubeconfigKeySecret=":          "needs kubeconfigKeySecret",
		required:                                          "exactly one of",
	} {
		tool(t, "helm", "template", chart(), "--set", values).Fails(t, complaint)
	}
}

func TestPackagedChartCarriesTheAlertsAndDashboards(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tool(t, "helm", "lint", "--strict", chart(), "--set", withEverything).OK(t)
	tool(t, "helm", "package", chart(), "--version=1.2.3", "--destination", dir).OK(t)
	rendered := parseManifest(t, tool(t, "helm", "template", "gateway", filepath.Join(dir, "osproxy-1.2.3.tgz"), "--set", withEverything).OK(t))

	if got := rendered.find(t, "PrometheusRule", "").Spec.alertGroups; !reflect.DeepEqual(got, shippedAlerts(t)) {
		t.Errorf("the chart's rules differ from deploy/prometheus: %v", got)
	}
	carried := rendered.find(t, "ConfigMap", "gateway-osproxy-grafana").Data
	for _, path := range dashboardFiles(t) {
		if carried["osproxy-"+filepath.Base(path)] != harness.ReadFile(t, path) {
			t.Errorf("the chart's dashboard differs from %s", path)
		}
	}
}

func TestGatewayStateOutlivesItsPod(t *testing.T) {
	t.Parallel()
	lab := harness.FindLab(t)
	ca := secret("cloud", "ca.crt", harness.ReadFile(t, lab.CAFile))
	node := newNode(t, renderChart(t, withSecret+",upstreamCASecret=cloud")+tlsSecret(t)+ca)
	checkSharedGuard(t, node.run(t, "Deployment"), func(first *pod) *pod {
		first.stop(t)
		return node.run(t, "Deployment")
	})
}

func TestGatewayReplicasShareTheStore(t *testing.T) {
	t.Parallel()
	password, key := harness.UniqueName("password"), strings.Repeat("k", 32)
	valkey := valkeytest.Start(t, "--requirepass", password)
	values := withSecret + ",replicas=2,kubeconfigKeySecret=valkey,store.passwordSecret=valkey,store.url=" + valkey.URL()
	node := newNode(t, renderChart(t, values)+tlsSecret(t)+secret("valkey", "password", password, "kubeconfig.key", key))
	first := node.run(t, "Deployment")
	checkSharedGuard(t, first, func(*pod) *pod { return node.run(t, "Deployment") })

	config := fromYAML[struct {
		StateDir string `yaml:"state_dir"`
	}](t, harness.ReadFile(t, first.root+"/etc/osproxy/config.yaml"))
	if got := harness.ReadFile(t, filepath.Join(first.root, config.StateDir, "kubeconfig.key")); got != key {
		t.Errorf("the state folder has the key %q, want the Secret's", got)
	}
}

// checkSharedGuard shows that the second pod knows of a password refused at the first.
func checkSharedGuard(t *testing.T, first *pod, next func(first *pod) *pod) {
	t.Helper()
	lab := harness.FindLab(t)
	user := lab.NewUser(t)
	at := func(p *pod) harness.Target { return harness.Target{AuthURL: p.url, CAFile: lab.CAFile} }

	at(first).As(user.WithPassword("stale")).RawLogin(t).Expect(t, http.StatusUnauthorized)
	second := next(first)
	answer := at(second).As(user.WithPassword("stale")).RawLogin(t).Expect(t, http.StatusUnauthorized)
	if got := lab.Failures(t, user); got != 1 || !strings.Contains(answer.Body, "osproxy:") {
		t.Errorf("Keystone counts %d failures, want 1; the second pod said %s", got, answer.Body)
	}
	listNetworks(t, at(second).As(user))
}
