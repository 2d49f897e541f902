//go:build bench && linux

package main

import (
	"fmt"
	"strings"
)

// fernetSized is a token as long as Keystone's usual ones.
var fernetSized = ("gAAAAAB" + strings.Repeat("n3Qx_7kLp0-", 16))[:183]

// smallReply is a document of about 2 KB.
type smallReply struct{ about, path, body string }

// smallReplies differ in what the link scanner meets: links, long strings, and many brackets.
func smallReplies(origin string) []smallReply {
	var attributes, rules []string
	for number := range 36 {
		attributes = append(attributes, fmt.Sprintf(`"attribute_%02d": %q`, number, id("attribute", number)))
	}
	for number := range 7 {
		rules = append(rules, fmt.Sprintf(`{"id": %q, "direction": "ingress", "ethertype": "IPv4", "protocol": "tcp", `+
			`"port_range_min": %d, "port_range_max": %[2]d, "remote_ip_prefix": "198.51.100.0/24", "remote_group_id": null, `+
			`"tags": [], "description": "", "created_at": "2026-03-14T09:26:53Z"}`, id("rule", number), 8000+number))
	}
	return []smallReply{
		{"A server with four links", serverPath, `{"server": ` + server(origin, 1) + `}`},
		{"36 attributes with UUIDs", "/v2.1/things/" + id("thing", 0), `{"thing": {` + strings.Join(attributes, ", ") + `}}`},
		{"A security group with its rules", "/network/v2.0/security-groups/" + id("group", 0),
			fmt.Sprintf(`{"security_group": {"id": %q, "name": "web", "security_group_rules": [%s]}}`, id("group", 0), strings.Join(rules, ", "))},
	}
}
