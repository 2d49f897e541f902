package catalog

// RouteAt resolves a request that names the cloud's own URL. The caller has
// decided that the origin may be dialled, so it need not be listed.
func (t *Table) RouteAt(scheme, authority, path string) (Route, bool) {
	if site := t.byURL[scheme+"://"+authority]; site != nil && site.Scheme == scheme {
		return t.route(site, path), true
	}
	origin, _, ok := splitURL(scheme + "://" + authority)
	if !ok {
		return Route{}, false
	}
	site := t.byID[origin.ID()]
	if site == nil {
		site = newSite(origin)
	}
	return t.route(site, path), true
}

// Lists reports whether an origin is Keystone's, or one that a catalog or allow_hosts has given.
func (t *Table) Lists(scheme, authority string) bool {
	origin, _, ok := splitURL(scheme + "://" + authority)
	return ok && t.site(origin) != nil
}
