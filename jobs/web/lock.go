package web

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dueq-go/dueq/jobs/web/internal/access"
	"github.com/dueq-go/dueq/jobs/web/internal/api"
	"github.com/dueq-go/dueq/jobs/web/internal/pages"
)

const (
	sessionLife  = 7 * 24 * time.Hour
	maxLoginForm = 64 << 10
)

// A lock admits requests that carry a secret, or a session cookie obtained with one.
type lock struct{ secrets []secret }

// A secret is one of a token's secrets.
//
// A session is its end time, signed with the secret. So every replica accepts the session, it
// survives a restart, and removing the secret ends it.
type secret struct {
	digest [sha256.Size]byte
	cookie string
	caller access.Caller
}

// newLock returns nil if there is no token.
func newLock(cfg Config) (*lock, error) {
	l := &lock{}
	if cfg.Token != "" {
		if err := l.add(cfg.Token, access.Caller{Name: "main token", Roles: access.Operate}); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Tokens)) {
		caller, err := cfg.Tokens[name].caller(name)
		for _, text := range cfg.Tokens[name].Secrets {
			err = cmp.Or(err, l.add(text, caller))
		}
		if err != nil {
			return nil, err
		}
	}
	if l.secrets == nil {
		return nil, nil
	}
	return l, nil
}

func (l *lock) add(text string, caller access.Caller) error {
	switch other := l.find(text); {
	case text == "":
		return fmt.Errorf("the %s has an empty secret: is its variable set?", caller.Name)
	case text != strings.TrimSpace(text) || strings.ContainsFunc(text, unicode.IsControl):
		return fmt.Errorf("the %s has a line break, a control character or a space at one end, which no header can carry: remove it", caller.Name)
	case other != nil && other.caller != caller:
		return fmt.Errorf("the %s and the %s have the same secret: give each its own", other.caller.Name, caller.Name)
	}
	s := secret{digest: sha256.Sum256([]byte(text)), caller: caller}
	// Cookies ignore ports, so two servers on one machine need a name each.
	s.cookie = "dueq_" + s.sign("name")[:8]
	l.secrets = append(l.secrets, s)
	return nil
}

// find returns the secret that text is, or nil. It compares digests, and always all of them, so that
// the time taken tells nothing of any secret, not even its length.
func (l *lock) find(text string) (found *secret) {
	digest := sha256.Sum256([]byte(strings.TrimSpace(text)))
	for i := range l.secrets {
		if hmac.Equal(digest[:], l.secrets[i].digest[:]) {
			found = &l.secrets[i]
		}
	}
	return found
}

// admit returns who has sent r, if r has a secret or a session.
func (l *lock) admit(r *http.Request) (caller access.Caller, ok bool) {
	if scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		if s := l.find(text); s != nil {
			return s.caller, true
		}
	}
	for i := range l.secrets {
		if s := &l.secrets[i]; slices.ContainsFunc(r.CookiesNamed(s.cookie), s.isSession) {
			return s.caller, true
		}
	}
	return caller, false
}

func (s *secret) sign(text string) string {
	mac := hmac.New(sha256.New, s.digest[:])
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

func (s *secret) session(ends time.Time) string {
	text := strconv.FormatInt(ends.Unix(), 10)
	return text + "." + s.sign("session "+text)
}

func (s *secret) isSession(c *http.Cookie) bool {
	text, _, _ := strings.Cut(c.Value, ".")
	seconds, err := strconv.ParseInt(text, 10, 64)
	ends := time.Unix(seconds, 0)
	return err == nil && hmac.Equal([]byte(c.Value), []byte(s.session(ends))) && time.Now().Before(ends)
}

func (l *lock) login(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		redirect(w, "./")
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxLoginForm)
	switch s := l.find(r.PostFormValue("token")); {
	case s == nil:
		challenge(w)
		pages.Login(w, r, "That is not the token.")
	case !s.caller.May(access.Read):
		challenge(w)
		pages.Login(w, r, "That token is for an application. The dashboard needs one with the role read or operate.")
	default:
		l.endSessions(w, r, s)
		setCookie(w, r, s.cookie, s.session(time.Now().Add(sessionLife)), int(sessionLife.Seconds()))
		redirect(w, within(r.PostFormValue("next")))
	}
}

func (l *lock) logout(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		l.endSessions(w, r, nil)
	}
	redirect(w, "./")
}

// endSessions makes the browser forget its sessions, apart from that of one secret.
func (l *lock) endSessions(w http.ResponseWriter, r *http.Request, except *secret) {
	for i := range l.secrets {
		if s := &l.secrets[i]; s != except && len(r.CookiesNamed(s.cookie)) > 0 {
			setCookie(w, r, s.cookie, "", -1)
		}
	}
}

// setCookie sets no Path, so the browser scopes the cookie to the prefix that it sees.
func setCookie(w http.ResponseWriter, r *http.Request, name, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, MaxAge: maxAge, HttpOnly: true,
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
		pages.Login(w, r, "")
	}
}
