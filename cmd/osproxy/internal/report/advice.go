package report

import (
	"slices"
	"strings"

	"github.com/osproxy/osproxy/internal/config"
)

// maxOrigins are named in one sentence.
const maxOrigins = 5

// advice is what the user could do about this run. It is empty for most.
func (r *Run) advice() []string {
	return slices.DeleteFunc([]string{
		adviseOnSilence(r.totals),
		adviseOnTunnels(r.tunnelled, r.options.Limits),
	}, func(sentence string) bool { return sentence == "" })
}

func adviseOnSilence(totals Totals) string {
	if totals.Requests > 0 {
		return ""
	}
	return "If it did use one, that was unguarded: sudo, Ansible's become and a script that sets no_proxy go round the proxy, " +
		"Java needs --rewrite-urls --tls-off, and a Keystone that is not found needs --auth-url."
}

// adviseOnTunnels keeps a user who set a rate from believing that it covered everything.
func adviseOnTunnels(origins []string, limits config.Limits) string {
	if len(origins) == 0 || !limits.RateConfigured() || limits.Rate == (config.Rate{}) {
		return ""
	}
	names := strings.Join(origins[:min(len(origins), maxOrigins)], ", ")
	if more := len(origins) - maxOrigins; more > 0 {
		names += " and " + count(more, "other")
	}
	return "The rate did not apply to " + names + ", whose traffic passed unread: to pace an object store, name it in a rule."
}
