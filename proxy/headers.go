package proxy

import (
	"net/http"
	"strings"
)

// values splits a header that is a comma-separated list.
func values(header http.Header, name string) (list []string) {
	for _, line := range header[name] {
		for value := range strings.SplitSeq(line, ",") {
			list = append(list, strings.TrimSpace(value))
		}
	}
	return list
}

func lastValue(header http.Header, name string) string {
	if list := values(header, name); len(list) > 0 {
		return list[len(list)-1]
	}
	return ""
}

// dropHopHeaders removes what concerns one connection only.
func dropHopHeaders(header http.Header) {
	for _, name := range values(header, "Connection") {
		if !isForwardingHeader(name) { // or a client could strike out what a balancer said of it
			header.Del(name)
		}
	}
	for name := range header {
		switch name {
		case "Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer", "Upgrade":
			delete(header, name)
		}
	}
}
