package server

import (
	"container/list"
	"context"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"
)

// Bounds on the connections that have no request, of about 35 KiB each. Those that have one are
// bounded with their requests, by the client's own address. So a balancer, whose connections
// all have its address, is never refused: it only keeps fewer of them idle.
const (
	maxIdlePerAddress = 1024
	// Those that have not had their first request count apart, so that a burst of them gets through its handshakes.
	maxNewPerAddress = 2048
	maxIdleInAll     = 4096
)

// connections tracks a server's open connections. Past a bound it closes the one that
// has had no request for longest, so that idle connections cannot keep a new client out.
type connections struct {
	// room is the listener's limit. Zero is none.
	room int

	mu   sync.Mutex
	open map[net.Conn]*connection
	// These have the idle connections, oldest first.
	idle    list.List
	byGroup map[group]*list.List
}

// group is the idle connections that share a bound.
type group struct {
	address netip.Prefix
	isNew   bool
}

func (g group) bound() int {
	if g.isNew {
		return maxNewPerAddress
	}
	return maxIdlePerAddress
}

type connection struct {
	net.Conn
	group   group
	closing bool
	// Its places in the lists, while it is idle.
	inAll, inGroup *list.Element
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if state == http.StateNew {
		c.add(conn)
	}
	tracked := c.open[conn]
	if tracked == nil {
		return // HTTP/2 may report on a connection that has closed
	}
	c.unlist(tracked)
	switch state {
	case http.StateNew, http.StateIdle:
		tracked.group.isNew = state == http.StateNew
		c.listIdle(tracked)
	case http.StateClosed, http.StateHijacked:
		delete(c.open, conn)
	case http.StateActive:
	}
}

func (c *connections) add(conn net.Conn) {
	if c.open == nil {
		c.open, c.byGroup = map[net.Conn]*connection{}, map[group]*list.List{}
	}
	if c.room > 0 && len(c.open)+1 >= c.room && c.idle.Len() > 0 {
		c.closeOldest(&c.idle)
	}
	c.open[conn] = &connection{Conn: conn, group: group{address: addressOf(conn)}}
}

// addressOf is the peer's address, or for IPv6 its /64, all of which one host may use.
func addressOf(conn net.Conn) netip.Prefix {
	peer, _ := netip.ParseAddrPort(conn.RemoteAddr().String()) // any other kind counts as one address
	address := peer.Addr().Unmap()
	prefix, _ := address.Prefix(min(address.BitLen(), 64))
	return prefix
}

func (c *connections) listIdle(conn *connection) {
	if conn.closing {
		return
	}
	neighbours := c.byGroup[conn.group]
	if neighbours == nil {
		neighbours = list.New()
		c.byGroup[conn.group] = neighbours
	}
	conn.inAll, conn.inGroup = c.idle.PushBack(conn), neighbours.PushBack(conn)
	if neighbours.Len() > conn.group.bound() {
		c.closeOldest(neighbours)
	} else if c.idle.Len() > maxIdleInAll {
		c.closeOldest(&c.idle)
	}
}

func (c *connections) unlist(conn *connection) {
	if conn.inAll == nil {
		return
	}
	c.idle.Remove(conn.inAll)
	neighbours := c.byGroup[conn.group]
	if neighbours.Remove(conn.inGroup); neighbours.Len() == 0 {
		delete(c.byGroup, conn.group)
	}
	conn.inAll, conn.inGroup = nil, nil
}

func (c *connections) closeOldest(idle *list.List) {
	oldest := idle.Front().Value.(*connection)
	c.unlist(oldest)
	oldest.closing = true
	go oldest.Close() // TLS may linger over its goodbye
}

func (c *connections) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.open)
}

func (c *connections) awaitNone(ctx context.Context, longest time.Duration) {
	for end := time.Now().Add(longest); c.count() > 0 && ctx.Err() == nil && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
}
