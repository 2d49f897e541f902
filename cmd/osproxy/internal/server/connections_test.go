package server

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
)

type watchedConn struct {
	net.Conn
	from   string
	closed bool
}

func (c *watchedConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.from), Port: 1} }

func (c *watchedConn) Close() error {
	c.closed = true
	return nil
}

func TestAFullListenerClosesTheConnectionIdleLongest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := connections{room: 4}
		var busy, rested, silent, newcomer watchedConn
		for _, conn := range []net.Conn{&busy, &rested, &silent} {
			all.track(conn, http.StateNew)
		}
		all.track(&busy, http.StateActive)
		all.track(&rested, http.StateActive)
		all.track(&rested, http.StateIdle)
		all.track(&newcomer, http.StateNew)
		synctest.Wait()
		if busy.closed || rested.closed || !silent.closed || newcomer.closed {
			t.Errorf("closed: busy %t, rested %t, silent %t, newcomer %t", busy.closed, rested.closed, silent.closed, newcomer.closed)
		}
		all.track(&silent, http.StateClosed)
		if all.track(&silent, http.StateIdle); all.count() != 3 {
			t.Errorf("%d are open", all.count())
		}
	})
}

// connect opens so many connections, each from the address that from gives it, and leaves them in a state.
func connect(all *connections, count int, state http.ConnState, from func(i int) string) []*watchedConn {
	conns := make([]*watchedConn, count)
	for i := range conns {
		conns[i] = &watchedConn{from: from(i)}
		for _, next := range []http.ConnState{http.StateNew, http.StateActive, state} {
			all.track(conns[i], next)
		}
	}
	return conns
}

// wantClosed checks that the first so many are closed, and no other.
func wantClosed(t *testing.T, whose string, conns []*watchedConn, count int) {
	t.Helper()
	synctest.Wait()
	for i, conn := range conns {
		if conn.closed != (i < count) {
			t.Fatalf("connection %d of %s: closed is %t", i, whose, conn.closed)
		}
	}
}

func TestIdleConnectionsAreBoundedForEachAddressAndInAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all connections
		bystander := connect(&all, 1, http.StateIdle, func(int) string { return "192.0.2.1" })
		balancer := connect(&all, 2*maxIdleInAll, http.StateActive, func(int) string { return "192.0.2.2" })
		flood := connect(&all, 9000, http.StateIdle, func(i int) string { return fmt.Sprintf("2001:db8::%x", i) })
		wantClosed(t, "the flood", flood, 9000-maxIdlePerAddress)
		wantClosed(t, "the bystander", bystander, 0)

		crowd := connect(&all, maxIdleInAll+5, http.StateIdle, func(i int) string { return fmt.Sprintf("2001:db8:%x::1", i+1) })
		wantClosed(t, "the crowd", crowd, 5)
		wantClosed(t, "the balancer", balancer, 0)

		for _, conn := range slices.Concat(bystander, balancer, flood, crowd) {
			all.track(conn, http.StateClosed)
		}
		if all.count() != 0 || all.idle.Len() != 0 || len(all.byGroup) != 0 {
			t.Errorf("%d open, %d idle and %d addresses are left", all.count(), all.idle.Len(), len(all.byGroup))
		}
	})
}

func TestABurstOfNewConnectionsHasABoundOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all connections
		idle := connect(&all, maxIdlePerAddress, http.StateIdle, func(int) string { return "192.0.2.1" })
		burst := make([]*watchedConn, maxNewPerAddress+5)
		for i := range burst {
			burst[i] = &watchedConn{from: "192.0.2.1"}
			all.track(burst[i], http.StateNew)
		}
		wantClosed(t, "the idle ones", idle, 0)
		wantClosed(t, "the burst", burst, 5)
	})
}
