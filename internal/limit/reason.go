package limit

// Why a request waits, beside the reasons in apierror for which it may also be refused.
const (
	// ReasonMerging: so many calls for its collection are in flight that it waits to go in a list.
	ReasonMerging = "merging"
	// ReasonRetry: it pauses between two tries.
	ReasonRetry = "retry"
)
