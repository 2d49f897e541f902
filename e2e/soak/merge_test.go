//go:build e2e && soak

package soak_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/osproxy/osproxy/e2e/harness"
	"github.com/osproxy/osproxy/e2e/hostile/rig"
	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

// neutron has a few ports.
type neutron struct {
	ports fakecloud.Ports
	ids   []string
}

func (c *cloud) serveNeutron(routes *http.ServeMux) {
	for range 12 {
		c.neutron.ids = append(c.neutron.ids, c.neutron.ports.Add())
	}
	routes.Handle("GET /neutron/v2.0/ports/{id}", &c.neutron.ports)
	routes.Handle("GET /neutron/v2.0/ports", &c.neutron.ports)
	c.Register(fakecloud.Service{Type: "network", URL: c.services.url() + "/neutron"})
}

// plan reads ports at once, far over their user's limit, and hangs up on some of the reads.
func (s *soak) plan(client rig.Client, newRead func() call) {
	var all sync.WaitGroup
	for n := range 10 {
		all.Go(func() {
			read := newRead()
			if n < 8 {
				s.judge(client, read)
				return
			}
			hangUp(client, read.request, rand.N(200*time.Millisecond))
		})
	}
	all.Wait()
}

// readPort updates a port first, so that an answer older than its request is a wrong one.
func (s *soak) readPort(who *session) call {
	id := s.cloud.neutron.ids[rand.N(len(s.cloud.neutron.ids))]
	revision := s.cloud.neutron.ports.Update(id)
	return call{
		kind: "port", request: s.request(who, http.MethodGet, "/neutron/v2.0/ports/"+id, nil), status: http.StatusOK,
		check: func(got harness.Response) error {
			var answer struct {
				Port struct {
					ID       string
					Revision int `json:"revision_number"`
				}
			}
			if err := json.Unmarshal([]byte(got.Body), &answer); err != nil || answer.Port.ID != id || answer.Port.Revision < revision {
				return fmt.Errorf("got %s, want port %s at revision %d or later", got.Body, id, revision)
			}
			return nil
		},
	}
}
