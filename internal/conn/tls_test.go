package conn_test

import (
	"crypto/x509"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/conn"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
)

func startTLS(t *testing.T, certs testredis.CertFiles, authClients string) (url string) {
	port := strconv.Itoa(testredis.FreePort(t))
	testredis.Start(t, "--tls-port", port, "--tls-auth-clients", authClients,
		"--tls-cert-file", certs.Cert, "--tls-key-file", certs.Key, "--tls-ca-cert-file", certs.CA)
	return "rediss://127.0.0.1:" + port + "?"
}

// refusal returns the remedy for a URL that must fail for good.
func refusal(t *testing.T, url, want string) string {
	t.Helper()
	err := open(t, url, patience).Try(t.Context(), "k", ping)
	if err == nil || conn.Unavailable(err) || !strings.Contains(err.Error(), want) {
		t.Fatalf("%s: got %v, want a final error with %q", url, err, want)
	}
	_, remedy := conn.Remedy(err)
	return remedy
}

func connects(t *testing.T, url string) {
	t.Helper()
	if err := open(t, url, patience).Try(t.Context(), "k", ping); err != nil {
		t.Errorf("%s: %v", url, err)
	}
}

func TestACertificateWithoutNames(t *testing.T) {
	t.Parallel()
	certs := testredis.SelfSigned(t, func(c *x509.Certificate) { c.DNSNames, c.IPAddresses = nil, nil })
	url, other := startTLS(t, certs, "no"), strings.Repeat("AB:", 31)+"AB"
	pin := regexp.MustCompile(`pin=\w+`).FindString(refusal(t, url+"ca="+certs.CA, "names no host"))
	connects(t, url+pin)
	connects(t, url+pin+","+other)
	connects(t, url+"insecure_skip_verify=true")
	refusal(t, url+"pin="+other, "not the pinned one")
	refusal(t, url+"insecure_skip_verify=false", pin)

	for query, want := range map[string]string{
		"pin=": "fingerprint", "pin=abcd": "fingerprint", "insecure_skip_verify": "true or false",
		pin + "&ca=" + certs.CA: "only one", pin + "&insecure_skip_verify=true": "only one",
	} {
		if _, err := conn.Parse(url+query, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", query, err, want)
		}
	}
}

func TestCertificateErrorsHaveTheirOwnRemedy(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*x509.Certificate){
		"renew the certificate":    func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) },
		"made for a TLS server":    func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} },
		"?server_name=node.a.test": func(c *x509.Certificate) { c.DNSNames, c.IPAddresses = []string{"*.a.test"}, nil },
	} {
		certs := testredis.SelfSigned(t, change)
		refusal(t, startTLS(t, certs, "no")+"ca="+certs.CA, want)
	}
	certs := testredis.Certs(t)
	url := startTLS(t, certs, "yes")
	refusal(t, url, "?ca=FILE")
	// The server's alert can be lost to its hanging up, but the remedy names the same parameters.
	withLogin := strings.Replace(url, "//", "//:secret@", 1)
	if err := open(t, withLogin+"ca="+certs.CA, patience).Try(t.Context(), "k", ping); err == nil || !strings.Contains(err.Error(), "?cert=FILE&key=FILE") {
		t.Errorf("without a client certificate: %v", err)
	}
}
