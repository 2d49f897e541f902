package fix

import (
	"errors"
	"net/http"
	"regexp"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/osproxy/osproxy/internal/apierror"
	"github.com/osproxy/osproxy/internal/backoff"
	"github.com/osproxy/osproxy/internal/buffer"
	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/proxy/request"
)

// maxConflict leaves room for NetworkInUse, which lists the id of every port.
const maxConflict = 256 << 10

var deletePauses = backoff.Exponential{First: 500 * time.Millisecond, Max: 2 * time.Second}

var usedByPortsPath = regexp.MustCompile(`/v2\.0/(security[-_]groups|subnets|networks)/[^/]+/?$`)

func deletesWhatPortsUse(d *request.Description, req *http.Request) bool {
	return d.Service() == "network" && d.Method == http.MethodDelete && request.CanResend(req) && usedByPortsPath.MatchString(d.Route.Clean)
}

// repeatDelete sends a delete again for as long as ports are in its way and the deadline allows.
func (s *stage) repeatDelete(d *request.Description, req *http.Request) (*http.Response, error) {
	answer, err := s.send(req)
	for repeats := 0; err == nil && isInUse(answer); repeats++ {
		pause := deletePauses.Jittered(repeats)
		if pause >= time.Until(d.Deadline) {
			break
		}
		conflict := answer
		answer, err = s.sendAfter(pause, req)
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

func (s *stage) sendAfter(pause time.Duration, req *http.Request) (*http.Response, error) {
	if err := s.sleep(req.Context(), pause); err != nil {
		return nil, err
	}
	return s.send(req)
}

func isInUse(answer *http.Response) bool {
	var conflict struct {
		NeutronError struct {
			Type string `json:"type"`
		}
	}
	if answer.StatusCode != http.StatusConflict {
		return false
	}
	text, _ := buffer.Peek(answer, maxConflict) // the client gets any error
	if json.Unmarshal(text, &conflict) != nil {
		return false
	}
	kind := conflict.NeutronError.Type
	return kind == "SecurityGroupInUse" || kind == "SubnetInUse" || kind == "NetworkInUse"
}
