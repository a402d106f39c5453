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
	"io"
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
	// Default 410: any other 4xx may be temporary, and come from a deploy or a proxy.
	Dead string
	// Timeout bounds a request, from connecting to the reply's end. Default 30 s.
	Timeout time.Duration
}

// Webhook returns a handler that POSTs the payload to target, as Standard Webhooks specifies.
// Nothing in a job changes where the request goes, and no redirect is followed.
//
// The header webhook-id is the same for every attempt of a job, and differs for the next job of its
// key. Dueq-Job-Queue, Dueq-Job-Kind, Dueq-Job-Group (if any) and Dueq-Job-Key are percent-encoded;
// Dueq-Job-Attempt counts from 1; Dueq-Job-Due is RFC 3339. Dueq-Job-Headers has the job's headers
// as a query string, and traceparent and tracestate are passed on as themselves too.
//
// Content-Type is application/json if the payload is JSON, and otherwise application/octet-stream.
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
	if standard, ok := http.DefaultTransport.(*http.Transport); ok {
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
	return w.outcomeOf(reply)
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

const (
	// maxReplyBytes bounds a reply's headers, and what is read of its body.
	maxReplyBytes = 64 << 10
	// excerptRunes bounds the part of the body that is kept as the job's error.
	excerptRunes  = 200
	maxRetryAfter = 24 * time.Hour
)

// outcomeOf turns a reply into the job's outcome.
func (w *webhook) outcomeOf(reply *http.Response) error {
	// The status decides, even if the body breaks off. Reading it frees the connection.
	body, _ := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes))
	code := reply.StatusCode
	if code/100 == 2 {
		return nil
	}
	isDead := slices.Contains(w.dead, code)
	text := strings.TrimSpace(fmt.Sprintf("the webhook answered %d %s", code, http.StatusText(code)))
	if code/100 == 3 && !isDead {
		// The URL is at fault, not the job, so the job is retried until the URL is fixed.
		return errors.New(text + ", and redirects are not followed: give the final URL")
	}
	if said := strings.Join(strings.Fields(w.redactor.Replace(string(body))), " "); said != "" {
		text += fmt.Sprintf(": %.*q", excerptRunes, said)
	}
	err := errors.New(text)
	if isDead {
		return jobs.Permanent(err)
	}
	if delay := retryAfter(reply.Header); delay > 0 {
		return jobs.RetryAfter(min(delay, maxRetryAfter), err)
	}
	return err
}

// parseStatuses reads [WebhookConfig.Dead].
func parseStatuses(text string) (codes []int, err error) {
	if text == "none" {
		return nil, nil
	}
	for _, word := range splitList(text) {
		code, err := strconv.Atoi(word)
		if err != nil || code < 300 || code > 599 {
			return nil, record.Invalid("%.20q is no status that can make a job dead: give some from 300 to 599, such as 410 or 400,422; or none", word)
		}
		codes = append(codes, code)
	}
	return codes, nil
}

// retryAfter returns the delay that a reply asks for. If the delay is not positive, the backoff
// applies instead, so that "Retry-After: 0" cannot use up a job's attempts at once.
func retryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if now, err := http.ParseTime(h.Get("Date")); err == nil {
		return at.Sub(now) // both are on the receiver's clock
	}
	return time.Until(at)
}

// newRedactor hides the credentials that an error page may repeat.
func newRedactor(u *url.URL, keys []string) *strings.Replacer {
	secrets := []string{u.RawQuery}
	for _, key := range keys {
		secrets = append(secrets, strings.TrimPrefix(key, "whsec_"))
	}
	if u.User != nil {
		password, _ := u.User.Password()
		login := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		secrets = append(secrets, login, u.User.String(), cmp.Or(password, u.User.Username()))
	}
	return newBlanker(secrets)
}
