package fix

import (
	"errors"
	"net/http"
	"regexp"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/osproxy/osproxy/internal/core/apierror"
	"github.com/osproxy/osproxy/internal/core/backoff"
	"github.com/osproxy/osproxy/internal/core/config"
)

// maxConflict leaves room for NetworkInUse, which lists the id of every port.
const maxConflict = 256 << 10

var deletePauses = backoff.Exponential{First: 500 * time.Millisecond, Max: 2 * time.Second}

var portHolderPath = regexp.MustCompile(`/v2\.0/(security[-_]groups|subnets|networks)/[^/]+/?$`)

func deletesPortHolder(call Call) bool {
	return call.Service == "network" && call.Request.Method == http.MethodDelete && call.Replayable &&
		portHolderPath.MatchString(call.Request.URL.Path)
}

// outwaitPorts repeats a delete for as long as ports are in its way and the deadline allows.
func (s *Set) outwaitPorts(call Call, send func() (*http.Response, error)) (*http.Response, error) {
	answer, err := send()
	for repeats := 0; err == nil && isInUse(answer); repeats++ {
		pause := deletePauses.Jittered(repeats)
		if pause >= time.Until(call.Deadline) {
			break
		}
		conflict := answer
		answer, err = nil, call.Hold(pause)
		if err == nil {
			answer, err = send()
		}
		if refusal, ok := errors.AsType[*apierror.Error](err); ok && refusal.Status == http.StatusTooManyRequests {
			return conflict, nil // the client asked for one delete, and that one was within its limits
		}
		_ = conflict.Body.Close()
		if err == nil && answer.StatusCode/100 == 2 {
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
