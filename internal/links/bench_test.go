package links

import (
	"fmt"
	"strings"
	"testing"
)

// server has the shape and the size of one in Nova's detailed list.
const server = `{"id": "%036[1]d", "name": "web-%[1]d", "status": "ACTIVE", "tenant_id": "%032[1]d", "user_id": "%032[1]d",
"metadata": {"environment": "production", "role": "frontend", "managed_by": "terraform"}, "hostId": "%056[1]d",
"image": {"id": "%036[1]d", "links": [{"rel": "bookmark", "href": "https://up/images/%036[1]d"}]},
"flavor": {"id": "3", "links": [{"rel": "bookmark", "href": "https://up/flavors/3"}]},
"created": "2026-03-14T09:26:53Z", "updated": "2026-03-14T09:27:31Z", "addresses": {"private": [
{"version": 4, "addr": "10.0.0.4", "OS-EXT-IPS:type": "fixed", "OS-EXT-IPS-MAC:mac_addr": "fa:16:3e:4c:00:04"},
{"version": 4, "addr": "203.0.113.4", "OS-EXT-IPS:type": "floating", "OS-EXT-IPS-MAC:mac_addr": "fa:16:3e:4c:00:04"}]},
"links": [{"rel": "self", "href": "https://up/v2.1/servers/%036[1]d"}, {"rel": "bookmark", "href": "https://up/servers/%036[1]d"}],
"accessIPv4": "", "accessIPv6": "", "OS-DCF:diskConfig": "MANUAL", "progress": 0, "OS-EXT-AZ:availability_zone": "nova", "key_name": "deploy",
"OS-SRV-USG:launched_at": "2026-03-14T09:27:30.000000", "OS-SRV-USG:terminated_at": null, "security_groups": [{"name": "default"}, {"name": "web"}],
"OS-EXT-SRV-ATTR:host": "compute-17", "OS-EXT-SRV-ATTR:instance_name": "instance-%08[1]x", "OS-EXT-SRV-ATTR:hostname": "web-%[1]d",
"OS-EXT-SRV-ATTR:hypervisor_hostname": "compute-17.cloud.example.org", "OS-EXT-SRV-ATTR:root_device_name": "/dev/vda",
"OS-EXT-STS:task_state": null, "OS-EXT-STS:vm_state": "active", "OS-EXT-STS:power_state": 1, "config_drive": "",
"os-extended-volumes:volumes_attached": [{"id": "%036[1]d", "delete_on_termination": false}], "locked": false, "tags": ["web", "blue"]},`

func BenchmarkServerList(b *testing.B) {
	list := []byte(`{"servers":[`)
	for i := range 100 {
		list = fmt.Appendf(list, strings.ReplaceAll(server, "\n", " "), i*i*i)
	}
	b.SetBytes(int64(len(list)))
	var out []byte
	for b.Loop() {
		r := New(Kind{}, toProxy{})
		out, _ = r.Append(out[:0], list, true)
	}
}

func BenchmarkReplyWithNoURL(b *testing.B) {
	reply := fmt.Appendf(nil, strings.ReplaceAll(server, "https://", ""), 1)
	b.SetBytes(int64(len(reply)))
	for b.Loop() {
		if MayContainURL(reply) {
			b.Fatal("found a URL")
		}
	}
}
