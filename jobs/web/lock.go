package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dueq-go/dueq/jobs/web/internal/api"
	"github.com/dueq-go/dueq/jobs/web/internal/pages"
)

const (
	sessionLife  = 7 * 24 * time.Hour
	maxLoginForm = 64 << 10
)

// A lock admits requests that carry the token, or a session cookie obtained with the token.
//
// A session is its end time, signed with the token. So every replica accepts the session, it
// survives a restart, and changing the token ends it.
type lock struct {
	key    [sha256.Size]byte
	cookie string
}

func newLock(token string) (*lock, error) {
	if token == "" {
		return nil, nil
	}
	if token != strings.TrimSpace(token) || strings.ContainsFunc(token, unicode.IsControl) {
		return nil, errors.New("the token has a line break, a control character or a space at one end, which no header can carry: remove it")
	}
	l := &lock{key: sha256.Sum256([]byte(token))}
	// Cookies ignore ports, so two servers on one machine need a name each.
	l.cookie = "dueq_" + l.sign("name")[:8]
	return l, nil
}

func (l *lock) sign(text string) string {
	mac := hmac.New(sha256.New, l.key[:])
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// fits reports whether token is correct. It compares digests, so that the time taken tells nothing
// of the token, not even its length.
func (l *lock) fits(token string) bool {
	digest := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return hmac.Equal(digest[:], l.key[:])
}

func (l *lock) admits(r *http.Request) bool {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") && l.fits(token) {
		return true
	}
	return slices.ContainsFunc(r.CookiesNamed(l.cookie), func(c *http.Cookie) bool {
		text, _, _ := strings.Cut(c.Value, ".")
		seconds, err := strconv.ParseInt(text, 10, 64)
		ends := time.Unix(seconds, 0)
		return err == nil && hmac.Equal([]byte(c.Value), []byte(l.session(ends))) && time.Now().Before(ends)
	})
}

func (l *lock) session(ends time.Time) string {
	text := strconv.FormatInt(ends.Unix(), 10)
	return text + "." + l.sign("session "+text)
}

func (l *lock) login(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		redirect(w, "./")
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxLoginForm)
	if !l.fits(r.PostFormValue("token")) {
		challenge(w)
		pages.Login(w, r, true)
		return
	}
	l.setCookie(w, r, l.session(time.Now().Add(sessionLife)), int(sessionLife.Seconds()))
	redirect(w, within(r.PostFormValue("next")))
}

func (l *lock) logout(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost && l.admits(r) {
		l.setCookie(w, r, "", -1)
	}
	redirect(w, "./")
}

// setCookie sets no Path, so the browser scopes the cookie to the prefix that it sees.
func (l *lock) setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: l.cookie, Value: value, MaxAge: maxAge, HttpOnly: true,
		// Under Strict, a link from an alert would lead to the login. No GET changes anything.
		SameSite: http.SameSiteLaxMode,
		// Behind a proxy that ends TLS, Origin still tells what the browser uses.
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}

func challenge(w http.ResponseWriter) { w.Header().Set("WWW-Authenticate", `Bearer realm="dueq"`) }

func askForToken(w http.ResponseWriter, r *http.Request) {
	challenge(w)
	switch {
	case isAPI(r) || r.URL.Path == "/metrics":
		refuse(w, r, api.Unauthorized, `the token is missing or wrong: send the header "Authorization: Bearer TOKEN"`)
	case isTooDeep(r):
		http.Error(w, "the token is missing, and "+tooDeep, http.StatusUnauthorized)
	default:
		pages.Login(w, r, false)
	}
}
