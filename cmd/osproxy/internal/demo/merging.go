package demo

import (
	"context"
	"errors"
	"fmt"

	"github.com/osproxy/osproxy/internal/testkit/fakecloud"
)

func (s stage) merging(ctx context.Context) error {
	s.say("\n3. Under the same limit, a user reads %d ports by id, as a Terraform plan does.\n   Reads that wait together go as one list call.\n", requests)
	ports := new(fakecloud.Ports)
	service := &meter{next: ports}
	s.cloud.MountPorts(service)
	s.cloud.AddUser(fakecloud.User{Name: "dave", Password: "secret"})
	plan := reads{user: "dave", serviceType: "network", service: service}
	for range requests {
		plan.paths = append(plan.paths, "v2.0/ports/"+ports.Add())
	}
	direct, proxied := plan.send(ctx, s.direct), plan.send(ctx, s.proxied)
	same := 0
	for path, body := range direct.bodies {
		if proxied.bodies[path] == body {
			same++
		}
	}
	s.compare("", "direct", "through osproxy")
	s.compare("requests that reached the cloud", len(direct.arrivals), len(proxied.arrivals))
	s.compare("time taken", direct.took, proxied.took)
	s.compare("the cloud's answer, byte for byte", len(direct.bodies), same)
	switch err := errors.Join(direct.err, proxied.err); {
	case err != nil:
		return fmt.Errorf("a read failed: %w", err)
	case same != requests:
		return fmt.Errorf("the proxy changed %d answers", requests-same)
	case len(proxied.arrivals) >= requests:
		return errors.New("the proxy merged no reads")
	}
	return nil
}
