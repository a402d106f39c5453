package web

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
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

// A Token lets anyone who knows one of its secrets do what its roles allow.
type Token struct {
	// Roles are one or more of these:
	//
	//   - "produce": schedule; and read, cancel, reschedule, signal or await one job by its key.
	//   - "read": lists, pages and metrics.
	//   - "operate": everything.
	Roles []string
	// Secrets are all valid, so that a new one can be added before the old one is removed.
	Secrets []string
}

var tokenName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN_.@ -]{0,29}$`)

func (t Token) caller(name string) (access.Caller, error) {
	c := access.Caller{Name: "token " + name}
	switch {
	case !tokenName.MatchString(name): // the error omits the name, which may be a misplaced secret
		return c, errors.New("a token's name must be up to 30 letters, digits, spaces and . _ - @")
	case len(t.Secrets) == 0:
		return c, fmt.Errorf("the %s has no secret: give one, such as the output of `openssl rand -hex 16`", c.Name)
	case len(t.Roles) == 0:
		return c, fmt.Errorf("the %s has no role: give produce, read or operate", c.Name)
	}
	for _, role := range t.Roles {
		if access.ByName[role] == 0 {
			return c, fmt.Errorf("the %s has the unknown role %.10q: give produce, read or operate", c.Name, role)
		}
		c.Roles |= access.ByName[role]
	}
	return c, nil
}

// An authenticator admits requests that carry a token's secret, or a session cookie that was
// obtained with a secret.
type authenticator struct{ secrets []secret }

// A secret is one of a token's secrets.
//
// A session is its end time, signed with the secret. So every replica accepts the session, it
// survives a restart, and removing the secret ends it.
type secret struct {
	digest [sha256.Size]byte
	cookie string
	caller access.Caller
}

// newAuthenticator returns nil if there is no token.
func newAuthenticator(cfg Config) (*authenticator, error) {
	if !cfg.hasToken() {
		return nil, nil
	}
	a := &authenticator{}
	if cfg.Token != "" {
		if err := a.add(cfg.Token, access.Caller{Name: "main token", Roles: access.Operate}); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Tokens)) {
		caller, err := cfg.Tokens[name].caller(name)
		for _, text := range cfg.Tokens[name].Secrets {
			err = cmp.Or(err, a.add(text, caller))
		}
		if err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (a *authenticator) add(text string, caller access.Caller) error {
	switch other := a.find(text); {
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
	a.secrets = append(a.secrets, s)
	return nil
}

// find returns the secret that equals text, or nil. It compares digests, and always all of them, so
// that the time taken reveals nothing about any secret, not even its length.
func (a *authenticator) find(text string) (found *secret) {
	digest := sha256.Sum256([]byte(strings.TrimSpace(text)))
	for i := range a.secrets {
		if hmac.Equal(digest[:], a.secrets[i].digest[:]) {
			found = &a.secrets[i]
		}
	}
	return found
}

// authenticate returns who has sent r, if r has a secret or a session.
func (a *authenticator) authenticate(r *http.Request) (caller access.Caller, ok bool) {
	if scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		if s := a.find(text); s != nil {
			return s.caller, true
		}
	}
	for i := range a.secrets {
		if s := &a.secrets[i]; slices.ContainsFunc(r.CookiesNamed(s.cookie), s.isSession) {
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

func (a *authenticator) login(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		pages.Redirect(w, "./")
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxLoginForm)
	switch s := a.find(r.PostFormValue("token")); {
	case s == nil:
		challenge(w)
		pages.Login(w, r, "That is not the token.")
	case !s.caller.May(access.Read):
		challenge(w)
		pages.Login(w, r, "That token is for an application. The dashboard needs one with the role read or operate.")
	default:
		a.endSessions(w, r, s)
		setCookie(w, r, s.cookie, s.session(time.Now().Add(sessionLife)), int(sessionLife.Seconds()))
		pages.Redirect(w, localAddress(r.PostFormValue("next")))
	}
}

func (a *authenticator) logout(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		a.endSessions(w, r, nil)
	}
	pages.Redirect(w, "./")
}

// endSessions makes the browser forget its sessions, except for the session of one secret.
func (a *authenticator) endSessions(w http.ResponseWriter, r *http.Request, except *secret) {
	for i := range a.secrets {
		if s := &a.secrets[i]; s != except && len(r.CookiesNamed(s.cookie)) > 0 {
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
