package transport

import "errors"

// ErrUnsent marks a failure before any of the request left. The guard knows by it that a password did not count.
var ErrUnsent = errors.New("no connection")

// Unsent returns an error that is both ErrUnsent and cause. A flood comes this way, so no text is made.
func Unsent(cause error) error { return unsentError{cause} }

type unsentError struct{ cause error }

func (e unsentError) Error() string        { return ErrUnsent.Error() + ": " + e.cause.Error() }
func (e unsentError) Unwrap() error        { return e.cause }
func (e unsentError) Is(target error) bool { return target == ErrUnsent }
