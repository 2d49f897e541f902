//go:build bench && linux

// Bench measures osproxy beside other proxies, on loopback, and prints Markdown.
// bench/run installs what it needs and starts it; -h lists the scenarios.
//
// The proxy under test has one core. The load, the stand-in cloud and Valkey share the others.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/osproxy/osproxy/internal/testkit/freeport"
)

type scenario struct {
	name, about string
	run         func(*bench) error
}

func scenarios() []scenario {
	return []scenario{
		{"json", "three replies of 2 KB, HTTP/1.1, 32 connections", (*bench).smallJSON},
		{"h2", "the same over HTTP/2, 32 streams", (*bench).http2},
		{"exec", "one of them from a Go client, also through osproxy exec", (*bench).smallJSONUnderExec},
		{"handshake", "one of them with a full TLS handshake for each request, 8 at once", (*bench).handshakes},
		{"catalog", "a token with a 50 KB catalog", (*bench).catalog},
		{"lists", "server lists of 1 MB and 10 MB", (*bench).plainLists},
		{"gzip", "the same lists, gzipped by the cloud", (*bench).gzippedLists},
		{"streams", "one large object, down and up", (*bench).streams},
		{"users", "2 KB of JSON for 1, 10,000 and 100,000 users in turn", (*bench).manyUsers},
		{"flood", "a quiet user beside one who sends 100 times the limit", (*bench).flood},
		{"adaptive", "ten workers behind a cloud that throttles, with no rate set", (*bench).adaptive},
		{"store", "the cost of sharing limits on Valkey, and its size", (*bench).sharedStore},
		{"logins", "logins at the lab's real Keystone, which must be up", (*bench).logins},
	}
}

// bench is one run's settings and what its scenarios share.
type bench struct {
	rounds     int
	roundTime  time.Duration
	objectSize int64
	peers      []string

	ctx       context.Context
	dir       string
	proxyCore string
	cloud     *cloud
	started   []*process
	ports     []*freeport.Reservation
}

func main() {
	b := &bench{}
	flag.IntVar(&b.rounds, "rounds", 5, "rounds for each proxy; the medians are printed")
	flag.DurationVar(&b.roundTime, "time", 3*time.Second, "length of a round, in whole seconds")
	gibibytes := flag.Float64("gib", 5, "size of the streamed object")
	peers := flag.String("peers", "caddy,traefik,nginx,haproxy", "proxies to run beside osproxy, or none; an absolute path is another build of osproxy")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: bench/run [FLAG...] [SCENARIO...]\n\nScenarios (all by default):")
		for _, s := range scenarios() {
			fmt.Fprintf(os.Stderr, "  %-10s %s\n", s.name, s.about)
		}
		fmt.Fprintln(os.Stderr, "\nFlags:")
		flag.PrintDefaults()
	}
	flag.Parse()
	b.objectSize = int64(*gibibytes * (1 << 30))
	if *peers != "none" {
		b.peers = strings.Split(*peers, ",")
	}
	if err := b.run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func choose(names []string) ([]scenario, error) {
	all := scenarios()
	if len(names) == 0 {
		return all, nil
	}
	var chosen []scenario
	for _, name := range names {
		index := slices.IndexFunc(all, func(s scenario) bool { return s.name == name })
		if index < 0 {
			return nil, fmt.Errorf("no scenario %q: flags come first, and -h lists both", name)
		}
		chosen = append(chosen, all[index])
	}
	return chosen, nil
}

func (b *bench) run(names []string) error {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	if b.rounds < 1 || b.roundTime < time.Second || b.objectSize < 1 {
		return errors.New("-rounds must be at least 1, -time at least 1s, and -gib above 0")
	}
	var stop func()
	b.ctx, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.proxyCore, err = reserveCore(); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.cloud, err = startCloud(b.dir); err != nil {
		return err
	}
	defer b.cloud.Close()

	fmt.Printf("%s. Medians of %d rounds of %v.\n", describeMachine(), b.rounds, b.roundTime)
	var failures []error
	for _, s := range chosen {
		fmt.Printf("\n## %s: %s\n", s.name, s.about)
		if err := s.run(b); err != nil {
			fmt.Println("\nFailed.")
			failures = append(failures, fmt.Errorf("%s: %w", s.name, err))
		}
		b.stopAll()
		if b.ctx.Err() != nil {
			break
		}
	}
	return errors.Join(failures...)
}
