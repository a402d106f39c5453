// Package redisproc runs redis-server as a child process on loopback, for tests
// and benchmarks that need a real server to kill, restart or freeze.
package redisproc

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/dueq-go/dueq/internal/testkit/child"
)

const (
	startTimeout = time.Minute
	portAttempts = 20
)

var (
	errPortTaken = errors.New("port is taken")

	// A server prints one of these only once it holds its ports. A PING would
	// not do: whoever won a race for the port answers it just as well.
	readyLine = regexp.MustCompile(`(?i)ready to accept connections|sentinel id is`)
	takenLine = regexp.MustCompile(`(?i)address already in use|only one usage of each socket address`)
)

// Server is a redis-server with its own port and directory. Its methods are
// safe for concurrent use. On Linux it ends with this process, even on SIGKILL.
type Server struct {
	binary string
	args   []string
	dir    string
	port   int

	mu      sync.Mutex
	process *os.Process
	exited  chan struct{}
}

// Start runs binary and waits until it accepts connections. It keeps a log that it
// never syncs, unless args, which override the defaults, say otherwise. The first argument is an
// empty configuration file, so "--sentinel" works too.
func Start(binary string, args ...string) (*Server, error) {
	dir, err := os.MkdirTemp("", "dueq-redis-")
	if err != nil {
		return nil, err
	}
	s := &Server{binary: binary, args: args, dir: dir}
	if err := s.launchOnFreePort(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return s, nil
}

// FreePort returns a loopback port that was free a moment ago. It and the
// cluster bus port, 10000 higher, lie below the ports that systems give to
// outgoing connections, so none of those takes it while a server restarts.
func FreePort() (int, error) {
	var err error
	for range portAttempts {
		port := 10000 + rand.IntN(10000)
		var l net.Listener
		if l, err = net.Listen("tcp", loopback(port)); err == nil {
			return port, l.Close()
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// Addr returns host:port, which stays the same across restarts.
func (s *Server) Addr() string { return loopback(s.port) }

// URL returns the server's redis:// address, without credentials.
func (s *Server) URL() string { return "redis://" + s.Addr() }

// Dir returns the directory that holds the server's data and log.
func (s *Server) Dir() string { return s.dir }

// Kill ends the server as a crash would, and waits until it is gone.
func (s *Server) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kill()
}

// Restart kills the server if it runs, and starts it on the same port and directory.
func (s *Server) Restart() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kill()
	for deadline := time.Now().Add(startTimeout); ; time.Sleep(50 * time.Millisecond) {
		if err := s.launch(); !errors.Is(err, errPortTaken) || time.Now().After(deadline) {
			return err
		}
	}
}

// Freeze suspends the server: connections stay open and nothing answers.
// Where there is no SIGSTOP it returns [errors.ErrUnsupported].
func (s *Server) Freeze() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return child.Suspend(s.process)
}

// Thaw lets a frozen server go on.
func (s *Server) Thaw() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return child.Resume(s.process)
}

// Close kills the server and removes its directory.
func (s *Server) Close() error {
	s.Kill()
	err := os.RemoveAll(s.dir)
	for try := 0; err != nil && try < 100; try++ { // a child that saves the data outlives the server, and may still add a file
		time.Sleep(100 * time.Millisecond)
		err = os.RemoveAll(s.dir)
	}
	return err
}

func (s *Server) kill() {
	_ = s.process.Kill() // fails only if it has exited already
	<-s.exited
}

func (s *Server) launchOnFreePort() (err error) {
	if err := os.WriteFile(filepath.Join(s.dir, "redis.conf"), nil, 0o600); err != nil {
		return err
	}
	for range portAttempts {
		if s.port, err = FreePort(); err != nil {
			return err
		}
		err = s.launch()
		if !errors.Is(err, errPortTaken) {
			break
		}
	}
	return err
}

func (s *Server) launch() error {
	log, err := os.Create(filepath.Join(s.dir, "redis.log"))
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(s.binary, append([]string{
		filepath.Join(s.dir, "redis.conf"),
		"--bind", "127.0.0.1", "--port", strconv.Itoa(s.port), "--dir", s.dir, "--save", "",
		"--appendonly", "yes", "--appendfsync", "no",
	}, s.args...)...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = child.DieWithParent()

	started, exited := make(chan error), make(chan struct{})
	go func() {
		// The parent-death signal follows the thread that forked, so that
		// thread has to last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // being killed is the usual end
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("start %s: %w", s.binary, err)
	}
	s.process, s.exited = cmd.Process, exited
	return s.awaitReady(log.Name())
}

func (s *Server) awaitReady(logPath string) error {
	timeout := time.After(startTimeout)
	for {
		select {
		case <-s.exited:
			log, _ := os.ReadFile(logPath)
			if takenLine.Match(log) {
				return fmt.Errorf("start %s on %s: %w", s.binary, s.Addr(), errPortTaken)
			}
			return fmt.Errorf("%s exited while starting:\n%s", s.binary, bytes.TrimSpace(log))
		case <-timeout:
			s.kill()
			return fmt.Errorf("%s did not report ready in %v (its loglevel must be notice or lower)", s.binary, startTimeout)
		case <-time.After(5 * time.Millisecond):
			if log, _ := os.ReadFile(logPath); readyLine.Match(log) {
				return nil
			}
		}
	}
}
