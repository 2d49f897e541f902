package report

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/osproxy/osproxy/internal/apipath"
	"github.com/osproxy/osproxy/proxy"
)

func merged(f *proxy.Finished) { f.Trace.Merged.Store(true) }

var apply = []exchange{
	{method: "POST", path: "/v2.0/ports", status: 201, body: `{"port": {"id": "p1", "name": "web"}}`, inCloud: 2 * time.Second},
	{path: "/v2.0/ports/p1", wait: 3 * time.Second, inCloud: time.Second},
	{path: "/v2.0/ports/p2", wait: 2 * time.Second, inCloud: time.Second, edit: merged},
	{method: "DELETE", path: "/v2.0/subnets/s1", status: 409, body: `{"NeutronError": {"message": "Subnet s1 is in use."}}`, inCloud: 250 * time.Millisecond},
	{method: "DELETE", path: "/v2.0/subnets/s1", status: 204, inCloud: 250 * time.Millisecond},
	{path: "/v2.0/subnets/s1", status: 404},
}

func TestTheTableIsWorstFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, asTable)
		time.Sleep(time.Second)
		r.play(apply...)
		time.Sleep(time.Second)
		const want = `
Routes, worst first:
SERVICE  METHOD  ROUTE               REQUESTS  AVG WAIT  AVG CLOUD  TIME  MERGED  ERRORS
network  GET     /v2.0/ports/{id}    2         2.5s      1s         74%   1       -
network  POST    /v2.0/ports         1         -         2s         21%   -       -
network  DELETE  /v2.0/subnets/{id}  2         -         250ms      5%    -       1
network  GET     /v2.0/subnets/{id}  1         -         -          0%    -       -

Errors:
SERVICE  METHOD  ROUTE               STATUS  COUNT  REASON
network  DELETE  /v2.0/subnets/{id}  409     1      Subnet s1 is in use.

Created:
SERVICE  KIND   COUNT  NAMES
network  ports  1      web

Deleted:
SERVICE  KIND     COUNT  NAMES
network  subnets  1      s1

The run took 11.5s. For 2s of that, no request was open.
osproxy: 6 requests: 2 waited up to 3s for the rate limit (--rate), 1 call saved by merging, 1 failed. That limit set the pace: raise --rate if the cloud can take more.
`
		if got := r.finish(); got != want {
			t.Errorf("got:%s", got)
		}
	})
}

func TestTheJSONReportKeepsItsFormat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "run.JSON")
		r.play(apply[0], apply[2])
		place := `"service":"network","host":"cloud.example",`
		wantTexts(t, strings.Join(strings.Fields(r.finish()), ""),
			`{"format":1,"program":"tofu","started":"`, `"seconds":5.000000,"idle_seconds":0.000000,`,
			`"totals":{"requests":2,"held":1,"held_seconds":2.000000,"longest_held_seconds":2.000000,"merged":1,"retries":0,"failed":0,"refused":0,"logins_refused":0,"logins_kept":0}`,
			place+`"method":"POST","route":"/v2.0/ports","requests":1,"cloud_seconds":2.000000,"held_seconds":0.000000,"merged":0,"errors":0,"error_statuses":[],"error_reasons":[]}`,
			`"created":[{`+place+`"kind":"ports","count":1,"resources":[{"id":"p1","name":"web"}]}],"deleted":[]`,
			place+`"method":"GET","route":"/v2.0/ports/{id}","status":200,"start_seconds":2.000000,"seconds":3.000000,"held_seconds":2.000000,"rule":"default","merged":true}`)
	})
}

func TestThePagePlacesEachRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "run.html")
		go r.play(exchange{path: "/v2.0/ports", inCloud: 4 * time.Second, status: 500})
		time.Sleep(time.Second)
		r.play(exchange{path: "/v2.0/ports/1", wait: 3 * time.Second, inCloud: time.Second, edit: merged})
		r.play(exchange{path: "/v2.0/ports/2", inCloud: 5 * time.Second})
		page := r.finish()
		wantTexts(t, page, `style="--lanes:2"`,
			`class="error" style="--lane:0;--wait:0%;left:0%;width:40%"`,
			`class="merged" style="--lane:1;--wait:75%;left:10%;width:40%"`,
			`class="cloud" style="--lane:0;--wait:0%;left:50%;width:50%"`)
		for _, foreign := range []string{"<script", "src=", "href=", "url("} {
			if strings.Contains(page, foreign) {
				t.Errorf("the page has %s", foreign)
			}
		}
	})
}

func TestARunWithoutRequestsHasAReport(t *testing.T) {
	wantTexts(t, newRig(t, "run.html").finish(), "sent no request")
	wantTexts(t, newRig(t, "run.json").finish(), `"routes": []`)
}

func TestTheTableCutsAListOfNamesShort(t *testing.T) {
	r := newRig(t, asTable)
	for i := range 10 {
		r.play(exchange{method: "DELETE", path: fmt.Sprint("/v2.0/ports/web-port-", i), status: 204})
	}
	wantTexts(t, r.finish(), " web-port-0, web-port-1, web-port-2 and 7 more\n")
}

func TestCloudsAreToldApart(t *testing.T) {
	r := newRig(t, asTable)
	r.play(exchange{host: "east", path: "/v2.0/ports"}, exchange{host: "west", path: "/v2.0/ports"}, exchange{service: "compute", host: "east", path: "/"})
	wantTexts(t, r.finish(), "network at east ", "network at west ", "compute  ")
}

func TestAnAPIThatNoCatalogListsHasRoutes(t *testing.T) {
	r := newRig(t, asTable)
	r.play(exchange{service: "unknown", path: "/v1/clusters/web/nodes"}, exchange{service: "identity", path: "/backup/v2/vaults/7"})
	wantTexts(t, r.finish(), " /v1/clusters/{id}/nodes ", " /backup/v2/vaults/{id} ")
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func TestWhatWasCreatedAndDeleted(t *testing.T) {
	r := newRig(t, "run.json")
	r.play([]exchange{
		{method: "POST", path: "/v2.0/ports", status: 201, body: `{"ports": [{"id": "p1"}, {"id": "p2", "name": "two"}]}`},
		{method: "POST", path: "/v2.0/ports", status: 201, body: gzipped(`{"port": {"id": "p3"}}`), header: http.Header{"Content-Encoding": {"gzip"}}},
		{method: "POST", path: "/v2.0/ports", status: 201, body: `{"port": {"id": "p4", "long": "` + strings.Repeat("x", maxAnswer) + `"}}`},
		{method: "POST", path: "/v2.0/ports", status: 409, body: `{"id": "no"}`},
		{method: "POST", path: "/v2/images", status: 201, body: `{"id": "i1", "name": "debian", "tags": []}`},
		{method: "POST", path: "/v2.1/servers", status: 202, body: `{"server": {"id": "s1"}}`},
		{path: "/v2.1/servers/s1", body: `{"server": {"id": "s1", "name": "web"}}`},
		{method: "POST", path: "/v2.1/servers/s1/action", status: 200, body: `{"id": "no"}`},
		{method: "POST", path: "/v2.1/servers/s1/remote-consoles", body: `{"remote_console": {"url": "no"}}`},
		{method: "POST", path: "/v2.1/os-aggregates", body: `{"aggregate": {"id": 12345678}}`},
		{method: "POST", path: "/v3/auth/tokens", status: 201, body: `{"token": {"id": "no"}}`},
		{method: "DELETE", path: "/v3/auth/tokens", status: 204},
		{method: "PUT", path: "/v2.0/ports/p1", body: `{"port": {"id": "p1"}}`},
		{service: "object-store", method: "PUT", path: "/v1/AUTH_a/c/o", status: 201},
		{service: "object-store", method: "DELETE", path: "/v1/AUTH_a/c", status: 204},
		{method: "DELETE", path: "/v2.1/servers/s1", status: 204},
		{method: "DELETE", path: "/v2.1/servers/s2", status: 404},
	}...)
	report := r.finishJSON()
	var got []string
	for i, changes := range [][]Change{report.Created, report.Deleted} {
		for _, change := range changes {
			got = append(got, fmt.Sprint([]string{"Created", "Deleted"}[i], " ", change.Count, " ", change.Kind, " ", change.Resources))
		}
	}
	want := []string{
		"Created 1 images [debian]", "Created 1 os-aggregates [12345678]", "Created 4 ports [p1 two p3]", "Created 1 servers [web]",
		"Created 1 objects []", "Deleted 1 servers [web]", "Deleted 1 containers []",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

var everyForm = []string{asTable, "run.html", "run.md", "run.json"}

func TestNoReportHasASecret(t *testing.T) {
	for _, form := range everyForm {
		r := newRig(t, form)
		r.play([]exchange{
			{service: "identity", method: "POST", path: "/v2.0/tokens", body: `{"access": {"id": "hunter2"}}`},
			{service: "identity", path: "/v2.0/tokens/hunter2/endpoints"},
			{service: "identity", method: "DELETE", path: "/v2.0/tokens/hunter2", status: 204},
			{service: "identity", method: "POST", path: "/v3/users/u/application_credentials", status: 201, body: `{"application_credential": {"id": "hunter2"}}`},
			{service: "identity", method: "DELETE", path: "/v3/users/u/credentials/OS-EC2/hunter2", status: 204},
			{service: "compute", method: "POST", path: "/v2.1/os-keypairs", body: `{"keypair": {"name": "mine", "private_key": "hunter2"}}`},
			{service: "object-store", method: "PUT", path: "/v1/AUTH_hunter2/hunter2/hunter2", status: 201},
			{service: "object-store", path: "/v1/AUTH_a/objects/o", body: `{"id": "o", "name": "hunter2"}`},
			{service: "unknown", method: "DELETE", path: "/files/hunter2", status: 204},
			{service: "unknown", path: "/hunter2/hunter2", header: http.Header{"Etag": {"1"}}},
			{service: "unknown", path: "/hunter2", status: 503, header: http.Header{"Content-Type": {"text/html"}}},
			{service: "identity", path: "/swift/v1/hunter2", header: http.Header{"X-Trans-Id": {"tx1"}}},
			{method: "hunter2", path: "/"},
		}...)
		got := r.finish()
		wantTexts(t, got, "application_credentials", "mine", "objects")
		if strings.Contains(got, "hunter2") {
			t.Errorf("%s has the secret:\n%s", form, got)
		}
	}
}

func TestTextFromOthersStaysText(t *testing.T) {
	const hostile = "\"><u>\x1b[2J\u009b\u202e\r\xff"
	for _, form := range everyForm {
		r := newRig(t, form)
		r.play(
			exchange{service: hostile, host: hostile, method: "DELETE", path: "/ports/" + hostile, header: http.Header{"X-Trans-Id": {hostile}}},
			exchange{method: "POST", path: "/" + hostile + "/ports", body: `{"id": "1", "name": "</summary><u>\u001b[2J"}`})
		got := r.finish()
		wantTexts(t, got, "[2J")
		if strings.ContainsAny(got, "\x1b\u009b\u202e\r") || !utf8.ValidString(got) || form == "run.html" && strings.Contains(got, "<u>") {
			t.Errorf("%s has %q", form, got)
		}
	}
}

func TestMemoryIsBoundedOnAMillionCalls(t *testing.T) {
	heap := func() int64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const calls, slowest = 1_000_000, 123_456
	r, before := newRecorder(), heap()
	for i := range calls {
		id := strconv.Itoa(i)
		c := call{Request: Request{Method: "POST", Route: id, Status: 201, Start: Seconds(i)}, target: apipath.Target{Kind: id}, described: []Resource{{id, id}}}
		if i == slowest {
			c.Duration = 1
		}
		r.add(c)
	}
	if grown := heap() - before; grown > 16<<20 {
		t.Errorf("the recorder keeps %d bytes", grown)
	}
	var report Report
	r.fill(&report)
	requests, created := 0, 0
	for _, route := range report.Routes {
		requests += route.Requests
	}
	for _, change := range report.Created {
		created += change.Count
	}
	hasSlowest := slices.ContainsFunc(report.Timeline, func(r Request) bool { return r.Start == slowest })
	if requests != calls || created != calls || len(report.Timeline) != maxTimeline || !hasSlowest {
		t.Errorf("%d requests, %d created, %d in the timeline, with the slowest: %v", requests, created, len(report.Timeline), hasSlowest)
	}
}

func TestAReportThatCannotBeWrittenFailsAtTheStart(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "folder.html"), 0o700))
	for _, c := range []struct{ report, program, want string }{
		{"run.txt", "tofu", `"run.txt" must end in .html, .md or .json`},
		{filepath.Join(dir, "missing", "run.html"), "tofu", "cannot write"},
		{filepath.Join(dir, "folder.html"), "tofu", "not a regular file"},
		{asTable, "run.html", "--report=run.html"},
	} {
		_, err := Start(Options{Report: c.report, Command: []string{c.program}})
		wantTexts(t, fmt.Sprint(err), c.want)
	}
}

func TestAnEarlierReportLastsUntilTheNextIsReady(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.json")
	must(t, os.WriteFile(path, []byte("earlier"), 0o600))
	run, err := Start(Options{Report: path, Command: []string{"tofu"}})
	must(t, err)
	run.Close()
	content, _ := os.ReadFile(path)
	if files, _ := os.ReadDir(filepath.Dir(path)); string(content) != "earlier" || len(files) != 1 {
		t.Errorf("the folder has %v, and the report %q", files, content)
	}
}
