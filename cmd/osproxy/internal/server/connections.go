package server

import (
	"container/list"
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

// connections follows the clients' open connections. When they fill the room,
// the one that has had no request for longest is closed, so that idle
// connections cannot keep a new client out.
type connections struct {
	room int

	mu   sync.Mutex
	open map[net.Conn]*list.Element
	// order has the connections with a request at the back, and before them the others, oldest first.
	order list.List
	busy  *list.Element // marks where those with a request begin
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open, c.busy = map[net.Conn]*list.Element{}, c.order.PushBack(nil)
	}
	if c.open[conn] == nil && state != http.StateNew {
		return // HTTP/2 may report on a connection that has closed
	}
	switch state {
	case http.StateNew:
		if oldest := c.order.Front(); len(c.open)+1 >= c.room && oldest != c.busy {
			c.order.MoveToBack(oldest)
			go oldest.Value.(net.Conn).Close() // TLS may linger over its goodbye
		}
		c.open[conn] = c.order.InsertBefore(conn, c.busy)
	case http.StateActive:
		c.order.MoveToBack(c.open[conn])
	case http.StateIdle:
		c.order.MoveBefore(c.open[conn], c.busy)
	case http.StateClosed, http.StateHijacked:
		c.order.Remove(c.open[conn])
		delete(c.open, conn)
	}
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
