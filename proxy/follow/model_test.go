package follow_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/osproxy/osproxy/auth"
)

var (
	depth = flag.Int("depth", 2, "the length up to which every history is tried")
	walks = flag.Int("walks", 4, "the number of long, seeded histories")
)

// A step sets the password in Keystone and in the file, each by its number. Then a client logs in.
type step struct {
	keystone, file int
	// restarted is a client that has just read the file. The other read password 1.
	restarted bool
	// late lets lockout.duration pass first.
	late bool
}

func (s step) String() string {
	return fmt.Sprintf("[Keystone %d, file %d, restarted %v, late %v]", s.keystone, s.file, s.restarted, s.late)
}

func numbered(n int) string { return fmt.Sprint("sesame-", n) }

// histories returns all that can be made of three passwords, but for a swap of the second and third.
func histories(length, used int) (all [][]step) {
	if length == 0 {
		return [][]step{nil}
	}
	for keystone := 1; keystone <= min(3, used+1); keystone++ {
		for file := 1; file <= min(3, max(used, keystone)+1); file++ {
			for _, rest := range histories(length-1, max(used, keystone, file)) {
				all = append(all, append([]step{{keystone: keystone, file: file}}, rest...))
				if file != 1 {
					all = append(all, append([]step{{keystone: keystone, file: file, restarted: true}}, rest...))
				}
			}
		}
	}
	return all
}

func walk(seed uint64) []step {
	random := rand.New(rand.NewPCG(seed, 0))
	history, s := make([]step, 60), step{keystone: 1, file: 1}
	for i := range history {
		switch random.IntN(12) {
		case 0:
			s.keystone = s.file
		case 1:
			s.file = s.keystone
		case 2, 3:
			s.keystone = 1 + random.IntN(12)
		case 4, 5, 6, 7, 8, 9:
			s.file = 1 + random.IntN(12)
		}
		s.restarted, s.late = random.IntN(3) == 0, random.IntN(3) == 0
		history[i] = s
	}
	return history
}

// An administrator's reset revokes tokens and zeroes the count. A directory's change does neither.
func TestNoHistoryLocksAndOnlyASpentBudgetNeedsARelease(t *testing.T) {
	for _, threshold := range []int{3, 5, 10} {
		for _, inDirectory := range []bool{false, true} {
			t.Run(fmt.Sprintf("threshold %d, directory %v", threshold, inDirectory), func(t *testing.T) {
				t.Parallel()
				all := histories(*depth, 1)
				for seed := range *walks {
					all = append(all, walk(uint64(seed)))
				}
				withRig(t, threshold, func(r *rig) {
					m := newModel(r, r.cloud.SetPassword)
					if inDirectory {
						m.change = r.cloud.SetDirectoryPassword
					}
					for _, history := range all {
						m.play(history)
					}
					r.Logf("%d histories, %d logins failed though Keystone and the file agreed; Keystone's count reached %d", len(all), m.failed, m.highest)
				})
			})
		}
	}
}

func TestTheHistoriesThatNeedAReleaseAtThreeNeedNoneAtFive(t *testing.T) {
	for name, history := range map[string][]step{
		"a typo in the file":                   {{keystone: 2, file: 3}, {keystone: 2, file: 2, late: true}},
		"a file that skips a password":         {{keystone: 2, file: 3}, {keystone: 3, file: 3, late: true}},
		"a rollback before the file's change":  {{keystone: 2, file: 1}, {keystone: 1, file: 1, late: true}},
		"a rotation that only others have met": {{keystone: 2, file: 2, restarted: true}, {keystone: 3, file: 3}},
	} {
		for _, threshold := range []int{3, 5} {
			withRig(t, threshold, func(r *rig) {
				m := newModel(r, r.cloud.SetPassword)
				if m.play(history); (m.failed > 0) != (threshold == 3) {
					r.Errorf("%s: %d logins failed at threshold %d", name, m.failed, threshold)
				}
			})
		}
	}
}

type model struct {
	*rig
	accounts        *auth.Accounts
	threshold       int
	change          func(user, password string)
	failed, highest int
}

func newModel(r *rig, change func(user, password string)) *model {
	r.begin()
	accounts, err := auth.OpenAccounts(r.Context(), r.store, r.config)
	r.check(err)
	return &model{rig: r, accounts: accounts, threshold: r.config.Lockout.Threshold, change: change}
}

// play uses one guard for all histories, as that hashes each password once.
func (m *model) play(history []step) {
	m.cloud.SetPassword(m.bob, first)
	_, err := m.accounts.Release(m.Context(), "bob", true)
	m.check(err)
	time.Sleep(time.Hour)
	m.log.Reset()
	m.sent = nil
	m.begin()

	last := step{keystone: 1, file: 1}
	history = append(slices.Clip(history), step{keystone: history[len(history)-1].keystone, file: history[len(history)-1].keystone})
	for i, s := range history {
		m.take(s, last, history[:i+1])
		last = s
	}
	if status, _ := m.post(password("bob", first)); status != http.StatusCreated {
		m.admits(password("bob", numbered(last.file)).released())
		m.admits(password("bob", first))
	}
	if count := m.cloud.Failures(m.bob); count != 0 {
		m.Fatalf("Keystone's count ends at %d after %v", count, history)
	}
}

func (m *model) take(s, last step, soFar []step) {
	time.Sleep(time.Minute)
	if s.late {
		time.Sleep(m.config.Lockout.Duration)
	}
	if s.keystone != last.keystone {
		m.change(m.bob, numbered(s.keystone))
	}
	if s.file != last.file {
		m.file(numbered(s.file))
	}
	offered := first
	if s.restarted {
		offered = numbered(s.file)
	}
	status, text := m.post(password("bob", offered))

	m.highest = max(m.highest, m.cloud.Failures(m.bob))
	if len(m.refused) >= m.threshold || m.highest >= m.threshold {
		m.Fatalf("locked after %v", soFar)
	}
	if s.keystone != s.file || status == http.StatusCreated {
		return
	}
	m.failed++
	budgetSpent, wasRefused := len(m.refused) == m.threshold-1, occurrences(m.refused, numbered(s.file)) > 0
	if !budgetSpent && !wasRefused {
		m.Fatalf("%d with %d attempts spent, after %v: %s", status, len(m.refused), soFar, text)
	}
}
