package conn

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

var errNotPinned = errors.New("its certificate is not the pinned one")

func loadTLS(base *tls.Config, query url.Values) (*tls.Config, error) {
	cfg := &tls.Config{MinVersion: tls.VersionTLS12}
	if base != nil {
		cfg = base.Clone()
	}
	if name := take(query, "server_name"); name != "" {
		cfg.ServerName = name
	}
	if err := setTrust(cfg, query); err != nil {
		return nil, err
	}
	if cert, key := take(query, "cert"), take(query, "key"); cert != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("read the client's cert and key: %w", err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}

// setTrust reads the parameters that say which servers to believe.
func setTrust(cfg *tls.Config, query url.Values) error {
	skip := false
	if query.Has("insecure_skip_verify") {
		var err error
		if skip, err = strconv.ParseBool(take(query, "insecure_skip_verify")); err != nil {
			return errors.New("insecure_skip_verify must be true or false")
		}
	}
	pinned, pins := query.Has("pin"), strings.Join(query["pin"], ",")
	query.Del("pin")
	caFile := take(query, "ca")
	switch {
	case pinned && skip, caFile != "" && (pinned || skip):
		return errors.New("give only one of ca, pin and insecure_skip_verify")
	case pinned:
		return pin(cfg, pins)
	case skip:
		cfg.InsecureSkipVerify = true
	case caFile != "":
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return fmt.Errorf("read the CA: %w", err)
		}
		cfg.RootCAs = x509.NewCertPool()
		if !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s holds no PEM certificate", caFile)
		}
	}
	return nil
}

// pin makes cfg accept the certificates with the listed fingerprints, whatever their signer, names
// and dates.
func pin(cfg *tls.Config, list string) error {
	pins := strings.Split(strings.ToLower(strings.ReplaceAll(list, ":", "")), ",")
	for _, p := range pins {
		if sum, err := hex.DecodeString(p); err != nil || len(sum) != sha256.Size {
			return errors.New("pin must be a certificate's SHA-256 fingerprint, as `openssl x509 -noout -fingerprint -sha256` prints it")
		}
	}
	callersCheck := cfg.VerifyConnection
	cfg.InsecureSkipVerify = true // VerifyConnection takes its place
	cfg.VerifyConnection = func(state tls.ConnectionState) error {
		if !slices.Contains(pins, fingerprint(state.PeerCertificates[0])) {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: errNotPinned}
		}
		if callersCheck != nil {
			return callersCheck(state)
		}
		return nil
	}
	return nil
}

func fingerprint(cert *x509.Certificate) string {
	sum := sha256.Sum256(cert.Raw)
	return hex.EncodeToString(sum[:])
}

// explainTLS returns err with its remedy if err is a TLS failure that retrying cannot fix, and
// otherwise nil.
func explainTLS(addr string, err error) error {
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return withRemedy(fmt.Errorf("cannot trust the Redis at %s: %w", addr, err), certificateRemedy(failure))
	}
	// crypto/tls has no type for the other side's alerts.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate") {
		return withRemedy(fmt.Errorf("the Redis at %s does not trust this client: %w", addr, err),
			"give a valid client certificate that its CA has signed, with ?cert=FILE&key=FILE in the URL")
	}
	return nil
}

func certificateRemedy(failure *tls.CertificateVerificationError) string {
	if len(failure.UnverifiedCertificates) == 0 {
		return "check the server's certificate"
	}
	cert := failure.UnverifiedCertificates[0]
	pinIt := "make sure that this fingerprint is the server's, and put ?pin=" + fingerprint(cert) + " in the URL"
	_, wrongName := errors.AsType[x509.HostnameError](failure.Err)
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](failure.Err)
	switch {
	case errors.Is(failure.Err, errNotPinned):
		return "if the certificate was replaced, " + pinIt
	case wrongName && len(cert.DNSNames) > 0:
		name := strings.Replace(cert.DNSNames[0], "*", "node", 1)
		return "if that is the right server, as when nodes are announced by address, put ?server_name=" + url.QueryEscape(name) + " in the URL"
	case wrongName && len(cert.IPAddresses) > 0:
		return "if that is the right server, put ?server_name=" + cert.IPAddresses[0].String() + " in the URL"
	case wrongName:
		return "the certificate names no host, so no CA can vouch for it: " + pinIt + ", without ca"
	case isInvalid && invalid.Reason == x509.Expired:
		return "renew the certificate, or set this host's clock"
	case isInvalid:
		return "give the server a certificate that is made for a TLS server, with its whole chain"
	default:
		return "name the CA that signed it with ?ca=FILE in the URL; or, if it is self-signed, " + pinIt
	}
}
