package pages

import (
	"context"
	"errors"
	"html"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web/internal/access"
	"github.com/dueq-go/dueq/pool"
)

func TestMain(m *testing.M) { testredis.Main(m) }

const prefix = "/ops/jobs"

// A visitor uses the pages as a browser without script does.
type visitor struct {
	t      *testing.T
	c      *jobs.Client
	site   *site
	server *httptest.Server
}

func visit(t *testing.T, cfg Config) *visitor {
	t.Helper()
	return visitAt(t, testredis.URL(t), cfg)
}

func visitAt(t *testing.T, redis string, cfg Config) *visitor {
	t.Helper()
	c := testkit.Open(t, redis, jobs.Config{})
	s := newSite(c, cfg)
	s.bulkTimeLimit = time.Minute
	server := httptest.NewUnstartedServer(http.StripPrefix(prefix, s.routes()))
	server.Config.BaseContext = func(net.Listener) context.Context {
		return access.With(context.Background(), access.Caller{Name: "token test", Roles: access.Operate})
	}
	server.Start()
	t.Cleanup(server.Close)
	return &visitor{t, c, s, server}
}

func (v *visitor) schedule(requests ...jobs.Request) {
	v.t.Helper()
	if _, err := v.c.Schedule(v.t.Context(), requests...); err != nil {
		v.t.Fatal(err)
	}
}

func ref(kind, key string) jobs.Ref { return jobs.Ref{Queue: "orders", Kind: kind, Key: key} }

func (v *visitor) orders() admin.Queue {
	v.t.Helper()
	q, err := admin.New(v.c).Queue(v.t.Context(), "orders")
	if err != nil {
		v.t.Fatal(err)
	}
	return q
}

func (v *visitor) must(err error) {
	v.t.Helper()
	testkit.Must(v.t, err)
}

// background runs a loop until the test ends.
func (v *visitor) background(loop func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() {
		if err := loop(v.t.Context()); err != nil {
			v.t.Error(err)
		}
	})
	v.t.Cleanup(running.Wait)
}

// claimAndDie is a pool that claims a job and is never heard of again.
func (v *visitor) claimAndDie() {
	v.t.Helper()
	member := hidden.Open(v.c).Store.Queue("orders").Join("silent", 200*time.Millisecond, store.Profile{Concurrency: 1})
	defer member.EndPop()
	_, err := member.Exchange(v.t.Context(), store.ExchangeRequest{Want: 1})
	v.must(err)
	testredis.Eventually(v.t, "the lease to end", func() bool { return v.orders().Workers == 0 })
}

// moveTo makes the visitor's browser one in a time zone.
func (v *visitor) moveTo(zone string) {
	jar, err := cookiejar.New(nil)
	v.must(err)
	address, err := url.Parse(v.server.URL)
	v.must(err)
	jar.SetCookies(address, []*http.Cookie{{Name: zoneCookie, Value: zone}})
	v.server.Client().Jar = jar
}

// work runs a pool for the queue orders until stop is called.
func (v *visitor) work(handle jobs.Handler) (stop func()) {
	var r jobs.Registry
	r.HandleMatch("*", handle, jobs.Queue("orders"))
	return testkit.Background(v.t, func(ctx context.Context) error {
		return pool.Run(ctx, v.c, &r, pool.Config{Concurrency: 100, DrainTimeout: time.Millisecond})
	})
}

// makeDead makes the jobs dead, each with its payload as the error.
func (v *visitor) makeDead(requests ...jobs.Request) {
	v.t.Helper()
	want := v.orders().Dead + len(requests)
	v.schedule(requests...)
	defer v.work(func(_ context.Context, j *jobs.Job[[]byte]) error { return jobs.Permanent(errors.New(string(j.Args))) })()
	testredis.Eventually(v.t, "the jobs to die", func() bool { return v.orders().Dead == want })
}

// A shown is a page that came back.
type shown struct {
	v          *visitor
	at         *url.URL
	status     int
	header     http.Header
	html, text string
}

var (
	tags      = regexp.MustCompile(`<[^>]*>`)
	addresses = regexp.MustCompile(`(?:href|action|src)="([^"]*)"`)
)

func (v *visitor) read(response *http.Response, err error) shown {
	v.t.Helper()
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		v.t.Fatal(err)
	}
	text := strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(string(body), ""))), " ")
	p := shown{v, response.Request.URL, response.StatusCode, response.Header, string(body), text}
	for _, address := range addresses.FindAllStringSubmatch(p.html, -1) {
		if to := p.resolve(address[1]); !strings.HasPrefix(to, v.server.URL+prefix+"/") || strings.Contains(to, "ZgotmplZ") {
			v.t.Errorf("%s leads to %s", p.at, to)
		}
	}
	return p
}

func (v *visitor) get(page string) shown {
	v.t.Helper()
	return v.read(v.server.Client().Get(v.server.URL + prefix + "/" + strings.TrimPrefix(page, "./")))
}

func (v *visitor) post(page string, form url.Values) shown {
	v.t.Helper()
	return v.read(v.server.Client().PostForm(v.server.URL+prefix+"/"+strings.TrimPrefix(page, "./"), form))
}

func (p shown) resolve(address string) string {
	to, err := p.at.Parse(html.UnescapeString(address))
	if err != nil {
		p.v.t.Fatal(err)
	}
	return to.String()
}

// find returns the first address in the page that matches the pattern.
func (p shown) find(pattern string) string {
	p.v.t.Helper()
	for _, address := range addresses.FindAllStringSubmatch(p.html, -1) {
		if regexp.MustCompile(pattern).MatchString(address[1]) {
			return html.UnescapeString(address[1])
		}
	}
	p.v.t.Fatalf("%s has no address like %s: %s", p.at, pattern, p.text)
	return ""
}

func (p shown) has(status int, texts ...string) shown {
	p.v.t.Helper()
	if p.status != status {
		p.v.t.Fatalf("%s: status %d, want %d: %s", p.at, p.status, status, p.text)
	}
	for _, text := range texts {
		if !strings.Contains(p.text, text) {
			p.v.t.Errorf("%s lacks %q: %.1500s", p.at, text, p.text)
		}
	}
	return p
}

func (p shown) lacks(texts ...string) shown {
	p.v.t.Helper()
	for _, text := range texts {
		if strings.Contains(p.html, text) {
			p.v.t.Errorf("%s has %q", p.at, text)
		}
	}
	return p
}
