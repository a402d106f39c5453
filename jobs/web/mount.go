package web

import (
	"net/http"
	"net/url"
	"path"
	"strings"
)

// slashRedirect returns where to redirect a request for the mount prefix without its final slash,
// which relative links need. ok is false for any other request.
func slashRedirect(r *http.Request) (to string, ok bool) {
	if r.URL.Path != "" {
		return "", false
	}
	asked, err := url.ParseRequestURI(r.RequestURI)
	if err != nil || asked.Path == "" || strings.HasSuffix(asked.Path, "/") {
		return "", false
	}
	return "./" + path.Base(asked.EscapedPath()) + "/", true
}

// withLeadingSlash restores the leading slash of r's path. Stripping a prefix that ends in a slash
// removes it.
func withLeadingSlash(r *http.Request) *http.Request {
	if strings.HasPrefix(r.URL.Path, "/") {
		return r
	}
	r = r.Clone(r.Context())
	r.URL.Path, r.URL.RawPath = "/"+r.URL.Path, "/"+r.URL.EscapedPath()
	return r
}

// localAddress returns next as an address relative to the mount prefix. If next could lead outside
// the prefix, it returns the prefix itself.
func localAddress(next string) string {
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

// isTooDeep reports whether r's path has more segments than any page's path. Such a request is
// answered in plain text, since a page's relative links would be wrong there.
func isTooDeep(r *http.Request) bool {
	return !isAPI(r) && strings.Count(r.URL.EscapedPath(), "/") > 1
}
