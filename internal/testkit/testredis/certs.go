package testredis

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// CertFiles holds the paths of PEM files that last as long as the test.
type CertFiles struct {
	CA   string // the authority that signed Cert
	Cert string // for 127.0.0.1 and localhost; also good as a client certificate
	Key  string // Cert's private key
}

// Certs makes a throwaway authority and a certificate signed by it.
func Certs(t testing.TB) CertFiles {
	t.Helper()
	return makeCerts(t, false, func(*x509.Certificate) {})
}

// SelfSigned makes a certificate that is its own authority. Before change, it is like that of [Certs].
func SelfSigned(t testing.TB, change func(*x509.Certificate)) CertFiles {
	t.Helper()
	return makeCerts(t, true, change)
}

func makeCerts(t testing.TB, selfSigned bool, change func(*x509.Certificate)) CertFiles {
	t.Helper()
	dir := t.TempDir()
	check := func(err error) {
		if err != nil {
			t.Fatalf("make test certificates: %v", err)
		}
	}
	write := func(name, blockType string, der []byte) string {
		path := filepath.Join(dir, name)
		check(os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}), 0o600))
		return path
	}

	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "dueq test CA"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, NotBefore: from, NotAfter: until,
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	caKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	leafKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	change(leaf)
	if selfSigned {
		ca, caKey = leaf, leafKey
	}
	caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	check(err)
	leafDER, err := x509.CreateCertificate(rand.Reader, leaf, ca, leafKey.Public(), caKey)
	check(err)
	if selfSigned {
		caDER = leafDER
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(leafKey)
	check(err)

	return CertFiles{
		CA:   write("ca.pem", "CERTIFICATE", caDER),
		Cert: write("cert.pem", "CERTIFICATE", leafDER),
		Key:  write("key.pem", "PRIVATE KEY", keyDER),
	}
}
