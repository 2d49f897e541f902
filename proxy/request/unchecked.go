package request

import "github.com/osproxy/osproxy/auth/keystone"

// Unchecked is the Identity of a token that Keystone could not be asked about.
// It is nobody, but the token may well be valid.
var Unchecked = new(keystone.Identity)
