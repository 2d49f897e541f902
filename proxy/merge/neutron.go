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

var errFilterIgnored = errors.New("the list has an object that was not asked for")

// object is a Neutron resource, as the cloud spelt it.
type object struct {
	ID        string `json:"id"`
	ProjectID string `json:"project_id"`
	TenantID  string `json:"tenant_id"`
	Revision  int64  `json:"revision_number"`

	Trunk       jsontext.Value `json:"trunk_details"`
	DHCPOptions []struct{}     `json:"extra_dhcp_opts"`
	Forwardings []struct{}     `json:"port_forwardings"`
	Rules       []struct {
		InDefaultGroup jsontext.Value `json:"belongs_to_default_sg"`
	} `json:"security_group_rules"`

	text []byte
}

func parseObject(text []byte) (object, error) {
	var o object
	err := json.Unmarshal(text, &o)
	o.text = text
	return o, err
}

func (o object) project() string { return cmp.Or(o.ProjectID, o.TenantID) }

// differsInLists reports whether Neutron may list the object otherwise than it shows it alone.
// A trunk's parent port loses its subports' MAC addresses. DHCP options and port forwardings
// come in another order. From 2024.1, so do a group's rules, which also lose a value.
func (o object) differsInLists() bool {
	hasNewRules := len(o.Rules) > 0 && o.Rules[0].InDefaultGroup != nil
	return o.Trunk.Kind() == '{' || len(o.DHCPOptions) > 1 || len(o.Forwardings) > 1 || hasNewRules
}

// envelope is the text around the object in a single read.
type envelope struct{ before, after string }

func (e envelope) wrap(o object) []byte {
	return slices.Concat([]byte(e.before), o.text, []byte(e.after))
}

// parseSample reads the answer to a single read. It returns nil unless
// that is the object alone, the project's own, and one that a list should show alike.
func parseSample(body []byte, id, project string) *sample {
	var document map[string]jsontext.Value
	if json.Unmarshal(body, &document) != nil || len(document) != 1 {
		return nil
	}
	for _, text := range document {
		o, err := parseObject(text)
		before, after, _ := bytes.Cut(body, text)
		if err == nil && o.ID == id && o.project() == project && !o.differsInLists() && len(before)+len(after) <= maxEnvelope {
			return &sample{id, o.Revision, sha256.Sum256(text), envelope{string(before), string(after)}}
		}
	}
	return nil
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
	return objects, nil
}
