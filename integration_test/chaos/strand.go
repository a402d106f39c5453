package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/dueq-go/dueq/internal/store"
)

const strandEvery = 3 * time.Second

// strandJobs takes the tickets of a few plain jobs away now and then, as a script that fails half way
// can, until stop is called. That excuses nothing: the mover's audit must find those jobs, and each must run once.
func (f *fleet) strandJobs(ctx context.Context, wanted bool) (stop func() error) {
	if !wanted {
		return func() error { return nil }
	}
	ctx, cancel := context.WithCancel(ctx)
	var addrs []string
	for _, server := range f.redis.Primaries() {
		addrs = append(addrs, server.Addr())
	}
	total := make(chan int)
	go func() {
		n := 0
		for sleep(ctx, strandEvery) == nil {
			for _, addr := range addrs {
				n += strandSome(ctx, addr)
			}
		}
		total <- n
	}()
	return func() error {
		if cancel(); <-total == 0 {
			return errors.New("no job was stranded, so the run says nothing of the audit")
		}
		return nil
	}
}

// strandSome returns how many it stranded. That is none if the server is away, or does not have the queue.
func strandSome(ctx context.Context, addr string) (n int) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	c, err := redis.DialContext(ctx, "tcp", addr)
	if err != nil {
		return 0
	}
	defer c.Close()
	parts := store.PartNames(mailQueue)
	scheduled := store.KeyPrefix(namespace, parts[rand.N(len(parts))]) + "scheduled"
	tickets, _ := redis.Strings(redis.DoContext(c, ctx, "ZRANDMEMBER", scheduled, 10))
	for _, ticket := range tickets {
		if strings.HasPrefix(ticket[ticketID:], "mail.send\t") {
			removed, _ := redis.Int(redis.DoContext(c, ctx, "ZREM", scheduled, ticket))
			n += removed
		}
	}
	return n
}
