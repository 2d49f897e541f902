package freeport

import (
	"net"
	"testing"
)

func reserve(t *testing.T) string {
	t.Helper()
	reservation, err := Reserve()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = reservation.Close() })
	return reservation.Address
}

func listen(t *testing.T, address string) string {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// Ports that were merely free a moment ago would be picked again dozens of times here.
func TestReservedPortsGoToNobodyElse(t *testing.T) {
	reserved := map[string]bool{}
	for range 100 {
		address := reserve(t)
		reserved[listen(t, address)] = true // a server that has come and gone leaves it reserved
	}
	if len(reserved) != 100 {
		t.Errorf("100 reservations got %d ports", len(reserved))
	}
	for range 3000 {
		if address := listen(t, "127.0.0.1:0"); reserved[address] {
			t.Fatalf("%s was picked while it was reserved", address)
		}
	}
}

func TestNothingListensAtAReservedPort(t *testing.T) {
	if conn, err := net.Dial("tcp", reserve(t)); err == nil {
		t.Errorf("connected to %s", conn.RemoteAddr())
	}
}
