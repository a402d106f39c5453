package redisproc

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

// Security is what a group asks of its clients. The zero value asks nothing.
type Security struct {
	Password      string
	CA, Cert, Key string // PEM files; with them, clients and servers speak TLS
}

// A Group is a Sentinel group or a cluster.
type Group struct {
	// Nodes hold data. Sentinels is empty in a cluster.
	Nodes, Sentinels []*Node

	isCluster bool
	binary    string
	security  Security
	args      []string // of every node
}

// A Node is a member of a group.
type Node struct {
	*Server
	// Port is the one that the group and its clients use, which with TLS is not the Server's.
	Port     int
	password string
}

// Do runs one command on the node.
func (n *Node) Do(command string, args ...any) (any, error) {
	timeout := 10 * time.Second
	if command == "MIGRATE" {
		timeout = migrateTimeout
	}
	c, err := redis.Dial("tcp", n.Addr(), redis.DialPassword(n.password), redis.DialConnectTimeout(timeout), redis.DialReadTimeout(timeout))
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Do(command, args...)
}

// Says reports whether the node's answer to a command holds text.
func (n *Node) Says(text, command string, args ...any) bool {
	reply, err := n.Do(command, args...)
	return err == nil && strings.Contains(fmt.Sprintf("%s", reply), text)
}

// URL returns the group's address in the form that dueq takes.
func (g *Group) URL() string {
	scheme, login, members, path, query := "redis", "", g.Nodes, "", url.Values{}
	if g.security.CA != "" {
		scheme = "rediss"
		query.Set("ca", g.security.CA)
	}
	if g.security.Password != "" {
		login = url.UserPassword("", g.security.Password).String() + "@"
	}
	switch {
	case g.isCluster:
		scheme += "+cluster"
	case len(g.Sentinels) == 0:
		members = members[:1]
	default:
		scheme, members, path = scheme+"+sentinel", g.Sentinels, "/"+Master
		if login != "" {
			query.Set("sentinel_password", g.sentinelPassword())
		}
	}
	var hosts []string
	for _, n := range members {
		hosts = append(hosts, loopback(n.Port))
	}
	return strings.TrimSuffix(scheme+"://"+login+strings.Join(hosts, ",")+path+"?"+query.Encode(), "?")
}

// Close ends all members.
func (g *Group) Close() (err error) {
	for _, n := range slices.Concat(g.Sentinels, g.Nodes) {
		err = errors.Join(err, n.Close())
	}
	return err
}

// add starts a member and appends it to members.
func (g *Group) add(members *[]*Node, password string, args ...string) (err error) {
	if password != "" {
		args = append(args, "--requirepass", password)
	}
	for range portAttempts {
		n, all := &Node{password: password}, args
		if s := g.security; s.CA != "" {
			if n.Port, err = FreePort(); err != nil {
				return err
			}
			all = slices.Concat(args, []string{
				"--tls-port", strconv.Itoa(n.Port), "--tls-ca-cert-file", s.CA, "--tls-cert-file", s.Cert, "--tls-key-file", s.Key,
				"--tls-auth-clients", "no", "--tls-replication", "yes", "--tls-cluster", "yes",
			})
		}
		if n.Server, err = Start(g.binary, all...); err == nil {
			if n.Port == 0 {
				n.Port = n.port
			}
			*members = append(*members, n)
		}
		if !errors.Is(err, errPortTaken) {
			break
		}
	}
	return err
}

func (g *Group) addNodes(n int, args ...string) error {
	// A replica that is never pinged has offset 0, and is passed over in a failover.
	args = slices.Concat(args, g.args, []string{"--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1"})
	if g.security.Password != "" {
		args = append(args, "--masterauth", g.security.Password)
	}
	for range n {
		if err := g.add(&g.Nodes, g.security.Password, args...); err != nil {
			return err
		}
	}
	return nil
}

func startGroup(binary string, s Security, args []string, form func(*Group) error) (*Group, error) {
	g := &Group{binary: binary, security: s, args: args}
	if err := form(g); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// await waits until cond holds for all the nodes.
func await(what string, nodes []*Node, cond func(*Node) bool) error {
	deadline := time.Now().Add(startTimeout)
	for _, n := range nodes {
		for !cond(n) {
			if time.Now().After(deadline) {
				return fmt.Errorf("waited %v in vain for %s on %s", startTimeout, what, n.Addr())
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	return nil
}

// InSync reports whether the node is a replica that has caught up with its primary.
func (n *Node) InSync() bool { return n.Says("master_link_status:up", "INFO", "replication") }

// IsPrimary reports whether the node takes itself for a primary.
func (n *Node) IsPrimary() bool { return n.Says("role:master", "INFO", "replication") }

// Primaries returns the nodes that do.
func (g *Group) Primaries() []*Node {
	return slices.DeleteFunc(slices.Clone(g.Nodes), func(n *Node) bool { return !n.IsPrimary() })
}
