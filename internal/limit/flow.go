package limit

import (
	"strings"
	"time"

	"github.com/osproxy/osproxy/proxy/request"
)

const (
	// timerSlack is how much of a late timer's time the next requests may make up.
	timerSlack = 2 * time.Millisecond
	// refundShare is how much of its turn a throttled request gives back. More would draw a second refusal.
	refundShare = 0.3
)

// flowKey is one caller's requests of one method to one service. Clouds limit methods apart.
type flowKey struct {
	service                Service
	owner, project, method string
	// claim tells apart those who share an address, and have not shown who they are.
	claim string
}

// flow is what is known of requests that the cloud has lately throttled.
type flow struct {
	estimate
	queue
	timer       *time.Timer // serves the queue
	lastSent    time.Time
	throttledAt time.Time
	// operationDelays has the ends of the long delays.
	operationDelays map[string]time.Time
}

// serve lets the requests go whose turn has come, and sets the timer for the next.
func (f *flow) serve() {
	for !f.empty() && f.takeTurn() {
		close(f.pop().ready)
	}
	if !f.empty() {
		f.timer.Reset(time.Until(f.nextTurn()))
	}
}

func (f *flow) nextTurn() time.Time { return f.lastSent.Add(f.interval()) }

func (f *flow) takeTurn() bool {
	late := time.Since(f.nextTurn())
	if late < 0 {
		return false
	}
	f.lastSent = time.Now().Add(-min(late, timerSlack))
	return true
}

// refundTurn brings the next turn forward after a lone throttled request, which took nothing from the cloud's limit.
func (f *flow) refundTurn(throttled Attempt) {
	isLatest := !throttled.sent.Before(f.lastSent)
	if isLatest && f.closedFor == 0 {
		f.lastSent = f.lastSent.Add(-time.Duration(refundShare * float64(f.interval())))
	}
}

func flowOf(d *request.Description) flowKey {
	owner, verified := d.Owner()
	key := flowKey{service: ServiceOf(d), owner: owner, project: d.Identity.Project.ID, method: d.Method}
	if d.Login != nil {
		key.claim = d.Login.Claim()
	} else if !verified {
		key.claim = tokenName(d.Token)
	}
	return key
}

// operationOf is a request's path without its ids: a delay for one server's actions is one for all.
func operationOf(d *request.Description) string {
	const shortestID, longestPath = 32, 256
	segments := strings.Split(d.Route.Clean, "/")
	for i, segment := range segments {
		if len(segment) >= shortestID && strings.Trim(segment, "0123456789abcdef-") == "" {
			segments[i] = "*"
		}
	}
	path := strings.Join(segments, "/")
	return strings.Clone(path[:min(len(path), longestPath)])
}
