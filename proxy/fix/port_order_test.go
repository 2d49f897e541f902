package fix_test

import (
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/osproxy/osproxy/internal/config"
)

// port lists its addresses as Neutron Zed on MariaDB does, unless reorder changes that.
func port(reorder func([]string)) string {
	var ips []string
	for _, ip := range []string{"10.0.0.10", "10.0.0.100", "10.0.0.9", "200.1.0.4", "2001:db8::10", "2001:db8::1:0", "2001:db8::9", "2001:db8::a", "200:db8::9", "9.0.0.5", "fd00::a"} {
		ips = append(ips, `{"subnet_id": "`+ip[len(ip)-1:]+`", "ip_address": "`+ip+`"}`)
	}
	ips = append(ips, `{"subnet_id": "b", "ip_address": "fd00::a"}`)
	pairs := []string{
		`{"mac_address": "02:00:00:00:00:01", "ip_address": "99.1.0.1"}`,
		`{"mac_address": "fa:16:3e:27:7f:8b", "ip_address": "10.1.0.1"}`,
		`{"mac_address": "fa:16:3e:27:7f:8b", "ip_address": "10.1.0.1\/32", "active": null}`,
		`{"ip_address": "fd01::a", "mac_address": "fa:16:3e:27:7f:8b"}`,
		`{"mac_address": "fa:16:3e:27:7f:8b", "ip_address": "FD01::B"}`,
		`{"mac_address": "FA:16:3E:FF:FF:FE", "ip_address": "1.1.0.1"}`,
	}
	reorder(ips)
	reorder(pairs)
	return `{"z": 12345678901234567890123, "fixed_ips" : [ ` + strings.Join(ips, " ,\r\n") + ` ], "name": "\u00e9<", "security_groups": ["b", "a"],
		"binding:profile": {"fixed_ips": [{"ip_address": "2"}, {"ip_address": "1"}]}, "allowed_address_pairs":[` + strings.Join(pairs, ",") + `], "tags": []}`
}

func inOrder([]string) {}

func TestEveryOrderBecomesNeutrons(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	shuffle := func(s []string) { random.Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] }) }
	single := func(order func([]string)) string { return `{"port": ` + port(order) + "}\n" }
	list := func(order func([]string)) string {
		return `{"ports_links": [], "ports": [` + port(order) + `, {"fixed_ips": null, "allowed_address_pairs": []}, ` + port(order) + `]}`
	}
	b := newBench("", nil, config.PortOrder)
	for path, document := range map[string]func(func([]string)) string{"/v2.0/ports/1": single, "/v2.0/ports.json?limit=3": list} {
		want := document(inOrder)
		for range 50 {
			if got := b.through(t, newCall("network", "GET", path), document(shuffle)); got != want {
				t.Fatalf("got  %s\nwant %s", got, want)
			}
		}
		if b.through(t, newCall("network", "PUT", path), want) != want {
			t.Error("an answer in order was changed")
		}

		answer, err := b.Do(newCall("network", "GET", path), func() (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(iotest.OneByteReader(strings.NewReader(document(shuffle))))}, nil
		})
		must(t, err)
		must(t, iotest.TestReader(answer.Body, []byte(want)))
		must(t, answer.Body.Close())
	}
	if got := b.counted(t); got != 102 {
		t.Errorf("counted %d of 102 reordered answers", got)
	}
}

func TestALongListIsSortedAsItStreams(t *testing.T) {
	list := func(order func([]string)) string {
		return `{"ports":[` + strings.Repeat(port(order)+",", 3000) + `{}]}`
	}
	source := strings.NewReader(list(slices.Reverse))
	answer, err := newBench("", nil, config.PortOrder).Do(newCall("network", "GET", "/v2.0/ports"), func() (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(source)}, nil
	})
	must(t, err)
	start := make([]byte, 4096)
	_, err = io.ReadFull(answer.Body, start)
	must(t, err)
	if ahead := source.Size() - int64(source.Len()); ahead > 64<<10 {
		t.Errorf("read %d bytes to send %d", ahead, len(start))
	}
	if string(start)+drain(t, answer) != list(inOrder) {
		t.Error("the list is out of order")
	}
}

func TestOtherAnswersKeepTheirOrder(t *testing.T) {
	reversed := `{"port":` + port(slices.Reverse) + `}`
	for name, c := range map[string]struct{ service, path, body string }{
		"object":         {"object-store", "/v1/a/v2.0/ports", reversed},
		"other resource": {"network", "/v2.0/portsets", reversed},
		"not JSON":       {"network", "/v2.0/ports", "<html>" + reversed},
		"empty":          {"network", "/v2.0/ports", ""},
		"odd elements":   {"network", "/v2.0/ports", `{"port":{"fixed_ips":["b","a"]}}`},
		"too long":       {"network", "/v2.0/ports", `{"port":{"fixed_ips":[` + strings.Repeat(`{"ip_address":"2"},`, 60_000) + `{"ip_address":"1"}]}}`},
	} {
		if newBench("", nil, config.PortOrder).through(t, newCall(c.service, "GET", c.path), c.body) != c.body {
			t.Errorf("%s: changed", name)
		}
	}
}

func FuzzPortOrderOnlyMovesBytes(f *testing.F) {
	f.Add(`{"port":` + port(slices.Reverse) + `}`)
	f.Add(`{"ports":[{"fixed_ips":[{"ip_address":"b"},null,{},{}]}]} [`)
	b := newBench("", nil, config.PortOrder)
	f.Fuzz(func(t *testing.T, body string) {
		call := newCall("network", "GET", "/v2.0/ports")
		once := b.through(t, call, body)
		if !slices.Equal(slices.Sorted(slices.Values([]byte(once))), slices.Sorted(slices.Values([]byte(body)))) || b.through(t, call, once) != once {
			t.Errorf("%q became %q", body, once)
		}
	})
}
