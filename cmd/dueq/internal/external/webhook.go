package external

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/jobs"
)

// WebhookConfig is the settings of [Webhook].
type WebhookConfig struct {
	// Secret signs requests: "whsec_" and a key in base64. Without one they have no signature, and
	// the receiver needs another way to know who sent them. To rotate it, give the new and the old
	// secret, separated by a space or comma: each request is then signed with both.
	Secret string
	// Dead lists the statuses that make a job dead, such as "410" or "400,422", or is "none".
	// Default 410: any other 4xx may come from a deploy or a proxy, and pass.
	Dead string
	// Timeout bounds a request, from connecting to the reply's end. Default 30 s.
	Timeout time.Duration
	// Transport sends the requests. Default: one like [http.DefaultTransport].
	Transport http.RoundTripper
}

// Webhook returns a handler that POSTs the payload to target, to the Standard Webhooks scheme.
// Nothing in a job changes where the request goes, and no redirect is followed.
//
// The header webhook-id is the same for every attempt of a job, and differs for the next job of its
// key. Dueq-Job-Queue, Dueq-Job-Kind, Dueq-Job-Group (if any) and Dueq-Job-Key are percent-encoded;
// Dueq-Job-Attempt counts from 1; Dueq-Job-Due is RFC 3339. Dueq-Job-Headers has the job's headers
// as a query string, and traceparent and tracestate are passed on as themselves too.
//
// A 2xx reply makes the job done, and the statuses in [WebhookConfig.Dead] make it dead. Anything
// else fails the attempt. Retry-After, up to a day, replaces the backoff.
func Webhook(target string, cfg WebhookConfig) (jobs.Handler, error) {
	// These errors quote nothing, since any part of a URL may be a credential.
	u, err := url.Parse(target)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, record.Invalid("the webhook's URL is malformed: give one like https://host/path, with any password percent-encoded")
	}
	if cfg.Timeout < 0 {
		return nil, record.Invalid("the webhook's timeout is %s: give a positive one, or 0 for the default", cfg.Timeout)
	}
	secrets := splitList(cfg.Secret)
	w := &webhook{target: target, timeout: cmp.Or(cfg.Timeout, 30*time.Second), redactor: newRedactor(u, secrets)}
	if w.dead, err = parseStatuses(cmp.Or(cfg.Dead, "410")); err != nil {
		return nil, err
	}
	for _, secret := range secrets {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return nil, errBadSecret
		}
		w.signers = append(w.signers, signer)
	}
	if cfg.Secret != "" && len(secrets) == 0 {
		return nil, errBadSecret
	}
	w.client.Transport = cfg.Transport
	if standard, ok := http.DefaultTransport.(*http.Transport); ok && cfg.Transport == nil {
		// There is one host, and the usual two idle connections would not serve a pool.
		own := standard.Clone()
		own.MaxIdleConnsPerHost, own.MaxResponseHeaderBytes = own.MaxIdleConns, maxReplyBytes
		w.client.Transport = own
	}
	w.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return w.post, nil
}

var errBadSecret = record.Invalid("the webhook's secret is not whsec_ and a key in base64: make one with `echo whsec_$(openssl rand -base64 32)`")

func splitList(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

// minSecret is the shortest key that Standard Webhooks allows, in bytes.
const minSecret = 24

// Warning says how the requests are easy to forge, or returns "".
func (cfg WebhookConfig) Warning() string {
	for _, secret := range splitList(cfg.Secret) {
		if key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_")); len(key) < minSecret {
			return fmt.Sprintf("a key that signs the webhook requests has under %d bytes", minSecret)
		}
	}
	return ""
}

type webhook struct {
	target   string
	timeout  time.Duration
	signers  []*standardwebhooks.Webhook
	dead     []int
	redactor *strings.Replacer
	client   http.Client
}

func (w *webhook) post(ctx context.Context, j *jobs.Job[[]byte]) error {
	ctx, cancel := context.WithTimeoutCause(ctx, w.timeout, fmt.Errorf("no reply within %s", w.timeout))
	defer cancel()
	reply, err := w.send(ctx, j)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return fmt.Errorf("the webhook: %w", cmp.Or(context.Cause(ctx), err))
	}
	defer reply.Body.Close()
	return w.judge(reply)
}

func (w *webhook) send(ctx context.Context, j *jobs.Job[[]byte]) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.target, bytes.NewReader(j.Args))
	if err != nil {
		return nil, err
	}
	id, now, h := webhookID(j), time.Now(), request.Header
	h.Set("User-Agent", "dueq")
	h.Set("Content-Type", "application/octet-stream")
	if json.Valid(j.Args) {
		h.Set("Content-Type", "application/json")
	}
	h.Set("Dueq-Job-Queue", percentEncode(j.Queue))
	h.Set("Dueq-Job-Kind", percentEncode(j.Kind))
	h.Set("Dueq-Job-Key", percentEncode(j.Key))
	if j.Group != "" {
		h.Set("Dueq-Job-Group", percentEncode(j.Group))
	}
	h.Set("Dueq-Job-Attempt", strconv.Itoa(j.Attempt))
	h.Set("Dueq-Job-Due", dueText(j))
	h.Set(standardwebhooks.HeaderWebhookID, id)
	h.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	setJobHeaders(h, j)
	var signatures []string
	for _, signer := range w.signers {
		signature, err := signer.Sign(id, now, j.Args)
		if err != nil {
			return nil, err
		}
		signatures = append(signatures, signature)
		h.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	}
	return w.client.Do(request)
}

// setJobHeaders puts all of a job's headers in a single HTTP header, so that a job's header cannot
// pose as another HTTP header.
func setJobHeaders(h http.Header, j *jobs.Job[[]byte]) {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(j.Headers)) {
		pairs = append(pairs, percentEncode(name)+"="+percentEncode(j.Headers[name]))
	}
	if len(pairs) > 0 {
		h.Set("Dueq-Job-Headers", strings.Join(pairs, "&"))
	}
	for name, value := range traceContext(j) {
		h.Set(name, value)
	}
}

// webhookID is a digest of all that stays the same over a job's attempts.
func webhookID(j *jobs.Job[[]byte]) string {
	digest := sha256.New()
	digest.Write([]byte(j.IdempotencyKey()))
	digest.Write(j.Args)
	return fmt.Sprintf("msg_%x", digest.Sum(nil)[:16])
}

// percentEncode leaves no plus sign, so that every kind of URL decoder agrees on the text.
func percentEncode(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
