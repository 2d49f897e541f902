//go:build e2e

package deploy_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"reflect"
	"regexp"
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
	withClientCertificate = ",extraVolumes[0].name=client,extraVolumes[0].secret.secretName=gateway-tls," +
		"extraVolumeMounts[0].name=client,extraVolumeMounts[0].mountPath=/etc/client," +
		"config.upstream.cert_file=/etc/client/tls.crt,config.upstream.key_file=/etc/client/tls.key"
	withUsualValues = withEverything + withClientCertificate + ",fullnameOverride=front,podLabels.team=infra," +
		"podSecurityContext.runAsGroup=1000,securityContext.runAsNonRoot=true,hostAliases[0].ip=192.0.2.1,hostAliases[0].hostnames[0]=keystone," +
		"serviceAccount.create=true,serviceAccount.annotations.role=none,service.loadBalancerSourceRanges[0]=192.0.2.0/24," +
		"ingress.enabled=true,ingress.className=edge,ingress.host=osproxy.example.com,config.trusted_proxies[0]=10.1.0.0/24," +
		"networkPolicy.enabled=true,networkPolicy.clientsFrom[0].podSelector.matchLabels.app=edge," +
		"networkPolicy.metricsFrom[0].podSelector.matchLabels.app=prometheus"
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

		withSecret + ",config.limits.brust=5":                        "brust",
		withSecret + ",config.limit.burst=5":                         "limit",
		withSecret + ",config.limits.rules[0].match.servise=network": "servise",
		withSecret + ",config.limits.max_wait=25":                    "max_wait",
		withSecret + ",config.limits.rate=5":                         "rate",
		withSecret + ",config.login.follow=cloud.conf":               "remove config.login.follow",
		withUsualValues + ",ingress.host=":                           "set ingress.host",
		withUsualValues + ",config.trusted_proxies=null":             "set config.trusted_proxies",
		withUsualValues + ",networkPolicy.metricsFrom=null":          "networkPolicy.metricsFrom",
		withUsualValues + ",service.type=NodePort":                   "needs service.type LoadBalancer",
		withUsualValues + `,podLabels.app\.kubernetes\.io/name=x`:    "from podLabels",
		required: "exactly one of",
	} {
		tool(t, "helm", "template", chart(), "--set", values).Fails(t, complaint)
	}
}

// Helm reads YAML by other rules than the proxy does, and writes it anew.
func TestChartTakesSettingsAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	values := harness.WriteFile(t, "values.yaml", `
config:
  fixes: port-order
  lockout: {threshold: "3", forget_after: 0}
  login:
  limits:
    rate: off
    merge: no
    rules:
      - {name: writes, match: {service: network, method: [POST, PUT]}, rate: 7/s, burst: 2}
`)
	rendered := tool(t, "helm", "template", "gateway", chart(), "--set", withSecret+withClientCertificate, "--values", values).OK(t)
	metrics := newNode(t, rendered+tlsSecret(t)).run(t, "Deployment").get(t, "metrics", "/metrics")
	mustContain(t, "the metrics", metrics, `osproxy_limit_requests_per_second{rule="writes"} 7`,
		"osproxy_lockout_threshold_attempts 3", `osproxy_certificate_lifetime_seconds{certificate="upstream_client"}`)
}

// The store keeps the lowest threshold that it is given, so a default would bind every other command.
func TestNothingShippedSetsAThreshold(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(source("deploy/kubernetes/*.yaml"))
	harness.Check(t, err)
	text := renderChart(t, withSecret)
	for _, file := range append(files, source("deploy/systemd/osproxy.service")) {
		text += harness.ReadFile(t, file)
	}
	if line := regexp.MustCompile(`(?mi)^[^#\n]*\W(lockout_)?threshold[:= ].*`).FindString(text); line != "" {
		t.Errorf("a threshold is set in %q", line)
	}
}

func TestPackagedChartCarriesTheAlertsAndDashboards(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	tool(t, "helm", "lint", "--strict", chart(), "--set", withUsualValues).OK(t)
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
