package fix_test

import (
	"context"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
	"github.com/osproxy/osproxy/proxy/fix"
)

const day = 24 * time.Hour

func certCall() testCall {
	call := newCall("ccev2.0", "POST", "/api/v3/projects/demo/clusters/one/clustercert")
	call.Body = []byte(`{"duration":30}`)
	return call
}

func mint(t *testing.T) string {
	t.Helper()
	text, err := fakecloud.Kubeconfig("https://192.0.2.1:5443", 30*day)
	must(t, err)
	return string(text)
}

// home is a state folder and its store. Each run is a new process on them.
type home struct {
	dir   string
	store store.Store
}

func newHome(t *testing.T) home {
	t.Helper()
	dir := t.TempDir()
	st, err := store.OpenFolder(dir, "https://cloud.test")
	must(t, err)
	return home{dir, st}
}

func (h home) run() bench      { return newBench(h.dir, h.store, config.Kubeconfig) }
func (h home) keyFile() string { return filepath.Join(h.dir, "kubeconfig.key") }

func (h home) read(t *testing.T) string {
	t.Helper()
	return h.run().through(t, certCall(), mint(t))
}

func (h home) records(t *testing.T) (values []string) {
	t.Helper()
	_, err := h.store.Scan(t.Context(), "kubeconfigs", func(value []byte, _ time.Time) (bool, error) {
		values = append(values, string(value))
		return false, nil
	})
	must(t, err)
	return values
}

func (h home) tamper(t *testing.T, change func(string) string) {
	t.Helper()
	name := regexp.MustCompile(`"name":"(\w+)"`).FindStringSubmatch(h.records(t)[0])[1]
	must(t, h.store.Update(t.Context(), "kubeconfigs", name, func(old []byte, _ time.Time) ([]byte, error) { return []byte(change(string(old))), nil }))
}

func TestAKubeconfigLastsForTwoThirdsOfItsLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHome(t)
		first := h.read(t)
		time.Sleep(20*day - time.Second)
		b := h.run()
		if b.through(t, certCall(), " \n"+mint(t)) != first || b.counted(t) != 1 {
			t.Error("the first kubeconfig was not returned, or not counted")
		}
		time.Sleep(time.Second)
		if second := h.read(t); second == first || h.read(t) != second {
			t.Error("the kubeconfig was not renewed once")
		}
	})
}

func TestAKubeconfigAnswersOnlyItsOwnRequest(t *testing.T) {
	for name, change := range map[string]func(*testCall){
		"user":      func(c *testCall) { c.UserID = "bob" },
		"project":   func(c *testCall) { c.ProjectID = "other" },
		"cluster":   func(c *testCall) { c.Request.URL.Path = strings.Replace(c.Request.URL.Path, "one", "two", 1) },
		"region":    func(c *testCall) { c.Request.URL.Host = "two.cloud.test" },
		"query":     func(c *testCall) { c.Request.URL.RawQuery = "a=b" },
		"method":    func(c *testCall) { c.Request.Method = "GET" },
		"body":      func(c *testCall) { c.Body = []byte(`{"duration":1}`) },
		"boundary":  func(c *testCall) { c.UserID, c.ProjectID = "aliced", "emo" },
		"no token":  func(c *testCall) { c.UserID = "" },
		"long body": func(c *testCall) { c.Body = nil },
		"object":    func(c *testCall) { c.Service = "object-store" },
	} {
		h, call, fresh := newHome(t), certCall(), mint(t)
		first := h.read(t)
		change(&call)
		if h.run().through(t, call, fresh) != fresh || h.read(t) != first {
			t.Errorf("%s: the two requests were mixed up", name)
		}
		unnamed := name == "no token" || name == "long body" || name == "object"
		if kept := h.run().through(t, call, mint(t)) == fresh; kept == unnamed {
			t.Errorf("%s: kept is %t", name, kept)
		}
	}
}

func TestAnyOtherDifferenceReachesTheClient(t *testing.T) {
	for _, edit := range [][2]string{
		{"192.0.2.1", "192.0.2.2"},
		{`"name":"user"`, `"name":"other"`},
		{`"client-key-data"`, `"token":"a","client-key-data"`},
		{`"client-certificate-data":"`, `"client-certificate-data":"AAAA`},
		{`"users":[`, `"users":[{"name":"more"},`},
		{`{`, `<`},
		{`{`, strings.Repeat(" ", 1<<20) + `{`},
	} {
		h := newHome(t)
		h.read(t)
		if fresh := strings.Replace(mint(t), edit[0], edit[1], 1); h.run().through(t, certCall(), fresh) != fresh {
			t.Errorf("a change to %s was hidden", edit[0])
		}
	}
}

func TestTheCloudStillDecides(t *testing.T) {
	h := newHome(t)
	h.read(t)
	answer, err := h.run().Do(certCall(), func() (*http.Response, error) { return reply(403, "no"), nil })
	must(t, err)
	if body := drain(t, answer); answer.StatusCode != http.StatusForbidden || body != "no" {
		t.Errorf("%d %s", answer.StatusCode, body)
	}
}

func TestAKubeconfigIsSealedAtRest(t *testing.T) {
	h := newHome(t)
	first := h.read(t)
	key, err := os.ReadFile(h.keyFile())
	must(t, err)
	stored := h.records(t)[0]
	var record struct {
		Sealed []byte `json:"sealed"`
	}
	must(t, json.Unmarshal([]byte(stored), &record))
	for _, secret := range []string{"client-key-data", first[len(first)-60:], strings.TrimSpace(string(key))} {
		if strings.Contains(stored+string(record.Sealed), secret) {
			t.Errorf("the store holds %q", secret)
		}
	}
	info, err := os.Stat(h.keyFile())
	must(t, err)
	if runtime.GOOS != "windows" && info.Mode() != fs.FileMode(0o600) {
		t.Errorf("the key has mode %s", info.Mode())
	}
}

func TestRacingProcessesGetOneKubeconfig(t *testing.T) {
	h, got := newHome(t), make([]string, 12)
	var runs sync.WaitGroup
	for i := range got {
		runs.Go(func() { got[i] = h.read(t) })
	}
	runs.Wait()
	if kinds := len(slices.Compact(got)); kinds != 1 {
		t.Errorf("%d different kubeconfigs", kinds)
	}
}

func TestReplicasShareKubeconfigsOnlyWithAKey(t *testing.T) {
	a := newHome(t)
	b := home{t.TempDir(), a.store}
	ofA, ofB := a.read(t), b.read(t)
	if ofA == ofB || a.read(t) != ofA || b.read(t) != ofB {
		t.Error("replicas with different keys disturbed each other")
	}
	key, err := os.ReadFile(a.keyFile())
	must(t, err)
	must(t, os.WriteFile(b.keyFile(), []byte("\ufeff"+strings.TrimSpace(string(key))+" \r\n"), 0o600))
	if b.read(t) != ofA {
		t.Error("a copy of the key did not open the kubeconfig")
	}
}

type fullStore struct{ store.Store }

func (fullStore) Update(_ context.Context, _, _ string, change store.Change) error {
	_, _ = change(nil, time.Now())
	return store.ErrFull
}

func TestTroublePassesTheCloudsAnswerOn(t *testing.T) {
	for cause, spoil := range map[string]func(*home){
		"the store is full": func(h *home) { h.store = fullStore{h.store} },
		"kubeconfig.key":    func(h *home) { must(t, os.WriteFile(h.keyFile(), []byte("short"), 0o600)) },
		"a newer osproxy":   func(h *home) { h.tamper(t, strings.NewReplacer(`"version":1`, `"version":2`).Replace) },
	} {
		h, fresh := newHome(t), mint(t)
		h.read(t)
		spoil(&h)
		if b := h.run(); b.through(t, certCall(), fresh) != fresh || !strings.Contains(b.log.String(), cause) {
			t.Errorf("%s: the answer changed, or the log is %q", cause, b.log)
		}
	}
}

func TestAnAlteredRecordIsReplaced(t *testing.T) {
	for _, edit := range [][2]string{{`"sealed":"`, `"sealed":"AAAA`}, {`"keep_till":"2`, `"keep_till":"3`}, {`}`, ``}} {
		h := newHome(t)
		first := h.read(t)
		h.tamper(t, strings.NewReplacer(edit[0], edit[1]).Replace)
		if second := h.read(t); second == first || h.read(t) != second {
			t.Errorf("%s: the record was trusted, or not replaced", edit[0])
		}
	}
}

func TestOldKubeconfigsAreSweptAndOthersForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHome(t)
		b := h.run()
		read := func(cluster string) string {
			return b.through(t, newCall("ccev2.0", "GET", "/api/v3/projects/demo/clusters/"+cluster+"/clustercert"), mint(t))
		}
		read("old")
		time.Sleep(21 * day)
		one, two := read("one"), read("two")
		if kept := len(h.records(t)); kept != 2 {
			t.Errorf("%d records after a sweep", kept)
		}
		if n, err := fix.ForgetKubeconfigs(t.Context(), h.store, "one"); n != 1 || err != nil || read("one") == one || read("two") != two {
			t.Errorf("forgetting one cluster: %d, %v", n, err)
		}
		if n, err := fix.ForgetKubeconfigs(t.Context(), h.store, ""); n != 2 || err != nil || read("two") == two {
			t.Errorf("forgetting all: %d, %v", n, err)
		}
	})
}
