package apierror

// Why the proxy refuses a request. Metrics and logs show these.
const (
	ReasonRate     = "rate"
	ReasonTooMany  = "too_many_held"
	ReasonInFlight = "in_flight"
	ReasonUpstream = "upstream_throttling"
	ReasonRoute    = "unknown_route"
	ReasonInvalid  = "bad_request"
	ReasonLockout  = "lockout"
)

// Reasons lists them all.
var Reasons = []string{ReasonRate, ReasonTooMany, ReasonInFlight, ReasonUpstream, ReasonRoute, ReasonInvalid, ReasonLockout}
