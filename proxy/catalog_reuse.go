package proxy

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/osproxy/osproxy/auth/keystone"
	"github.com/osproxy/osproxy/internal/cache"
	"github.com/osproxy/osproxy/internal/catalog"
	"github.com/osproxy/osproxy/internal/links"
)

// Nearly all of a token's body is its catalog, and the same catalog comes again
// and again. This file spares it from being decoded or rewritten twice, which saves
// 45% of the CPU in the benchmark's "catalog" row.

// cutCatalog parts a body around the first array that is named "catalog". The
// caller must check that this is the token's own, and not one nested elsewhere.
func (c *catalogs) cutCatalog(body []byte) (before, array, after []byte, found bool) {
	_, rest, _ := bytes.Cut(body, []byte(`"catalog":`))
	rest = bytes.TrimLeft(rest, " \t\r\n")
	if !bytes.HasPrefix(rest, []byte("[")) {
		return nil, nil, nil, false
	}
	// One cloud's catalogs mostly differ in a project's id alone, and so have one length.
	length := int(c.lastLength.Load())
	if length == 0 || length > len(rest) || !c.HasRead(rest[:length]) {
		value, err := jsontext.NewDecoder(bytes.NewBuffer(rest), jsontext.AllowDuplicateNames(true)).ReadValue()
		if err != nil {
			return nil, nil, nil, false
		}
		length = len(value)
		c.lastLength.Store(int64(length))
	}
	return body[:len(body)-len(rest)], rest[:length], rest[length:], true
}

// readGrant is keystone.ReadGrant, but steps over the catalog. What cannot be read stays zero.
func (c *catalogs) readGrant(body []byte) keystone.Grant {
	if before, array, after, found := c.cutCatalog(body); found {
		placeholder := []byte(`["placeholder"]`)
		grant, err := keystone.ReadGrant(slices.Concat(before, placeholder, after))
		if err == nil && bytes.Equal(grant.Catalog, placeholder) {
			grant.Catalog = array
			return grant
		}
	}
	grant, _ := keystone.ReadGrant(body)
	return grant
}

const maxRewrittenCatalogBytes = 2 << 20

// rewrittenCatalogs keeps the catalogs that were last sent to clients.
type rewrittenCatalogs struct {
	catalogs *catalogs
	byInput  cache.Cache[rewriting, []byte]
}

// rewriting is all that a rewritten catalog depends on.
type rewriting struct {
	catalogSum uint64
	proxyURL   string
	table      *catalog.Table
}

func newRewrittenCatalogs(catalogs *catalogs) *rewrittenCatalogs {
	const entrySize = 1 << 10 // generous, since an entry may keep an old table alive
	size := func(key rewriting, text []byte) int { return entrySize + len(key.proxyURL) + len(text) }
	return &rewrittenCatalogs{catalogs: catalogs, byInput: cache.NewSized(maxRewrittenCatalogBytes, size)}
}

// appendToken appends a whole body, rewritten, to dst.
func (r *rewrittenCatalogs) appendToken(dst, body []byte, rewriter *links.Rewriter, mapper linkMapper) []byte {
	before, array, after, found := r.catalogs.cutCatalog(body)
	if !found {
		dst, _ = rewriter.Append(dst, body, true)
		return dst
	}
	dst, _ = rewriter.Append(dst, before, true)
	key := rewriting{catalogSum: r.catalogs.Sum(array), proxyURL: mapper.request.ProxyURL, table: mapper.table}
	text, isKept := r.byInput.Get(key)
	switch {
	case !rewriter.AtCatalog():
		dst, _ = rewriter.Append(dst, array, true)
	case isKept:
		dst = append(dst, text...)
	default:
		start := len(dst)
		dst, _ = rewriter.Append(dst, array, true)
		r.byInput.Set(key, bytes.Clone(dst[start:]))
	}
	dst, _ = rewriter.Append(dst, after, true)
	return dst
}
