package handlers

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
	if code/100 == 3 {
		// The fault is the URL's and not the job's, so the job waits for it to be mended.
		return errors.New(text + ", and redirects are not followed: give the final URL")
	}
	if said := strings.Join(strings.Fields(w.redactor.Replace(string(body))), " "); said != "" {
		text += fmt.Sprintf(": %.*q", excerptRunes, said)
	}
	err := errors.New(text)
	if code/100 == 4 && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests {
		return jobs.Permanent(err)
	}
	if delay := retryAfter(reply.Header); delay > 0 {
		return jobs.RetryAfter(min(delay, maxRetryAfter), err)
	}
	return err
}

// retryAfter returns the delay that a reply asks for. Where that is none the
// backoff applies, so that "Retry-After: 0" cannot use up a job's attempts at once.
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
func newRedactor(u *url.URL, secret string) *strings.Replacer {
	secrets := []string{strings.TrimPrefix(secret, "whsec_"), u.RawQuery}
	if u.User != nil {
		password, _ := u.User.Password()
		login := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		secrets = append(secrets, login, u.User.String(), cmp.Or(password, u.User.Username()))
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // one may start with another
	var pairs []string
	for _, s := range secrets {
		if s != "" {
			pairs = append(pairs, s, "...")
		}
	}
	return strings.NewReplacer(pairs...)
}
