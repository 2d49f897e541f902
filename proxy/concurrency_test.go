package proxy

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/osproxy/osproxy/internal/config"
)

func TestAStreamedBodyKeepsItsSlotUnlessItIsALongUpload(t *testing.T) {
	const cloudTakes = 10 * time.Second
	for uploadTakes, wantHeld := range map[time.Duration]time.Duration{0: cloudTakes, time.Hour: uploadSlotTime} {
		synctest.Test(t, func(t *testing.T) {
			c := newPacedCloud(func(req *http.Request) *http.Response {
				if req.Body != nil {
					time.Sleep(uploadTakes)
					_, _ = io.Copy(io.Discard, req.Body)
					time.Sleep(cloudTakes)
				}
				return answerWith(http.StatusOK)
			})
			c.limits.configure(config.Limits{InFlight: 1})
			var upload sync.WaitGroup
			upload.Go(func() {
				c.status(requestOf(described("a", "POST image /images"), io.NopCloser(strings.NewReader("body"))))
			})
			synctest.Wait()
			c.want(t, described("b", "GET image /images"), http.StatusOK, wantHeld)
			upload.Wait()
			c.want(t, described("b", "GET image /images"), http.StatusOK, 0)
		})
	}
}

func TestTwoHundredUsersAtOneAddressAllLogIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		workers := make(chan struct{}, 2)
		c := newPacedCloud(func(*http.Request) *http.Response {
			workers <- struct{}{}
			time.Sleep(260 * time.Millisecond) // Keystone checks a password
			<-workers
			return answerWith(http.StatusCreated)
		})
		// As the guard does, each login takes one turn and makes two requests.
		twice := func(next http.RoundTripper) http.RoundTripper {
			return roundTripperFunc(func(req *http.Request) (*http.Response, error) {
				proof, err := next.RoundTrip(req)
				if err != nil {
					return nil, err
				}
				discard(proof)
				return next.RoundTrip(req)
			})
		}
		c.chain = chain(c.unpaced, c.limits.pace(nil), twice)
		keepBusy(200, time.Nanosecond, func(user int) {
			if status := c.send(describedLogin(t, strconv.Itoa(user))); status != http.StatusCreated {
				t.Errorf("user %d got %d", user, status)
			}
		})
	})
}
