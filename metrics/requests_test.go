package metrics_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/osproxy/osproxy/metrics"
)

type counts struct {
	*metrics.Metrics
	registry *prometheus.Registry
}

func newCounts() counts {
	registry := prometheus.NewRegistry()
	return counts{metrics.New(registry), registry}
}

func requestBy(user, userAgent string) metrics.Request {
	r := metrics.Request{Service: "network", Method: http.MethodGet, Status: http.StatusOK, UserAgent: userAgent}
	if user != "" {
		r.UserID, r.UserName = "id-"+user, user+"@Default"
	}
	return r
}

// by sums a counter by one of its labels.
func (c counts) by(t *testing.T, name, label string) map[string]int {
	t.Helper()
	families, err := c.registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	sums := map[string]int{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, pair := range series.GetLabel() {
				if family.GetName() == name && pair.GetName() == label {
					sums[pair.GetValue()] += int(series.GetCounter().GetValue())
				}
			}
		}
	}
	return sums
}

func TestAClientIsTheFirstNameInItsUserAgent(t *testing.T) {
	for userAgent, want := range map[string]string{
		"HashiCorp Terraform/1.9.0 (+https://www.terraform.io) Terraform Plugin SDK/2.34.0 gophercloud/v2": "terraform",
		"Terraform/1.10.0 (+https://www.terraform.io)":                                                     "terraform",
		"openstacksdk/1.0.1 keystoneauth1/5.0.0 python-requests/2.28.1 CPython/3.11.2":                     "openstacksdk",
		"python-novaclient":      "python-novaclient",
		"":                       "unknown",
		"\xff\"\n":               "other",
		strings.Repeat("a", 500): "other",
	} {
		c := newCounts()
		c.Count(requestBy("ann", userAgent))
		if got := c.by(t, "osproxy_client_requests_total", "client"); got[want] != 1 || len(got) != 1 {
			t.Errorf("%.40q counts as %v, want %s", userAgent, got, want)
		}
	}
}

func TestNeitherStrangersNorOneUserUseUpTheClientNames(t *testing.T) {
	c := newCounts()
	c.Count(requestBy("", "rclone/1"))
	for i := range 25_000 {
		c.Count(requestBy("", fmt.Sprint("stranger-", i)))
	}
	for i := range 500 {
		c.Count(requestBy("greedy", fmt.Sprint("script-", i)))
	}
	c.Count(requestBy("", "rclone/1"))
	c.Count(requestBy("ann", "rclone/1"))
	c.Count(requestBy("", "rclone/2")) // now it has a name
	clients := c.by(t, "osproxy_client_requests_total", "client")
	if len(clients) != 12 || clients["rclone"] != 2 || clients["other"] != 25_492 {
		t.Errorf("got the clients %v", clients)
	}
	if users := c.by(t, "osproxy_user_requests_total", "user"); len(users) != 3 || users["anonymous"] != 25_003 || users["ann@Default"] != 1 {
		t.Errorf("got the users %v", users)
	}
}

func TestUsersWhoNeverWaitLeaveNamesForThoseWhoDo(t *testing.T) {
	c := newCounts()
	for i := range 300 {
		c.Count(requestBy(fmt.Sprint("user-", i), fmt.Sprint("program-", i)))
	}
	c.Paced("ports", "late@Default", "held")
	for _, label := range []string{"user", "client"} {
		if got := c.by(t, "osproxy_"+label+"_requests_total", label); len(got) != 101 || got["other"] != 200 {
			t.Errorf("%s has %d values, and other has %d requests", label, len(got), got["other"])
		}
	}
	if got := c.by(t, "osproxy_rule_paced_requests_total", "user"); got["late@Default"] != 1 {
		t.Errorf("the users who waited are %v", got)
	}
}
