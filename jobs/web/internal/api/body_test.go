package api_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/web/internal/api"
)

func TestStalledUploadsShareOneBoundAndHoldUpNoSmallRequest(t *testing.T) {
	t.Parallel()
	c, err := jobs.Open(t.Context(), testredis.URL(t), jobs.Config{Namespace: testredis.Namespace(t)})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	handler := api.AsOperator(api.New(c))
	post := func(body io.Reader, size int64) int {
		r, w := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/v1/queues/q/jobs", body), httptest.NewRecorder()
		r.ContentLength = size
		handler.ServeHTTP(w, r)
		return w.Code
	}

	const uploads, size, piece = 20, 8 << 20, 64 << 10
	var (
		taken   atomic.Int64
		running sync.WaitGroup
		pipes   []*io.PipeWriter
	)
	for range uploads {
		body, pipe := io.Pipe()
		pipes = append(pipes, pipe)
		running.Go(func() { post(body, size) })
		running.Go(func() {
			for range size/piece - 1 {
				n, _ := pipe.Write(make([]byte, piece))
				taken.Add(int64(n))
			}
		})
	}
	const bound = 32<<20 + uploads*piece
	testredis.Eventually(t, "the first uploads stall", func() bool { return taken.Load() >= bound-8*piece })
	// PHP writes an empty object as [], and often has a number as text.
	const small = `{"kind":"k","in":"600","headers":[]}`
	if code := post(strings.NewReader(small), int64(len(small))); code != http.StatusCreated || taken.Load() > bound {
		t.Errorf("a small request got %d, beside %d bytes of uploads", code, taken.Load())
	}
	for _, pipe := range pipes {
		pipe.CloseWithError(io.ErrUnexpectedEOF)
	}
	running.Wait()
	large := `{"kind":"k","payload":"` + strings.Repeat("x", 1<<20) + `"}`
	if code := post(strings.NewReader(large), -1); code != http.StatusCreated {
		t.Errorf("afterwards a large request got %d", code)
	}
}
