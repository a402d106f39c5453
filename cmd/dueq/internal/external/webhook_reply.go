package external

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/jobs"
)

const (
	// maxReplyBytes bounds a reply's headers, and what is read of its body.
	maxReplyBytes = 64 << 10
	// excerptRunes bounds the part of the body that is kept as the job's error.
	excerptRunes  = 200
	maxRetryAfter = 24 * time.Hour
)

// judge turns a reply into the job's outcome.
func (w *webhook) judge(reply *http.Response) error {
	// The status decides, even if the body breaks off. Reading it frees the connection.
	body, _ := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes))
	code := reply.StatusCode
	if code/100 == 2 {
		return nil
	}
	text := strings.TrimSpace(fmt.Sprintf("the webhook answered %d %s", code, http.StatusText(code)))
	if code/100 == 3 && !w.isDead(reply) {
		// The URL is at fault, not the job, so the job is retried until the URL is fixed.
		return errors.New(text + ", and redirects are not followed: give the final URL")
	}
	if said := strings.Join(strings.Fields(w.redactor.Replace(string(body))), " "); said != "" {
		text += fmt.Sprintf(": %.*q", excerptRunes, said)
	}
	err := errors.New(text)
	if w.isDead(reply) {
		return jobs.Permanent(err)
	}
	if delay := retryAfter(reply.Header); delay > 0 {
		return jobs.RetryAfter(min(delay, maxRetryAfter), err)
	}
	return err
}

func (w *webhook) isDead(reply *http.Response) bool { return slices.Contains(w.dead, reply.StatusCode) }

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
