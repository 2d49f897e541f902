package limit

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/osproxy/osproxy/internal/catalog"
)

// Why a request waits, beside the reasons in apierror for which it may also be refused.
const (
	// ReasonMerging: so many calls of its group are in flight that it waits to share one.
	ReasonMerging = "merging"
	// ReasonRetry: it pauses between two tries.
	ReasonRetry = "retry"
)

// Request is what the limits know of a request. One value serves for all its tries.
type Request struct {
	Arrived, Deadline time.Time
	Address, Method   string
	Route             catalog.Route
	// VersionDocument is set for a read of one.
	VersionDocument bool

	// User and Project are zero without a valid token. For a login, they are
	// whoever last logged in from this address under the same name.
	User, Project Entity
	Token         string
	// Unchecked is set if Keystone could not be asked about Token, which may well be valid.
	Unchecked bool
	// Login is set for a login, and Claim is then the user that it names.
	Login bool
	Claim string

	// HasTurn is set if the request has already paid under the rate rules.
	HasTurn bool
	// Resends counts its earlier tries.
	Resends int
	// Group is zero unless it may share a call.
	Group Group

	Trace Trace
	// BeforeWait, if set, reserves the memory that the request takes while it waits. Its error is a refusal.
	BeforeWait func() error

	// notBefore ends the delay that its last throttled answer has earned it.
	notBefore time.Time
	// These are worked out when they are first needed.
	pathWithoutIDs, tokenDigest string
}

// Entity is a user or a project.
type Entity struct{ ID, Name, DomainID, DomainName string }

// Trace is told what a request waits for.
type Trace interface {
	// SetRule names the rate rule that had no turn for it.
	SetRule(name string)
	// BeginWait is called again whenever the reason changes.
	BeginWait(reason string)
	EndWait()
}

// Service is one service on one origin.
type Service struct{ origin, serviceType string }

// Service returns the service that the request goes to.
func (r *Request) Service() Service { return Service{r.Route.Site.ID, r.Route.Endpoint.Type} }

// owner is in whose queue the request waits: the user's, or for want of one the address's.
func (r *Request) owner() (owner string, verified bool) {
	if r.Login || r.User.ID == "" {
		return r.Address, false
	}
	return r.User.ID, true
}

// payer is the request's owner, except that a token which could not be looked
// up stands for its user. Many users may share its address.
func (r *Request) payer() (owner string, verified bool) {
	if r.Unchecked {
		return r.tokenName(), false
	}
	return r.owner()
}

// tokenName is short, and safe to store.
func (r *Request) tokenName() string {
	if r.tokenDigest == "" {
		digest := sha256.Sum256([]byte(r.Token))
		r.tokenDigest = "token " + hex.EncodeToString(digest[:12])
	}
	return r.tokenDigest
}
