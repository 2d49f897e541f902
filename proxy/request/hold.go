package request

import "errors"

// ErrWouldHold is what a stage returns in place of holding a request for a rate, or
// of refusing it for one, while Trace.Mergeable is set. It costs the request nothing,
// and goes up unretried to the merging stage, which decides how the request waits.
var ErrWouldHold = errors.New("the request would be held")
