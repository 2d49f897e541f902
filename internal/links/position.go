package links

import "bytes"

// position is what a JSON value means, given the keys that lead to it. Arrays change nothing.
type position uint8

const (
	data      position = iota // nothing at or below it is a link
	document                  // the whole answer
	entity                    // "server", "ports", "versions"
	part                      // a server's "flavor"
	linkSet                   // "links", "ports_links"
	link                      // a string here is a link
	token                     // v3's "token", v2.0's "access"
	services                  // a catalog
	endpoints                 // a catalog entry's endpoints
)

// maxDepth is how many objects may be around a link: document, entity, part and linkSet.
const maxDepth = 4

// Kind says which links a document can contain.
type Kind struct {
	// Catalog is for tokens and catalogs. Elsewhere, endpoints are data.
	Catalog bool
	// FlatProperties is for Glance, where a top-level "next" may be the user's own property.
	FlatProperties bool
	// Versions is for version documents, whose links may also be bare paths.
	Versions bool
}

// mayHaveLink reports whether child can give link for an object at p.
func (p position) mayHaveLink() bool { return p == document || p == linkSet || p == endpoints }

// child is the position of the value under key in an object at p. A nil key is none.
func (k Kind) child(p position, key []byte) position {
	if key == nil {
		return data
	}
	switch p {
	case document:
		return k.topLevel(key)
	case entity:
		switch string(key) {
		case "image", "flavor", "values", "prior_role", "implies":
			return part
		}
		return linksOrData(key)
	case part:
		return linksOrData(key)
	case linkSet:
		return link
	case token:
		if string(key) == "catalog" || string(key) == "serviceCatalog" {
			return services
		}
	case services:
		if string(key) == "endpoints" {
			return endpoints
		}
	case endpoints:
		switch string(key) {
		case "url", "publicURL", "internalURL", "adminURL":
			return link
		}
	}
	return data
}

func (k Kind) topLevel(key []byte) position {
	switch string(key) {
	case "next", "previous", "prev", "first":
		if k.FlatProperties {
			return data
		}
		return link
	case "metadata", "meta", "extra", "extra_specs", "properties", "parameters", "output", "outputs", "attributes",
		"body", "labels", "driver_info", "driver_internal_info", "instance_info", "network_data":
		return data
	case "token", "access":
		if k.Catalog {
			return token
		}
	case "catalog":
		if k.Catalog {
			return services
		}
	}
	if linksOrData(key) == linkSet {
		return linkSet
	}
	return entity
}

func linksOrData(key []byte) position {
	if string(key) == "links" || bytes.HasSuffix(key, []byte("_links")) {
		return linkSet
	}
	return data
}
