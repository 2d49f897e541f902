package fakecloud

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
)

// Ports is Neutron's reads of ports, by id and in a list, all of them Project's.
// It serves any path that ends as theirs do, and checks no token. The zero value has no ports.
type Ports struct {
	mu    sync.Mutex
	ports []port
}

type port struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	ProjectID string `json:"project_id"`
	Revision  int    `json:"revision_number"`
}

// MountPorts gives the cloud's Neutron a handler for its ports, such as a Ports.
func (c *Cloud) MountPorts(handler http.Handler) {
	c.mu.Lock()
	defer c.mu.Unlock()
	routes := http.NewServeMux()
	routes.Handle("/", c.mounts["network"])
	routes.Handle("GET /network/v2.0/ports", c.RequireToken(handler))
	routes.Handle("GET /network/v2.0/ports/{id}", c.RequireToken(handler))
	c.mounts["network"] = routes
}

// Add creates a port, and returns its id.
func (p *Ports) Add() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	name := fmt.Sprint("port-", len(p.ports))
	digits := idOf("port", name)
	id := strings.Join([]string{digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]}, "-")
	p.ports = append(p.ports, port{ID: id, Name: name, ProjectID: ProjectID(Project)})
	return id
}

// Update raises the revision number of a port that exists, and returns it.
func (p *Ports) Update(id string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	updated := &p.ports[slices.IndexFunc(p.ports, func(other port) bool { return other.ID == id })]
	updated.Revision++
	return updated.Revision
}

func (p *Ports) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	last := path.Base(r.URL.Path)
	if last == "ports" {
		reply{status: http.StatusOK, body: object{"ports": p.find(r.URL.Query()["id"]...)}}.ServeHTTP(w, r)
	} else if found := p.find(last); len(found) == 1 {
		reply{status: http.StatusOK, body: object{"port": found[0]}}.ServeHTTP(w, r)
	} else {
		notFound().ServeHTTP(w, r)
	}
}

// find returns every port if there are no ids.
func (p *Ports) find(ids ...string) []port {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.ports), func(other port) bool { return len(ids) > 0 && !slices.Contains(ids, other.ID) })
}
