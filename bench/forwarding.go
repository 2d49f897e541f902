//go:build bench && linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const connections = 32

func oneServer() document { return document{path: serverPath, token: user(0)} }

// compare runs a contest among fresh processes, so that peak memory belongs to this load alone.
func (b *bench) compare(size int64, prepare func(*proxy) (load, error), guests ...*proxy) error {
	defer b.stopAll()
	field, err := b.startField()
	if err != nil {
		return err
	}
	field = slices.Insert(field, 1, guests...)
	scores, err := b.contest(field, prepare)
	if err == nil {
		printScores(scores, size)
	}
	return err
}

// compareWithExec is for a load that can use an HTTPS_PROXY.
func (b *bench) compareWithExec(size int64, prepare func(*proxy) (load, error)) error {
	exec, err := b.startExec()
	if err != nil {
		return err
	}
	return b.compare(size, prepare, exec)
}

// compareReplies runs a contest for each of the small replies.
func (b *bench) compareReplies(prepare func(*proxy, document) (load, error)) error {
	for _, reply := range smallReplies(b.cloud.URL) {
		fmt.Printf("\n%s, %d bytes.\n", reply.about, len(reply.body))
		doc := document{path: reply.path, token: fernetSized}
		if err := b.compare(0, func(p *proxy) (load, error) { return prepare(p, doc) }); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) smallJSON() error {
	return b.compareReplies(func(p *proxy, doc document) (load, error) { return b.wrkLoad(p, doc, connections, 1) })
}

func (b *bench) catalog() error {
	doc := document{path: tokensPath, token: bigCatalogToken}
	return b.compare(0, func(p *proxy) (load, error) { return b.wrkLoad(p, doc, connections, 1) })
}

func (b *bench) http2() error {
	var only http.Protocols
	only.SetHTTP2(true)
	return b.compareReplies(func(p *proxy, doc document) (load, error) {
		return b.goLoad(p, doc, &http.Transport{Protocols: &only, MaxConnsPerHost: 1}, connections, 0)
	})
}

func (b *bench) handshakes() error {
	return b.compare(0, func(p *proxy) (load, error) {
		return b.goLoad(p, oneServer(), &http.Transport{DisableKeepAlives: true}, 8, 0)
	})
}

func (b *bench) plainLists() error   { return b.lists("") }
func (b *bench) gzippedLists() error { return b.lists("gzip") }

func (b *bench) lists(encoding string) error {
	for _, megabytes := range []int{1, 10} {
		doc := document{path: fmt.Sprint("/v2.1/servers/list", encoding, megabytes), token: user(0), gzipped: encoding != ""}
		body := serverList(b.cloud.URL, megabytes*1e6)
		size := int64(len(body))
		if doc.gzipped {
			body = gzipped(body)
		}
		b.cloud.serve(doc.path, body, encoding)
		fmt.Printf("\n%d MB of JSON, sent as %d KB, 4 at once. Only osproxy serve reads it.\n", megabytes, len(body)/1000)
		if err := b.compareWithExec(size, func(p *proxy) (load, error) { return b.goLoad(p, doc, &http.Transport{}, 4, 0) }); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) streams() error {
	for _, method := range []string{http.MethodGet, http.MethodPut} {
		fmt.Printf("\n%s of %.3g GiB, once a round.\n", method, float64(b.objectSize)/(1<<30))
		err := b.compareWithExec(b.objectSize, func(p *proxy) (load, error) {
			size := int64(1 << 20) // to warm up
			return func(time.Duration) (round, error) {
				start := time.Now()
				moved, err := b.stream(p, method, size)
				if err == nil && moved != size {
					err = fmt.Errorf("%d of %d bytes arrived", moved, size)
				}
				size = b.objectSize
				return summarise([]time.Duration{time.Since(start)}, time.Since(start)), err
			}, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// stream returns how many bytes reached the other end.
func (b *bench) stream(p *proxy, method string, size int64) (int64, error) {
	client := b.clientOf(p, &http.Transport{DisableKeepAlives: true})
	if method == http.MethodGet {
		return exchange(client, b.request(method, fmt.Sprint(p.url(objectPath), "?size=", size), user(0), nil), http.StatusOK, io.Discard)
	}
	request := b.request(method, p.url(objectPath), user(0), io.LimitReader(blank{}, size))
	request.ContentLength = size
	var received strings.Builder
	if _, err := exchange(client, request, http.StatusOK, &received); err != nil {
		return 0, err
	}
	return strconv.ParseInt(received.String(), 10, 64)
}

func (b *bench) manyUsers() error {
	var field []*proxy
	users := map[*proxy]int{}
	for _, count := range []int{1, 10_000, 100_000} {
		p, err := b.startOsproxy(fmt.Sprint("users: ", count), noWaiting()...)
		if err != nil {
			return err
		}
		field, users[p] = append(field, p), count
	}
	scores, err := b.contest(field, func(p *proxy) (load, error) { return b.crowdLoad(p, connections, users[p]) })
	if err == nil {
		printScores(scores, 0)
	}
	return err
}

// crowdLoad first shows the proxy each user's token, so that the rounds measure no first lookups.
func (b *bench) crowdLoad(p *proxy, atOnce, users int) (load, error) {
	client := b.client(&http.Transport{})
	defer client.CloseIdleConnections()
	group, failed := errgroup.WithContext(b.ctx)
	group.SetLimit(connections)
	for number := 0; number < users && failed.Err() == nil; number++ {
		group.Go(func() error {
			_, err := b.fetch(client, p.url(serverPath), document{token: user(number)})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return b.wrkLoad(p, oneServer(), atOnce, users)
}
