package outbox

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/internal/testkit/testsql"
)

// On PostgreSQL the forwarders go through PgBouncer, where the second gets the connection of the first.
func TestTheManualsStatementsAreForwardedAndTheLagIsInTheMetrics(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/transactions.md")
	if err != nil {
		t.Fatal(err)
	}
	statements := regexp.MustCompile(`(?m)^INSERT INTO dueq_outbox .*`).FindAllString(string(page), -1)
	if len(statements) != 3 {
		t.Fatalf("the manual has %q, want a schedule, a reschedule and a cancel", statements)
	}
	testsql.Each(t, func(t *testing.T, server *testsql.Server) {
		s := newSite(t, server)
		dsn := s.URL
		if s.Postgres {
			dsn = s.Pooled()
		}
		for i, statement := range statements {
			addr := fmt.Sprint("127.0.0.1:", testredis.FreePort(t))
			forwarder := s.launcher.StartFor(t, "relay", "outbox", "--dsn", dsn, "--listen", addr)
			s.Exec(statement)
			s.awaitEmpty()
			if j, found, err := s.client.Get(t.Context(), closeOrder.Ref("1042")); err != nil || found != (i < 2) {
				t.Errorf("after %s the job is %+v, %v", statement, j, err)
			}
			testredis.Eventually(t, "the lag is in the metrics", func() bool {
				return strings.Contains(fetch("http://"+addr+"/metrics"), `dueq_relay_lag_seconds{source="outbox:`+s.Name+`.dueq_outbox"}`)
			})
			s.must(forwarder.Stop(t.Context()))
			if log := forwarder.Stderr.String(); strings.Contains(log, "level=warn") || strings.Contains(log, "level=error") {
				t.Errorf("the forwarder logged:\n%s", log)
			}
		}
	})
}

func fetch(url string) string {
	response, err := http.Get(url)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}
