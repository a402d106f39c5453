// Package api is the JSON API under /v1. Package web authenticates its callers.
package api

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web/internal/access"
)

// New returns the API's handler.
func New(c *jobs.Client) http.Handler {
	maxPayload := hidden.Open(c).Store.Limits.Payload
	bodies := semaphore.NewWeighted(int64(max(maxBodiesBytes, input.MaxBytes(maxPayload))))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := &call{ctx: r.Context(), client: c, admin: admin.New(c), w: w, r: r, maxPayload: maxPayload, bodies: bodies}
		defer func() { bodies.Release(call.reserved) }()
		a, err := dispatch(call)
		if err != nil {
			problemOf(err).write(w)
			return
		}
		a(w)
	})
}

// A call is the state of one request.
type call struct {
	ctx    context.Context
	client *jobs.Client
	admin  admin.Admin
	w      http.ResponseWriter
	r      *http.Request
	params map[string]string // of the path and the query; none is empty
	// anyQueue says that the path has "-" for a queue that the query does not name.
	anyQueue bool
	body     []byte // once it has been read

	maxPayload int
	bodies     *semaphore.Weighted // counts the bytes of all calls' large bodies
	reserved   int64               // the bytes that this call has taken from bodies
}

// dispatch finds a call's route and runs it. It does not use http.ServeMux, which redirects a key
// that is "." or "..", and whose 404 and 405 are not JSON.
func dispatch(c *call) (answer, error) {
	method, segments := c.r.Method, segmentsOf(c.r.URL)
	if method == http.MethodHead {
		method = http.MethodGet
	}
	var allowed []string
	for _, route := range routes {
		params, ok := route.match(segments)
		if !ok {
			continue
		}
		if route.Method != method {
			allowed = append(allowed, route.Method)
			continue
		}
		if caller := access.From(c.ctx); !caller.May(route.Needs) {
			return nil, problemf(Forbidden, "%s", caller.Refusal(route.Needs))
		}
		c.params = params
		if err := c.readQuery(route.Query); err != nil {
			return nil, err
		}
		return route.serve(c)
	}
	if allowed == nil {
		return nil, problemf(noRoute, "there is no route %.200q: /v1/openapi.yaml lists them, and a slash in a name is written %%2F", c.r.URL.EscapedPath())
	}
	c.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return nil, problemf(wrongMethod, "this route does not take %.20s: use %s", c.r.Method, strings.Join(allowed, " or "))
}

// segmentsOf splits a path before it unescapes it, so that %2F stays in its segment.
func segmentsOf(u *url.URL) []string {
	// EscapedPath forgets which slashes were escaped if any other character, such as é, was not.
	path := u.RawPath
	if plain, err := url.PathUnescape(path); err != nil || plain != u.Path {
		path = u.EscapedPath()
	}
	segments := strings.Split(path, "/")
	for i := range segments {
		segments[i], _ = url.PathUnescape(segments[i]) // the whole path was well formed
	}
	return segments
}

func (route Route) match(segments []string) (params map[string]string, ok bool) {
	if strings.Count(route.Path, "/")+1 != len(segments) {
		return nil, false
	}
	params = map[string]string{}
	for i, want := range strings.Split(route.Path, "/") {
		if name := strings.Trim(want, "{}"); name != want && segments[i] != "" {
			params[name] = segments[i]
		} else if want != segments[i] || name != want {
			return nil, false
		}
	}
	return params, true
}

// inQuery is a path segment which says that the real value is in the query instead. Many clients
// and proxies rewrite ".", ".." and %2F in a path, but none does in a query.
const inQuery = "-"

// readQuery reads the query into c.params. It refuses parameters that it would otherwise ignore: a
// misspelt filter must not select every job.
func (c *call) readQuery(known []string) error {
	query, err := url.ParseQuery(c.r.URL.RawQuery)
	if err != nil {
		return problemf(invalid, "cannot read the query: %.200v; percent-encode its values", err)
	}
	c.anyQueue = c.params["queue"] == inQuery && !query.Has("queue")
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch values := query[name]; {
		case !slices.Contains(known, name) && c.params[name] != inQuery:
			return problemf(invalid, "unknown parameter %.60q: %s", name, input.OnlyThese(known))
		case len(values) > 1:
			return problemf(invalid, "the parameter %s is given twice: give it once", name)
		case values[0] == "" && name != "cursor":
			return problemf(invalid, "the parameter %s is empty: give it a value, or leave it out", name)
		default:
			c.params[name] = values[0]
		}
	}
	return nil
}

// An answer writes the response to a call that has succeeded.
type answer func(http.ResponseWriter)

func reply[T any](status int, body T) answer {
	return func(w http.ResponseWriter) { writeJSON(w, status, "application/json", body) }
}

func ok[T any](body T) answer { return reply(http.StatusOK, body) }

// okWith answers with an object that has one field.
func okWith[T any](field string, value T) answer { return ok(map[string]T{field: value}) }

func noContent(w http.ResponseWriter) { w.WriteHeader(http.StatusNoContent) }

func writeJSON[T any](w http.ResponseWriter, status int, contentType string, body T) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the caller has gone
}
