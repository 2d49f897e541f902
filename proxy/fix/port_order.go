package fix

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/proxy/request"
)

// maxValue bounds one array or string. Past it, the rest of the answer passes unsorted.
const maxValue = 1 << 20

var (
	portsPath    = regexp.MustCompile(`/v2\.0/ports([/.].*)?$`)
	addressArray = regexp.MustCompile(`^/(port|ports/\d+)/(fixed_ips|allowed_address_pairs)$`)
)

func returnsPorts(d *request.Description) bool {
	return d.Service() == "network" && portsPath.MatchString(d.Route.Clean)
}

func (s *stage) orderPorts(req *http.Request) (*http.Response, error) {
	answer, err := s.send(req)
	if err == nil && answer.StatusCode/100 == 2 {
		input := &recorder{source: answer.Body}
		buffer.ReadFrom(answer, &portSorter{
			input:   input,
			decoder: jsontext.NewDecoder(input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)),
			changed: sync.OnceFunc(func() { s.count(config.PortOrder) }),
		})
	}
	return answer, err
}

// portSorter streams an answer, so a list may be of any length. Elements only
// trade places: the answer keeps its length, and every other byte its place.
type portSorter struct {
	input   *recorder
	decoder *jsontext.Decoder
	sent    int64 // the offset of the first byte that input keeps
	stopped bool  // at the end of the answer, or at something that is not JSON
	changed func()
}

func (p *portSorter) Read(out []byte) (int, error) {
	for !p.stopped && p.decoded() < min(len(out), maxValue/2) {
		p.stopped = p.step() != nil
	}
	switch {
	case !p.stopped:
		out = out[:min(len(out), p.decoded())]
	case p.input.unsent.Len() == 0:
		return p.input.source.Read(out)
	}
	n, _ := p.input.unsent.Read(out)
	p.sent += int64(n)
	return n, nil
}

// decoded is how many of the unsent bytes are in their final order.
func (p *portSorter) decoded() int { return int(p.decoder.InputOffset() - p.sent) }

func (p *portSorter) atAddresses() bool {
	const deepest = 3 // spares deeper arrays the cost of their pointer
	return p.decoder.PeekKind() == '[' && p.decoder.StackDepth() <= deepest && addressArray.MatchString(string(p.decoder.StackPointer()))
}

// step decodes one token, or sorts one array of addresses.
func (p *portSorter) step() error {
	if !p.atAddresses() {
		_, err := p.decoder.ReadToken()
		return err
	}
	array, err := p.decoder.ReadValue()
	if err != nil {
		return err
	}
	if sorted := sortAddresses(array); !bytes.Equal(sorted, array) {
		copy(p.input.unsent.Bytes()[p.decoded()-len(array):], sorted)
		p.changed()
	}
	return nil
}

// address is an element of either array.
type address struct {
	MAC    string `json:"mac_address"`
	IP     string `json:"ip_address"`
	Subnet string `json:"subnet_id"`
	text   []byte
}

// sortAddresses gives the order of Neutron on MySQL: fixed IPs by address and
// subnet, pairs by MAC and address. All are compared as text, whatever their case.
func sortAddresses(array []byte) []byte {
	var elements []jsontext.Value
	if json.Unmarshal(array, &elements) != nil {
		return array
	}
	addresses := make([]address, len(elements))
	for i, text := range elements {
		var a address
		if json.Unmarshal(text, &a) != nil {
			return array
		}
		addresses[i] = address{strings.ToLower(a.MAC), strings.ToLower(a.IP), strings.ToLower(a.Subnet), text}
	}
	slices.SortFunc(addresses, func(a, b address) int {
		return cmp.Or(cmp.Compare(a.MAC, b.MAC), cmp.Compare(a.IP, b.IP), cmp.Compare(a.Subnet, b.Subnet), bytes.Compare(a.text, b.text))
	})
	sorted, rest := make([]byte, 0, len(array)), array
	for i, text := range elements {
		var separator []byte
		separator, rest, _ = bytes.Cut(rest, text)
		sorted = append(append(sorted, separator...), addresses[i].text...)
	}
	return append(sorted, rest...)
}

// recorder keeps what the decoder has read, until it is sent on.
type recorder struct {
	source io.Reader
	unsent bytes.Buffer
}

func (r *recorder) Read(out []byte) (int, error) {
	if r.unsent.Len() > maxValue {
		return 0, errors.New("value too long")
	}
	n, err := r.source.Read(out[:min(len(out), 32<<10)])
	r.unsent.Write(out[:n])
	if err != nil {
		r.source = buffer.Failed(err)
	}
	return n, err
}
