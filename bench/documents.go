//go:build bench && linux

package main

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
)

// id differs from one entity to the next, so that lists compress no better than real ones.
func id(kind string, number int) string {
	sum := sha256.Sum256(fmt.Append(nil, kind, number))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// server is about 2 KB in the shape of Nova's, with its four links.
func server(origin string, number int) string {
	return strings.NewReplacer("\n", "", "\t", "").Replace(fmt.Sprintf(`{"id": "%[2]s", "name": "web-%[3]d", "status": "ACTIVE",
	"tenant_id": "6f70656e737461636b20342065766572", "user_id": "0b2a0c4f5d3e4a5b8c7d6e5f4a3b2c1d",
	"metadata": {"environment": "production", "role": "frontend", "managed_by": "terraform", "cost_centre": "4711"},
	"hostId": "2091634baaccdc4c5a1d57069c833e402921df696b7f970791b12ec6",
	"image": {"id": "%[4]s", "links": [{"rel": "bookmark", "href": "%[1]s/images/%[4]s"}]},
	"flavor": {"id": "3", "links": [{"rel": "bookmark", "href": "%[1]s/flavors/3"}]},
	"created": "2026-03-14T09:26:53Z", "updated": "2026-03-14T09:27:31Z",
	"addresses": {"private": [
		{"version": 4, "addr": "10.0.%[6]d.%[7]d", "OS-EXT-IPS:type": "fixed", "OS-EXT-IPS-MAC:mac_addr": "fa:16:3e:4c:%02[6]x:%02[7]x"},
		{"version": 4, "addr": "203.0.113.%[7]d", "OS-EXT-IPS:type": "floating", "OS-EXT-IPS-MAC:mac_addr": "fa:16:3e:4c:%02[6]x:%02[7]x"}]},
	"accessIPv4": "", "accessIPv6": "",
	"links": [{"rel": "self", "href": "%[1]s/v2.1/servers/%[2]s"}, {"rel": "bookmark", "href": "%[1]s/servers/%[2]s"}],
	"OS-DCF:diskConfig": "MANUAL", "progress": 0, "OS-EXT-AZ:availability_zone": "nova", "config_drive": "", "key_name": "deploy",
	"OS-SRV-USG:launched_at": "2026-03-14T09:27:30.000000", "OS-SRV-USG:terminated_at": null,
	"security_groups": [{"name": "default"}, {"name": "web"}],
	"OS-EXT-SRV-ATTR:host": "compute-17", "OS-EXT-SRV-ATTR:instance_name": "instance-%08[3]x",
	"OS-EXT-SRV-ATTR:hypervisor_hostname": "compute-17.cloud.example.org", "OS-EXT-SRV-ATTR:hostname": "web-%[3]d",
	"OS-EXT-SRV-ATTR:reservation_id": "r-3fhpjulh", "OS-EXT-SRV-ATTR:root_device_name": "/dev/vda",
	"OS-EXT-STS:task_state": null, "OS-EXT-STS:vm_state": "active", "OS-EXT-STS:power_state": 1,
	"os-extended-volumes:volumes_attached": [{"id": "%[5]s", "delete_on_termination": false}],
	"locked": false, "description": null, "tags": ["web", "blue"], "trusted_image_certificates": null}`,
		origin, id("server", number), number, id("image", number%7), id("volume", number), number/256%256, number%256))
}

// repeat joins items with commas until they fill size bytes.
func repeat(size int, item func(number int) string) string {
	var items []string
	for length := 0; length < size; length += len(items[len(items)-1]) + 2 {
		items = append(items, item(len(items)))
	}
	return strings.Join(items, ", ")
}

func serverList(origin string, size int) []byte {
	return fmt.Appendf(nil, `{"servers": [%s]}`, repeat(size, func(number int) string { return server(origin, number) }))
}

// catalog lists Keystone, Nova, Neutron and Swift, and then further services up to size bytes.
func catalog(origin string, size int) string {
	service := func(kind, path string) string {
		var endpoints []string
		for number, face := range []string{"public", "internal", "admin"} {
			endpoints = append(endpoints, fmt.Sprintf(`{"id": %q, "interface": %q, "region_id": "RegionOne", "url": %q, "region": "RegionOne"}`,
				id(kind, number), face, origin+path))
		}
		return fmt.Sprintf(`{"endpoints": [%s], "id": %q, "type": %q, "name": %[3]q}`, strings.Join(endpoints, ", "), id(kind, -1), kind)
	}
	core := []string{
		service("identity", "/identity/v3"), service("compute", "/v2.1"), service("network", "/network"), service("object-store", "/swift/v1"),
	}
	return repeat(size, func(number int) string {
		if number == 0 {
			return strings.Join(core, ", ")
		}
		return service(fmt.Sprint("service", number), fmt.Sprintf("/service%d/v1", number))
	})
}

func tokenBody(user, catalog string, expires time.Time) []byte {
	if catalog != "" {
		catalog = `, "catalog": [` + catalog + `]`
	}
	return fmt.Appendf(nil, `{"token": {"methods": ["password"], "expires_at": %q, "audit_ids": ["3T2dc1CGQxyJsHdDu1xkcw"], `+
		`"user": {"id": "%.16x", "name": %q, "domain": %[4]s}, "project": {"id": "6f70656e", "name": "demo", "domain": %[4]s}%s}}`,
		expires.UTC().Format("2006-01-02T15:04:05.000000Z"), sha256.Sum256([]byte(user)), user, `{"id": "default", "name": "Default"}`, catalog)
}

func gzipped(plain []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(plain) // a Buffer takes everything
	_ = writer.Close()
	return packed.Bytes()
}
