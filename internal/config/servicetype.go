package config

import (
	"slices"
	"strings"
)

// publishedServices has a line for each service in https://service-types.openstack.org: its official type, its project, and the type's aliases.
const publishedServices = `accelerator cyborg
admin-logic adjutant registration
alarm aodh alarming
application-catalog murano
application-container zun container
application-deployment solum application_deployment
backup freezer-api
baremetal ironic bare-metal
baremetal-introspection ironic-inspector
block-storage cinder volumev3 volumev2 volume block-store
clustering senlin resource-cluster cluster
compute nova
container-infrastructure-management magnum container-infrastructure container-infra
data-processing sahara
data-protection-orchestration karbor
database trove
dns designate
ec2-api ec2-api
event panko events
function-engine qinling
identity keystone
image glance
instance-ha masakari ha
key-manager barbican
load-balancer octavia
log-management venus
message zaqar messaging
meter ceilometer metering telemetry
metric-storage aetos
monitoring monasca-api
monitoring-events monasca-events-api
monitoring-logging monasca-log-api monitoring-log-api
multi-region-network-automation tricircle tricircle
network neutron
nfv-orchestration tacker
object-store swift
operator-policy congress policy
orchestration heat
placement placement
rating cloudkitty
reservation blazar
resource-optimization watcher infra-optim
root-cause-analysis vitrage rca
search searchlight
shared-file-system manila sharev2 share
workflow mistral workflowv2`

// officialTypes maps each type and alias to the official type. serviceNames also has the projects.
var officialTypes, serviceNames = indexServices()

func indexServices() (officialTypes map[string]string, names []string) {
	officialTypes = map[string]string{}
	for line := range strings.Lines(publishedServices) {
		words := strings.Fields(line)
		names = append(names, words...)
		officialTypes[words[0]] = words[0]
		for _, alias := range words[2:] {
			officialTypes[alias] = words[0]
		}
	}
	return officialTypes, names
}

// OfficialType returns the official type for a type or an alias, in any letter case:
// "block-storage" for "volumev3". It is empty for any other name.
func OfficialType(name string) string { return officialTypes[strings.ToLower(name)] }

// meantType returns the published name that name is probably a typo of: "network"
// for "netwrok". Clouds also have services of their own, so this is only a guess,
// and short names and those that differ by a number ("cinderv3") are never typos.
func meantType(name string) (meant string, isTypo bool) {
	const shortest = 5
	name = strings.ToLower(name)
	if len(name) < shortest || slices.Contains(serviceNames, name) || strings.ContainsAny(name, "0123456789") {
		return "", false
	}
	for _, known := range serviceNames {
		if len(known) >= shortest-1 && oneSlipApart(name, known) {
			return known, true
		}
	}
	return "", false
}

// oneSlipApart reports whether one letter was added, left out or changed, or two were swapped.
func oneSlipApart(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	swapped := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return swapped || len(a) <= 1 && len(b) <= 1
}
