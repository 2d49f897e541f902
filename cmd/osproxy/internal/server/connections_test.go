package server

import (
	"net"
	"net/http"
	"testing"
	"testing/synctest"
)

type watchedConn struct {
	net.Conn
	closed bool
}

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
