package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/wait"
)

// shutdownTimeout is how long requests under way may delay a shutdown.
const shutdownTimeout = 5 * time.Second

// splitListen reads the address of a --listen flag.
func splitListen(addr string) (host, port string, err error) {
	host, port, err = net.SplitHostPort(addr)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	// A URL is refused here, because later errors would repeat its password.
	if err != nil || strings.ContainsAny(addr, "/@") {
		return "", "", usagef("--listen is not an address: give host:port, such as 127.0.0.1:9100, or :9100 for all interfaces")
	}
	return host, port, nil
}

// listen opens the address of a --listen flag.
func listen(ctx context.Context, addr string) (net.Listener, error) {
	if _, _, err := splitListen(addr); err != nil {
		return nil, err
	}
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	switch {
	case err == nil:
		return l, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("--listen %s is already in use: stop what listens there, or give another port", addr)
	default:
		return nil, fmt.Errorf("--listen: %w: give an address of this machine, and a port that this user may open", err)
	}
}

func (a *app) announce(l net.Listener) {
	a.log.WithField("url", "http://"+l.Addr().String()).Info("listening")
}

// serveHTTP serves h until stop is closed, lets the requests under way finish, and closes l.
func (a *app) serveHTTP(stop <-chan struct{}, l net.Listener, h http.Handler) error {
	server := &http.Server{
		Handler:           h,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10, // fits the longest key and names, escaped, in a URL
		ErrorLog:          log.New(httpLog{a.log}, "", 0),
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(l) }()
	defer server.Close()
	select {
	case err := <-served:
		return fmt.Errorf("serve HTTP: %w", err)
	case <-stop:
	}

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		wait.Sleep(ctx, shutdownTimeout, a.abort)
		cancel()
	}()
	if server.Shutdown(ctx) != nil {
		a.log.Warn("closing HTTP connections whose requests have not finished")
	}
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve HTTP: %w", err)
	}
	return nil
}

// httpLog puts the HTTP server's complaints in the log, in its format.
type httpLog struct{ log logrus.FieldLogger }

func (h httpLog) Write(line []byte) (int, error) {
	h.log.Warn(strings.TrimSpace(string(line)))
	return len(line), nil
}
