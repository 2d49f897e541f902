package proxy

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

// Readers with two tokens read a few ports, and often hang up, while writers update
// and delete those ports and the cloud throttles at random.
func TestNoAnswerIsStaleOrAnotherTokens(t *testing.T) {
	const seeds, readers, readsEach, writers, ports = 25, 12, 20, 3, 16
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withMerging(t, func(r *mergeRig) {
				r.throttleAtRandom(rand.New(rand.NewPCG(seed, 0)))
				var all sync.WaitGroup
				for n := range uint64(writers) {
					all.Go(func() { r.writeAtRandom(rand.New(rand.NewPCG(seed, 100+n)), ports) })
				}
				for n := range uint64(readers) {
					all.Go(func() {
						random := rand.New(rand.NewPCG(seed, 200+n))
						for range readsEach {
							r.readAndJudge(random, random.IntN(ports), fmt.Sprint("token-", n%2))
						}
					})
				}
				all.Wait()
				if singles, lists := r.takeCalls(); lists == 0 || singles+lists >= readers*readsEach {
					r.Errorf("%d single reads and %d lists: too little was merged to show anything", singles, lists)
				}
			})
		})
	}
}

func upTo(random *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(most)))
}

func (r *mergeRig) throttleAtRandom(random *rand.Rand) {
	r.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		throttled := random.IntN(10) == 0
		if throttled {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return throttled
	}
}

func (r *mergeRig) writeAtRandom(random *rand.Rand, ports int) {
	for range 200 {
		time.Sleep(upTo(random, 2*turn))
		id := portID(random.IntN(ports))
		r.mu.Lock()
		if p, found := r.ports[id]; found && random.IntN(100) > 0 {
			r.ports[id] = fakePort{project: p.project, revision: p.revision + 1}
		} else {
			delete(r.ports, id)
		}
		r.mu.Unlock()
	}
}

func (r *mergeRig) port(n int) (p fakePort, exists bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, exists = r.ports[portID(n)]
	return p, exists
}

func (r *mergeRig) readAndJudge(random *rand.Rand, n int, token string) {
	time.Sleep(upTo(random, turn))
	c := r.newReader(portURL(n), withHeader("X-Auth-Token", token))
	hangsUp := random.IntN(8) == 0
	if hangsUp {
		defer time.AfterFunc(upTo(random, 2*turn), c.hangUp).Stop()
	}
	before, existed := r.port(n)
	r.do(c)
	_, exists := r.port(n)

	var got struct {
		Port struct {
			ID       string `json:"id"`
			Reader   string `json:"reader"`
			Revision int    `json:"revision_number"`
		} `json:"port"`
	}
	switch {
	case c.err != nil && hangsUp, c.status == http.StatusNotFound && !exists:
	case c.status != http.StatusOK || json.Unmarshal([]byte(c.body), &got) != nil:
		r.Errorf("port %d: %d %s (%v)", n, c.status, c.body, c.err)
	case got.Port.ID != portID(n) || got.Port.Reader != token:
		r.Errorf("%s asked for port %d, and got %s", token, n, c.body)
	case !existed || got.Port.Revision < before.revision:
		r.Errorf("port %d was %+v (exists: %t) when it was asked for, and came as %s", n, before, existed, c.body)
	}
}
