package merge

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxEnvelope is far above the 25 bytes of {"security_group_rule":}.
const maxEnvelope = 128

var (
	errFilterIgnored = errors.New("the list has an object that was not asked for")
	errPaged         = errors.New("the list goes on in another page")
)

// object is a Neutron resource, as the cloud spelt it.
type object struct {
	ID        string `json:"id"`
	ProjectID string `json:"project_id"`
	TenantID  string `json:"tenant_id"`
	Revision  int64  `json:"revision_number"`

	text []byte
}

func parseObject(text []byte) (object, error) {
	var o object
	err := json.Unmarshal(text, &o)
	o.text = text
	return o, err
}

func (o object) project() string { return cmp.Or(o.ProjectID, o.TenantID) }

// envelope is the text around the object in a single read.
type envelope struct{ before, after string }

func (e envelope) wrap(o object) []byte {
	return slices.Concat([]byte(e.before), o.text, []byte(e.after))
}

// parseSample reads the answer to a single read. It returns nil unless that is the object alone, and the project's own.
func parseSample(body []byte, id, project string) *sample {
	var document map[string]jsontext.Value
	if json.Unmarshal(body, &document) != nil || len(document) != 1 {
		return nil
	}
	for _, text := range document {
		o, err := parseObject(text)
		before, after, _ := bytes.Cut(body, text)
		if err == nil && o.ID == id && o.project() == project && len(before)+len(after) <= maxEnvelope {
			return &sample{id, o.Revision, sha256.Sum256(text), envelope{string(before), string(after)}}
		}
	}
	return nil
}

type link struct {
	Rel string `json:"rel"`
}

// parseList splits the answer to a list of ids, such as one of "security-groups". It may lack some.
func parseList(body []byte, collection string, ids []string) (map[string]object, error) {
	var document map[string][]jsontext.Value
	if err := json.Unmarshal(body, &document); err != nil {
		return nil, err
	}
	name := strings.ReplaceAll(collection, "-", "_")
	items, found := document[name]
	if !found {
		return nil, fmt.Errorf("the list has no %q", name)
	}
	objects := map[string]object{}
	for _, text := range items {
		o, err := parseObject(text)
		if err != nil {
			return nil, err
		}
		if _, repeated := objects[o.ID]; repeated || !slices.Contains(ids, o.ID) {
			return nil, errFilterIgnored
		}
		objects[o.ID] = o
	}
	if len(objects) < len(ids) && slices.ContainsFunc(document[name+"_links"], isNextLink) {
		return nil, errPaged
	}
	return objects, nil
}

// isNextLink tells paging from the "previous" link, which every list has where pages have a largest size.
func isNextLink(text jsontext.Value) bool {
	var l link
	return json.Unmarshal(text, &l) != nil || l.Rel == "next"
}
