package fix

import (
	"context"
	"math/rand/v2"
	"net/http"
	"regexp"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/osproxy/osproxy/internal/core/config"
)

const (
	firstPause   = 500 * time.Millisecond
	longestPause = 2 * time.Second
	// maxConflict leaves room for NetworkInUse, which lists the id of every port.
	maxConflict = 256 << 10
)

var portHolderPath = regexp.MustCompile(`/v2\.0/(security[-_]groups|subnets|networks)/[^/]+/?$`)

func deletesPortHolder(call Call) bool {
	return call.Service == "network" && call.Request.Method == http.MethodDelete && call.Replayable &&
		portHolderPath.MatchString(call.Request.URL.Path)
}

// outwaitPorts repeats a delete for as long as ports are in its way and the deadline allows.
func (s *Set) outwaitPorts(call Call, send func() (*http.Response, error)) (*http.Response, error) {
	ctx := call.Request.Context()
	answer, err := send()
	for ceiling := firstPause; err == nil && isInUse(answer); ceiling = min(2*ceiling, longestPause) {
		pause := ceiling/2 + rand.N(ceiling/2)
		if pause >= time.Until(call.Deadline) {
			break
		}
		_ = answer.Body.Close()
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if answer, err = send(); err == nil && answer.StatusCode/100 == 2 {
			s.count(config.DeleteInUse)
		}
	}
	return answer, err
}

func isInUse(answer *http.Response) bool {
	var conflict struct {
		NeutronError struct {
			Type string `json:"type"`
		}
	}
	if answer.StatusCode != http.StatusConflict || json.Unmarshal(peek(answer, maxConflict), &conflict) != nil {
		return false
	}
	kind := conflict.NeutronError.Type
	return kind == "SecurityGroupInUse" || kind == "SubnetInUse" || kind == "NetworkInUse"
}
