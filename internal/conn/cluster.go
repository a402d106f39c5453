package conn

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dueq-go/dueq/internal/wait"
)

const (
	slotCount = 16384
	// askAtOnce nodes are asked for the slots, so that a silent one costs no time.
	askAtOnce = 3
)

// A cluster is the topology of Redis Cluster.
//
// It follows MOVED but never ASK. All of a call's keys share a slot, and while
// that migrates they are on two nodes; the call waits until they are on one.
type cluster struct {
	client *Client

	mu     sync.RWMutex
	owners []string // by slot; nil until first read
	nodes  []string // replicas too
}

func (k *cluster) locate(ctx context.Context, key string) (string, error) {
	owner := func() string {
		k.mu.RLock()
		defer k.mu.RUnlock()
		if k.owners == nil {
			return ""
		}
		return k.owners[slotOf(key)]
	}
	if addr := owner(); addr != "" {
		return addr, nil
	}
	if err := k.refresh(ctx); err != nil {
		return "", err
	}
	if addr := owner(); addr != "" {
		return addr, nil
	}
	return "", fmt.Errorf("no node serves the slot %d", slotOf(key))
}

func (k *cluster) primaries(ctx context.Context) ([]string, error) {
	if err := k.refresh(ctx); err != nil {
		return nil, err
	}
	k.mu.RLock()
	defer k.mu.RUnlock()
	addrs := slices.Compact(slices.Sorted(slices.Values(slices.Compact(slices.Clone(k.owners)))))
	return slices.DeleteFunc(addrs, func(addr string) bool { return addr == "" }), nil
}

func (k *cluster) doubt(string) { k.client.refreshSoon(k.refresh) }

var movedTo = regexp.MustCompile(`MOVED (\d+) (\S*):(\d+)`)

func (k *cluster) redirect(from string, err error) bool {
	if !Says(err, "MOVED ") {
		return false
	}
	if m := movedTo.FindStringSubmatch(err.Error()); m != nil {
		slot, _ := strconv.Atoi(m[1])
		k.mu.Lock()
		if slot < len(k.owners) {
			k.owners[slot] = nodeAddr(from, m[2], m[3])
		}
		k.mu.Unlock()
	}
	k.doubt(from) // slots seldom move alone
	return true
}

// nodeAddr joins a host and port. A node that does not know its host means the one that was asked.
func nodeAddr(asked, host, port string) string {
	if host == "" || host == "?" {
		host, _, _ = net.SplitHostPort(asked)
	}
	return net.JoinHostPort(host, port)
}

// refresh takes the slots from the first node that answers. If that one lags, MOVED corrects it.
func (k *cluster) refresh(ctx context.Context) error {
	k.mu.RLock()
	addrs := slices.Compact(slices.Sorted(slices.Values(slices.Concat(k.nodes, k.client.target.addrs))))
	k.mu.RUnlock()
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })

	var err error
	for some := range slices.Chunk(addrs, askAtOnce) {
		answers := make(chan error, len(some))
		for _, addr := range some {
			if !k.client.spawn(func(ctx context.Context) { answers <- k.ask(ctx, addr) }) {
				return &Error{cause: ErrClosed}
			}
		}
		for range some {
			select {
			case err = <-answers:
				if err == nil {
					return nil
				}
			case <-ctx.Done():
				return errors.Join(err, ctx.Err())
			}
		}
	}
	return err
}

func (k *cluster) ask(ctx context.Context, addr string) error {
	// Not through the pool: a failure there would ask for another refresh, without end.
	raw, err := k.client.dial(ctx, addr)
	if err != nil {
		return unreachable(addr, err)
	}
	defer func() { _ = raw.Close() }()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	cn := Conn{raw: raw, deadline: wait.Deadline(ctx, ioTimeout)}

	owners, nodes := make([]string, slotCount), []string(nil)
	spans := Read(cn.Do("CLUSTER", "SLOTS"))
	for spans.More() {
		span := spans.Array()
		first, last := max(span.Int(), 0), min(span.Int(), slotCount-1)
		for primary := true; span.More(); primary = false {
			node := span.Array()
			at := nodeAddr(addr, node.Text(), strconv.FormatInt(node.Int(), 10))
			nodes = append(nodes, at)
			for slot := first; primary && slot <= last; slot++ {
				owners[slot] = at
			}
		}
	}
	if spans.Err() != nil {
		return cn.failure(addr, spans.Err())
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.owners, k.nodes = owners, nodes
	return nil
}

// slotOf returns a key's cluster slot: the CRC-16 (XMODEM) of its hash tag, or of all of it.
func slotOf(key string) int {
	if _, rest, found := strings.Cut(key, "{"); found {
		if tag, _, found := strings.Cut(rest, "}"); found && tag != "" {
			key = tag
		}
	}
	var crc uint16
	for i := range len(key) {
		crc ^= uint16(key[i]) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
	}
	return int(crc % slotCount)
}
