package fakecloud

import (
	"net/http"
	"slices"
	"strconv"
)

type network struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Status string `json:"status"`
}

// AddNetwork creates a network that every user sees, and returns its id. A new cloud has none.
func (c *Cloud) AddNetwork(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := idOf("network", strconv.Itoa(len(c.networks)))
	c.networks = append(c.networks, network{id, name, "ACTIVE"})
	return id
}

func (c *Cloud) neutron() http.Handler {
	versions := reply{status: http.StatusOK, body: object{"versions": []object{
		{"id": "v2.0", "status": "CURRENT", "links": []link{{"self", c.url + "/network/v2.0/"}}},
	}}}
	routes := http.NewServeMux()
	routes.Handle("/", c.RequireToken(notFound()))
	routes.Handle("GET /network", versions)
	routes.Handle("GET /network/{$}", versions)
	routes.Handle("GET /network/v2.0/networks", c.RequireToken(c.locked(c.listNetworks)))
	return routes
}

// listNetworks pages by limit and marker.
func (c *Cloud) listNetworks(r *http.Request) reply {
	query := r.URL.Query()
	marker := query.Get("marker")
	page := c.networks[1+slices.IndexFunc(c.networks, func(n network) bool { return n.ID == marker }):]
	body := object{"networks": page}
	if limit, _ := strconv.Atoi(query.Get("limit")); 0 < limit && limit < len(page) {
		query.Set("marker", page[limit-1].ID)
		body["networks"] = page[:limit]
		body["networks_links"] = []link{{"next", c.url + "/network/v2.0/networks?" + query.Encode()}}
	}
	return reply{status: http.StatusOK, body: body}
}
