package merge

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Whatever a cloud lists, a client gets valid JSON that is a part of the list, and has the id that it asked for.
func FuzzSplittingAList(f *testing.F) {
	for _, seed := range []string{
		`{"security_groups": [{"id": "a", "rules": [{"id": "b"}]}, {"name": "]}\"", "id":"\u0062"}]}`,
		`{"security_groups": [{"id": "a"}], "security_groups_links": [{"rel": "next"}]}`,
		`{"security_groups": [{"id": "a", "id": "b"}, null, 1]}`,
		`{"security_groups": [{"id": "a"}, {"id": "a"}, {"id": "c"}]}`,
		`{"security_groups": null}`, `[]`, ``,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		objects, err := parseList([]byte(list), "security-groups", []string{"a", "b"})
		if err != nil {
			return
		}
		for id, o := range objects {
			single := envelope{`{"group": `, `}`}.wrap(o)
			var got map[string]map[string]jsontext.Value
			var gotID string
			if json.Unmarshal(single, &got) != nil || json.Unmarshal(got["group"]["id"], &gotID) != nil || gotID != id {
				t.Errorf("%q got %s", id, single)
			}
			if id != "a" && id != "b" || !strings.Contains(list, string(o.text)) {
				t.Errorf("%s was not asked for, or is not in the list", o.text)
			}
		}
	})
}
