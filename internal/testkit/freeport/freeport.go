// Package freeport reserves loopback ports for the servers that tests and benchmarks start.
package freeport

import (
	"errors"
	"net"
)

// Reservation is an address at which nothing listens, and which the system
// gives to nobody else. A server that names it may come and go.
type Reservation struct {
	Address string
	// While a connection to the port is open, the system does not pick it for anyone.
	dialled, accepted net.Conn
}

// Reserve keeps a port until Close.
func Reserve() (*Reservation, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Reservation{Address: listener.Addr().String()}
	r.dialled, err = net.Dial("tcp", r.Address)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	r.accepted, err = listener.Accept()
	if err := errors.Join(err, listener.Close()); err != nil {
		return nil, errors.Join(err, r.dialled.Close())
	}
	// A child that another goroutine is starting keeps the listener alive until its exec.
	for {
		conn, err := net.Dial("tcp", r.Address)
		if err != nil {
			return r, nil
		}
		_ = conn.Close() // nothing was sent
	}
}

// Close gives the port back.
func (r *Reservation) Close() error { return errors.Join(r.dialled.Close(), r.accepted.Close()) }
