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
	// askAtOnce is how many nodes are asked for the slots together, so a silent node costs no time.
	askAtOnce = 3
	// unknownNode is the host that Redis gives for a node with no endpoint of the preferred type.
	unknownNode = "?"
)

func unknownNodeError() *Error {
	return &Error{transient: true, cause: withRemedy(errors.New("the cluster does not know the address of one of its primaries"),
		"give every node a cluster-announce-hostname, or set cluster-preferred-endpoint-type to ip")}
}

// A cluster is the topology of Redis Cluster.
//
// It follows MOVED but never ASK. All of a call's keys share a slot. While that slot migrates the
// keys are on two nodes, and the call waits until they are on one node.
type cluster struct {
	client *Client

	mu     sync.RWMutex
	owners []string // the primary of each slot, or "" if none is known
	nodes  []string // all known nodes, replicas too
}

func (c *cluster) locate(ctx context.Context, key string) (string, error) {
	slot := slotOf(key)
	if addr := c.owner(slot); addr != "" && addr != unknownNode {
		return addr, nil
	}
	if err := c.refresh(ctx); err != nil {
		return "", err
	}
	switch addr := c.owner(slot); addr {
	case "":
		return "", fmt.Errorf("no node serves the slot %d", slot)
	case unknownNode:
		return "", unknownNodeError()
	default:
		return addr, nil
	}
}

func (c *cluster) owner(slot int) string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.owners[slot]
}

func (c *cluster) primaries(ctx context.Context) ([]string, error) {
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	addrs := c.knownPrimaries()
	if slices.Contains(addrs, unknownNode) {
		return nil, unknownNodeError()
	}
	return addrs, nil
}

func (c *cluster) knownPrimaries() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.DeleteFunc(distinct(c.owners), func(addr string) bool { return addr == "" })
}

// distinct returns each address once, in order.
func distinct(addrs []string) []string {
	addrs = slices.Compact(slices.Clone(addrs)) // neighbouring slots mostly share their owner
	slices.Sort(addrs)
	return slices.Compact(addrs)
}

func (c *cluster) noteFailure() { c.client.refreshSoon(c.refresh) }

var movedTo = regexp.MustCompile(`MOVED (\d+) (\S*):(\d+)`)

func (c *cluster) redirect(from string, err error) bool {
	if !Says(err, "MOVED ") {
		return false
	}
	if m := movedTo.FindStringSubmatch(err.Error()); m != nil {
		slot, _ := strconv.Atoi(m[1])
		c.mu.Lock()
		if slot < len(c.owners) {
			c.owners[slot] = nodeAddr(from, m[2], m[3])
		}
		c.mu.Unlock()
	}
	c.client.refreshSoon(c.refresh) // slots seldom move alone
	return true
}

// nodeAddr joins a host and port. An empty host means the host of the node that was asked.
func nodeAddr(asked, host, port string) string {
	if host == unknownNode {
		return unknownNode
	}
	if host == "" {
		host, _, _ = net.SplitHostPort(asked)
	}
	return net.JoinHostPort(host, port)
}

// refresh takes the slots from the first node that answers. If that node's view is out of date,
// MOVED replies correct it.
func (c *cluster) refresh(ctx context.Context) error {
	c.mu.RLock()
	addrs := distinct(slices.Concat(c.nodes, c.client.target.addrs))
	c.mu.RUnlock()
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })

	var err error
	for group := range slices.Chunk(addrs, askAtOnce) {
		answers := make(chan error, len(group))
		for _, addr := range group {
			if !c.client.spawn(func(ctx context.Context) { answers <- c.tryUnpooled(ctx, addr, c.readSlots) }) {
				return &Error{cause: ErrClosed}
			}
		}
		for range group {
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

// tryUnpooled runs call on a connection of its own. A failure on a pooled connection would ask for
// another refresh, without end.
func (c *cluster) tryUnpooled(ctx context.Context, addr string, call func(*Conn) error) error {
	raw, err := c.client.dial(ctx, addr)
	if err != nil {
		return unreachable(addr, err)
	}
	defer func() { _ = raw.Close() }()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	return call(&Conn{raw: raw, addr: addr, deadline: wait.Deadline(ctx, ioTimeout)})
}

func (c *cluster) readSlots(cn *Conn) error {
	owners, nodes := make([]string, slotCount), []string(nil)
	ranges := Read(cn.Do("CLUSTER", "SLOTS"))
	for ranges.More() {
		slots := ranges.Array()
		first, last := max(slots.Int(), 0), min(slots.Int(), slotCount-1)
		for primary := true; slots.More(); primary = false {
			node := slots.Array()
			at := nodeAddr(cn.addr, node.Text(), strconv.FormatInt(node.Int(), 10))
			if at != unknownNode {
				nodes = append(nodes, at)
			}
			for slot := first; primary && slot <= last; slot++ {
				owners[slot] = at
			}
		}
	}
	if RefusalOf(ranges.Err()).Denied() {
		return &Error{cause: withRemedy(fmt.Errorf("the Redis at %s answers: %w", cn.addr, ranges.Err()), "give the Redis user +cluster|slots")}
	}
	if ranges.Err() != nil {
		return cn.failure(ranges.Err())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.owners, c.nodes = owners, nodes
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

// SpreadTag returns the hash tag for part i of a queue whose n parts are to be spread evenly over
// a cluster. The parts' slots are equally far apart, and start at the slot of the queue's name.
func SpreadTag(name string, i, n int) string {
	return strconv.Itoa(int(smallestNumbers()[(slotOf(name)+i*slotCount/n)%slotCount]))
}

// smallestNumbers has, for each slot, the smallest positive number that hashes to the slot.
var smallestNumbers = sync.OnceValue(func() *[slotCount]int32 {
	var numbers [slotCount]int32
	for number, missing := int32(1), slotCount; missing > 0; number++ {
		if slot := slotOf(strconv.Itoa(int(number))); numbers[slot] == 0 {
			numbers[slot], missing = number, missing-1
		}
	}
	return &numbers
})
