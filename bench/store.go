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

	"github.com/osproxy/osproxy/internal/config"
	"github.com/osproxy/osproxy/internal/store"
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
	own, ownErr := b.startOsproxy("state folder", noWaiting()...)
	shared, sharedErr := b.startOsproxy("Valkey", append(noWaiting(), "--store=redis://"+address)...)
	// No tokens are leased from so small a bucket, so each request is a call, as for a user who is at the limit or seldom seen.
	unleased, unleasedErr := b.startOsproxy("Valkey, no leases", append(noWaiting(), "--burst=9", "--store=redis://"+address)...)
	if err := errors.Join(ownErr, sharedErr, unleasedErr); err != nil {
		return err
	}
	for _, crowd := range []struct{ users, atOnce int }{{1000, connections}, {1000, 1}, {10, 1}} {
		if err := b.storeContest([]*proxy{own, shared, unleased}, server, crowd.users, crowd.atOnce); err != nil {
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

// storeContest compares the first of proxies, which has no shared store, with each of the others.
func (b *bench) storeContest(proxies []*proxy, server *process, users, atOnce int) error {
	serverMicros := map[*proxy][]float64{}
	scores, err := b.contest(proxies, func(p *proxy) (load, error) {
		run, err := b.crowdLoad(p, atOnce, users)
		return func(length time.Duration) (round, error) {
			before := server.cpu()
			r, err := run(length)
			serverMicros[p] = append(serverMicros[p], 1e6*(server.cpu()-before).Seconds()/float64(r.requests))
			return r, err
		}, err
	})
	if err != nil {
		return err
	}
	fmt.Printf("\n%d users, %d at once.\n", users, atOnce)
	printScores(scores, 0)
	for i := 1; i < len(proxies); i++ {
		fmt.Printf("\n%s: a replica keeps %.0f%% of its throughput, or %.0f%% by its own CPU alone. Valkey spends %.1f µs of CPU a request.\n",
			proxies[i].name, 100*median(scores[i].perSecond)/median(scores[0].perSecond),
			100*median(scores[0].cpuMicros)/median(scores[i].cpuMicros), median(serverMicros[proxies[i]][1:]))
	}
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
