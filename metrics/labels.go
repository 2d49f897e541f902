package metrics

import (
	"regexp"
	"strings"
)

const (
	// MaxUsers caps the values of each label that names a user or an account.
	MaxUsers = 100

	maxClients = 100
	// maxClientsPerUser keeps one user from taking all the names.
	maxClientsPerUser = 10
	maxProgramLength  = 48
)

// other is the label of all that is past a bound.
const other = "other"

// userLabels are the names that have been given out.
type userLabels map[string]bool

func (l userLabels) of(user string) string {
	switch {
	case user == "":
		return "anonymous"
	case !l[user] && len(l) >= MaxUsers:
		return other
	}
	l[user] = true
	return user
}

// programOf returns the first name in a User-Agent, without its version.
func programOf(userAgent string) string {
	name := strings.TrimPrefix(userAgent, "HashiCorp ")
	for i := range len(name) {
		if i == maxProgramLength {
			return other
		}
		if name[i] == '/' || name[i] == ' ' {
			return name[:i]
		}
	}
	return name
}

var plainProgram = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)

// clientLabels are the programs that have a label. A client chooses its
// User-Agent, so only a user whom Keystone has vouched for can add one.
type clientLabels struct {
	named   map[string]bool
	addedBy map[string]int // by user id
}

// of returns a program's label. userID is empty for a stranger.
func (l clientLabels) of(program, userID string) string {
	program = strings.ToLower(program)
	switch {
	case program == "":
		return "unknown"
	case program == other || l.named[program]:
		return program
	case userID == "" || len(l.named) >= maxClients || l.addedBy[userID] >= maxClientsPerUser || !plainProgram.MatchString(program):
		return other
	}
	program = strings.Clone(program) // or the whole header would be kept
	l.named[program] = true
	l.addedBy[userID]++
	return program
}
