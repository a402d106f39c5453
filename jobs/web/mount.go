package web

import (
	"net/http"
	"net/url"
	"path"
	"strings"
)

// lacksSlash reports whether r is for the prefix itself, without the slash that
// relative links need, and where it should go instead.
func lacksSlash(r *http.Request) (to string, lacking bool) {
	if r.URL.Path != "" {
		return "", false
	}
	asked, err := url.ParseRequestURI(r.RequestURI)
	if err != nil || asked.Path == "" || strings.HasSuffix(asked.Path, "/") {
		return "", false
	}
	return "./" + path.Base(asked.EscapedPath()) + "/", true
}

// rooted restores the leading slash of r's path, if stripping a prefix that ends in a slash removed
// it.
func rooted(r *http.Request) *http.Request {
	if strings.HasPrefix(r.URL.Path, "/") {
		return r
	}
	r = r.Clone(r.Context())
	r.URL.Path, r.URL.RawPath = "/"+r.URL.Path, "/"+r.URL.EscapedPath()
	return r
}

// redirect leaves the address relative. http.Redirect would resolve it against
// a path that has lost its prefix.
func redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.WriteHeader(http.StatusSeeOther)
}

// within returns next as an address relative to the prefix, or the prefix itself
// if next could lead out of it.
func within(next string) string {
	u, err := url.Parse(next)
	if err != nil || u.Scheme != "" || u.Host != "" {
		return "./"
	}
	// A backslash, which browsers take for a slash, is escaped by now.
	to := strings.TrimLeft(strings.TrimPrefix(u.EscapedPath(), "./"), "/")
	for segment := range strings.SplitSeq(to, "/") {
		if plain, _ := url.PathUnescape(segment); plain == ".." {
			return "./"
		}
	}
	if u.RawQuery != "" {
		to += "?" + u.RawQuery
	}
	return "./" + to
}

const tooDeep = "there is no such page: if a proxy passes on a path prefix, give it as --prefix, or strip it with http.StripPrefix"

// isTooDeep reports whether r's path has more parts than any page's. It is answered
// in plain text, since a page's relative links would be wrong there.
func isTooDeep(r *http.Request) bool {
	return !isAPI(r) && strings.Count(r.URL.EscapedPath(), "/") > 1
}
