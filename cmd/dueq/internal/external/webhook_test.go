package external_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/dueq-go/dueq/cmd/dueq/internal/external"
	"github.com/dueq-go/dueq/internal/dispatch"
	"github.com/dueq-go/dueq/jobs"
)

const webhookSecret = "whsec_YSBrZXkgZm9yIHRlc3RzIGFuZCBub3RoaW5nIGVsc2U="

// deliver posts j to a server of its own, whose URL has a password and a token.
func deliver(t *testing.T, cfg external.WebhookConfig, j *jobs.Job[[]byte], serve http.HandlerFunc) error {
	t.Helper()
	server := httptest.NewServer(serve)
	defer server.Close()
	post, err := external.Webhook(strings.Replace(server.URL, "//", "//shop:hunter2@", 1)+"/jobs?token=hunter3", cfg)
	if err != nil {
		t.Fatal(err)
	}
	if err = post(t.Context(), j); err != nil && strings.Contains(err.Error(), "hunter") {
		t.Errorf("the error has a credential: %v", err)
	}
	return err
}

func TestAWebhookIsSignedAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	verifier, err := standardwebhooks.NewWebhook(webhookSecret)
	if err != nil {
		t.Fatal(err)
	}
	for payload, contentType := range map[string]string{`{"n": 1.0}`: "application/json", "\xff\x00": "application/octet-stream", "": "application/octet-stream"} {
		j := &jobs.Job[[]byte]{Ref: jobs.Ref{Queue: "订", Kind: `app\job`, Key: "a+b c\r\nX: 1%"}, Args: []byte(payload), Attempt: 2, Due: time.UnixMilli(1500)}
		j.Headers = map[string]string{"traceparent": "00-ab-cd-01", "tracestate": "a\r\nX: 1", "webhook-id": "a&b=c"}
		err := deliver(t, external.WebhookConfig{Secret: "whsec_b2xk, " + webhookSecret}, j, func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			_, password, _ := r.BasicAuth()
			if err := verifier.Verify(body, r.Header); err != nil || string(body) != payload || r.Method != http.MethodPost || password != "hunter2" {
				t.Errorf("%s of %q with the password %q: %v", r.Method, body, password, err)
			}
			for name, want := range map[string]string{
				"Dueq-Job-Queue": "%E8%AE%A2", "Dueq-Job-Kind": "app%5Cjob", "Dueq-Job-Key": "a%2Bb%20c%0D%0AX%3A%201%25",
				"Dueq-Job-Attempt": "2", "Dueq-Job-Due": "1970-01-01T00:00:01.500Z", "Content-Type": contentType,
				"Dueq-Job-Headers": "traceparent=00-ab-cd-01&tracestate=a%0D%0AX%3A%201&webhook-id=a%26b%3Dc", "Traceparent": "00-ab-cd-01", "Tracestate": "", "X": "",
			} {
				if got := r.Header.Get(name); got != want {
					t.Errorf("%s = %q, want %q", name, got, want)
				}
			}
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestAWebhooksReplyDecidesTheOutcome(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	for _, c := range []struct {
		code       int
		retryAfter string
		action     dispatch.Action // none: done, or the usual backoff
		delay      time.Duration
	}{
		{code: 200}, {code: 204}, {code: 302}, {code: 307}, {code: 407}, {code: 408}, {code: 425}, {code: 429}, {code: 409, retryAfter: "0"}, {code: 500},
		{code: 503, retryAfter: "0"}, {code: 503, retryAfter: "-5"}, {code: 503, retryAfter: "soon"},
		{code: 400}, {code: 401}, {code: 404},
		{410, "", dispatch.Permanent, 0},
		{409, "5", dispatch.RetryAfter, 5 * time.Second},
		{429, "120", dispatch.RetryAfter, 2 * time.Minute},
		{503, "Mon, 01 Jan 2001 00:01:30 GMT", dispatch.RetryAfter, 90 * time.Second},
		{503, "Fri, 01 Jan 9999 00:00:00 GMT", dispatch.RetryAfter, day},
		{503, "99999999999999999999999", dispatch.RetryAfter, day},
	} {
		err := deliver(t, external.WebhookConfig{}, &jobs.Job[[]byte]{}, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/jobs" || r.Header.Get("webhook-signature") != "" {
				t.Errorf("followed a redirect, or signed without a secret: %s %v", r.URL, r.Header)
			}
			w.Header().Set("Location", "/elsewhere")
			w.Header().Set("Date", "Mon, 01 Jan 2001 00:00:00 GMT")
			w.Header().Set("Retry-After", c.retryAfter)
			w.WriteHeader(c.code)
			fmt.Fprintf(w, "no %s for hunter2", r.URL)
		})
		verdict := &dispatch.Verdict{}
		errors.As(err, &verdict)
		if (err == nil) != (c.code < 300) || verdict.Action != c.action || verdict.Delay != c.delay {
			t.Errorf("%+v: got %v, %#v", c, err, verdict)
		}
	}
}

func TestTheStatusesThatMakeAJobDeadCanBeNamed(t *testing.T) {
	t.Parallel()
	for dead, want := range map[string][]int{"410": {410}, "404, 501": {404, 501}, "none": nil, "": {410}} {
		var got []int
		for _, code := range []int{404, 410, 501} {
			err := deliver(t, external.WebhookConfig{Dead: dead}, &jobs.Job[[]byte]{}, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) })
			if _, isDead := errors.AsType[*dispatch.Verdict](err); isDead {
				got = append(got, code)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q: dead at %v, want %v", dead, got, want)
		}
	}
}

func TestAShortKeyGetsAWarning(t *testing.T) {
	t.Parallel()
	for secret, want := range map[string]bool{webhookSecret: false, webhookSecret + ",whsec_b2xk": true} {
		if got := (external.WebhookConfig{Secret: secret}).Warning(); strings.Contains(got, "under 24 bytes") != want {
			t.Errorf("%s: got the warning %q", secret, got)
		}
	}
}

func TestAWebhookThatMisbehavesFailsTheAttempt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		want    string
		timeout time.Duration
		serve   http.HandlerFunc
	}{
		{"no reply within 50ms", 50 * time.Millisecond, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
		{"the webhook: ", time.Hour, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
		{`500 Internal Server Error: "endless\x1b endless`, time.Hour, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusInternalServerError)
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, "endless\x1b\n")
			}
		}},
	} {
		err := deliver(t, external.WebhookConfig{Timeout: c.timeout}, &jobs.Job[[]byte]{}, c.serve)
		if _, special := errors.AsType[*dispatch.Verdict](err); err == nil || special || !strings.Contains(err.Error(), c.want) || len(err.Error()) > 500 {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
