//go:build bench && linux

package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/osproxy/osproxy/internal/core/config"
	"github.com/osproxy/osproxy/internal/core/store"
)

func (b *bench) sharedStore() error {
	address, err := b.freeAddress()
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(address)
	server, err := b.start(address, "valkey-server", "--bind", host, "--port", port, "--save", "")
	if err != nil {
		return err
	}
	own, ownErr := b.startOsproxy("state folder", noHolding()...)
	shared, sharedErr := b.startOsproxy("Valkey", append(noHolding(), "--store=redis://"+address)...)
	if err := errors.Join(ownErr, sharedErr); err != nil {
		return err
	}
	// With one connection no two requests share a call to the store, which is the dearest case.
	for _, atOnce := range []int{connections, 1} {
		if err := b.storeContest(own, shared, server, atOnce); err != nil {
			return err
		}
	}
	fallbacks, err := b.metric(shared, "osproxy_limit_fallbacks_total")
	if err != nil {
		return err
	}
	fmt.Printf("\n%.0f requests fell back to the replica's own limits.\n", fallbacks)
	return b.accountSize(shared, address)
}

func (b *bench) storeContest(own, shared *proxy, server *process, atOnce int) error {
	const users = 1000
	var serverMicros []float64
	scores, err := b.contest([]*proxy{own, shared}, func(p *proxy) (load, error) {
		run, err := b.crowdLoad(p, atOnce, users)
		return func(length time.Duration) (round, error) {
			before := server.cpu()
			r, err := run(length)
			if p == shared {
				serverMicros = append(serverMicros, 1e6*(server.cpu()-before).Seconds()/float64(r.requests))
			}
			return r, err
		}, err
	})
	if err != nil {
		return err
	}
	fmt.Printf("\n%d users, %d at once.\n", users, atOnce)
	printScores(scores, 0)
	fmt.Printf("\nOn Valkey a replica keeps %.0f%% of its throughput, or %.0f%% by its own CPU alone. Valkey spends %.1f µs of CPU a request.\n",
		100*median(scores[1].perSecond)/median(scores[0].perSecond), 100*median(scores[0].cpuMicros)/median(scores[1].cpuMicros),
		median(serverMicros[1:]))
	return nil
}

// accountSize has the proxy write the records of one account, and weighs many copies of them.
func (b *bench) accountSize(p *proxy, address string) error {
	const accounts = 20_000
	client, err := valkey.NewClient(valkey.ClientOption{InitAddress: []string{address}, DisableCache: true})
	if err != nil {
		return err
	}
	defer client.Close()
	records, err := b.recordsOfAnAccount(p, client)
	if err != nil {
		return err
	}
	copies, err := store.Open(&config.Config{Store: "redis://" + address})
	if err != nil {
		return err
	}
	defer copies.Close()
	before, beforeErr := client.Do(b.ctx, client.B().Info().Build()).ToString()
	for account := range accounts {
		for index, record := range records {
			write := func([]byte, time.Time) ([]byte, error) { return []byte(record), nil }
			if err := copies.Update(b.ctx, "copies", fmt.Sprint(account, index), write); err != nil {
				return err
			}
		}
	}
	after, afterErr := client.Do(b.ctx, client.B().Info().Build()).ToString()
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return err
	}
	fmt.Printf("\nAn account with one proven and one refused password has %d records, and takes %.0f bytes of Valkey's memory.\n",
		len(records), (numberAfter(after, "used_memory:")-numberAfter(before, "used_memory:"))/accounts)
	return nil
}

func (b *bench) recordsOfAnAccount(p *proxy, client valkey.Client) (added []string, err error) {
	before, err := b.allRecords(client)
	if err != nil {
		return nil, err
	}
	door := loginDoor{b, b.client(&http.Transport{}), p.url(tokensPath)}
	if err := errors.Join(door.login("someone", rightPassword, http.StatusCreated), door.login("someone", "stale", http.StatusUnauthorized)); err != nil {
		return nil, err
	}
	after, err := b.allRecords(client)
	for name, record := range after {
		if _, old := before[name]; !old {
			added = append(added, record)
		}
	}
	return added, err
}

func (b *bench) allRecords(client valkey.Client) (map[string]string, error) {
	keys, err := client.Do(b.ctx, client.B().Keys().Pattern("*{records}*").Build()).AsStrSlice()
	all := map[string]string{}
	for _, key := range keys {
		if strings.HasSuffix(key, ":founded") {
			continue
		}
		records, err := client.Do(b.ctx, client.B().Hgetall().Key(key).Build()).AsStrMap()
		if err != nil {
			return nil, err
		}
		for name, record := range records {
			all[key+name] = record
		}
	}
	return all, err
}
