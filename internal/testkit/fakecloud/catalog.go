package fakecloud

import (
	"cmp"
	"net/http"
)

// Service is one entry of the catalog, with one endpoint.
type Service struct {
	Type, URL string
	Name      string // the type by default
	Region    string // RegionOne by default
	Interface string // public by default
}

// Register appends a service that is served elsewhere to the catalog.
func (c *Cloud) Register(service Service) {
	service.Name = cmp.Or(service.Name, service.Type)
	service.Region = cmp.Or(service.Region, "RegionOne")
	service.Interface = cmp.Or(service.Interface, "public")
	c.mu.Lock()
	defer c.mu.Unlock()
	c.services = append(c.services, service)
}

// Mount appends a service at path, such as "/swift/v1/AUTH_demo", on the cloud's
// own origin. The handler gets every request under the path's first segment, as
// it was sent. It checks no token unless it is wrapped in RequireToken.
func (c *Cloud) Mount(serviceType, path string, handler http.Handler) {
	c.Register(Service{Type: serviceType, URL: c.url + path})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mounts[firstSegment(path)] = handler
}

type catalogEntry struct {
	Endpoints []endpoint `json:"endpoints"`
	ID        string     `json:"id"`
	Type      string     `json:"type"`
	Name      string     `json:"name"`
}

type endpoint struct {
	ID        string `json:"id"`
	Interface string `json:"interface"`
	RegionID  string `json:"region_id"`
	URL       string `json:"url"`
	Region    string `json:"region"`
}

func (c *Cloud) catalog() []catalogEntry {
	var entries []catalogEntry
	for _, s := range c.services {
		id := idOf(s.Type, s.Region, s.Interface, s.URL)
		entries = append(entries, catalogEntry{[]endpoint{{id, s.Interface, s.Region, s.URL, s.Region}}, id, s.Type, s.Name})
	}
	return entries
}

func (c *Cloud) showCatalog(r *http.Request) reply {
	caller, ok := c.caller(r)
	if !ok {
		return c.unauthorized()
	}
	if caller.project == "" {
		return failure(http.StatusForbidden, "A project-scoped token is required to produce a service catalog.")
	}
	return reply{status: http.StatusOK, body: object{"catalog": c.catalog(), "links": object{"self": c.AuthURL() + "/auth/catalog"}}}
}
