package web

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func setSecurityHeaders(h http.Header) {
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("X-Frame-Options", "DENY")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	// Under no-referrer, forms would be sent with "Origin: null", and refused.
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
}

// fromAnotherSite reports whether a browser sent r for a page of another origin.
// Following a link is let through, since that page never sees the answer.
func fromAnotherSite(r *http.Request) bool {
	if isRead(r) && r.Header.Get("Sec-Fetch-Dest") == "document" {
		return false
	}
	// Check a read as strictly as a change, so that another site cannot even time it.
	asChange := &http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}
	return new(http.CrossOriginProtection).Check(asChange) != nil
}

// whyAnotherSite explains a refusal by fromAnotherSite. Over plain HTTP a browser sends
// only Origin, which a proxy that changes Host makes look foreign.
func whyAnotherSite(r *http.Request) string {
	const refused = "requests from other web sites are refused"
	if r.Header.Get("Sec-Fetch-Site") != "" {
		return refused
	}
	return fmt.Sprintf("%s, and this one has the Origin %.100q but the Host %.100q: a proxy must pass Host on with its port, "+
		"in nginx by `proxy_set_header Host $http_host`", refused, r.Header.Get("Origin"), r.Host)
}

// hosts are the names allowed in a Host header.
//
// A site whose name comes to resolve to this server is, to the browser, of the
// same origin (DNS rebinding). Only its name in Host gives it away.
type hosts []string

var validHostName = regexp.MustCompile(`^(\*|[a-z0-9_-]+(\.[a-z0-9_-]+)*)$`)

func newHosts(cfg Config) (hosts, error) {
	if len(cfg.Hosts) == 0 && cfg.hasToken() {
		return hosts{"*"}, nil
	}
	allowed := hosts{"localhost"}
	for _, given := range cfg.Hosts {
		name := hostWithoutPort(given)
		if strings.Contains(given, "/") || !validHostName.MatchString(name) && !isAddress(name) {
			return nil, fmt.Errorf("%q is not a host name: give one like jobs.example.com, in ASCII, or * for any", given)
		}
		allowed = append(allowed, name)
	}
	return allowed, nil
}

func (h hosts) allow(host string) bool {
	name := hostWithoutPort(host)
	return isAddress(name) || slices.Contains(h, name) || slices.Contains(h, "*")
}

// hostWithoutPort returns a host in lower case and without its port, which tunnels and containers
// change.
func hostWithoutPort(host string) string {
	if isAddress(host) {
		return host
	}
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

func isAddress(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil
}
