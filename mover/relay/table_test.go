package relay

import (
	"database/sql"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/dueq-go/dueq/internal/testkit/testsql"
)

// aroundClockChanges calls check with instants on both sides of two changes in each zone.
func aroundClockChanges(t *testing.T, every time.Duration, zones []string, check func(zone *time.Location, now time.Time)) {
	for _, name := range zones {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		first, second := time.Date(2025, 7, 1, 0, 0, 0, 0, zone).ZoneBounds()
		for _, change := range []time.Time{first, second} {
			for d := -150 * time.Minute; d <= 150*time.Minute; d += every {
				check(zone, change.Add(d))
			}
		}
	}
}

func TestNoWallTimeIsReadEarly(t *testing.T) {
	t.Parallel()
	zones := []string{"Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "Europe/Dublin"}
	aroundClockChanges(t, 5*time.Minute, zones, func(zone *time.Location, now time.Time) {
		wall := wallTime(now, zone)
		if got := laterInstant(wall, zone); got.Before(now) || !wallTime(got, zone).Equal(wall) {
			t.Errorf("%v in %v is read as %v", now, zone, got)
		}
	})
	berlin, _ := time.LoadLocation("Europe/Berlin")
	skipped := time.Date(2025, 3, 30, 2, 30, 0, 0, time.UTC)
	if got := laterInstant(skipped, berlin).In(berlin).Format(time.TimeOnly); got != "03:30:00" {
		t.Errorf("the skipped 02:30 is read as %s", got)
	}
}

func TestTableStatements(t *testing.T) {
	t.Parallel()
	testsql.Each(t, func(t *testing.T, s *testsql.Server) {
		t.Run("use the index", func(t *testing.T) { testIndex(t, s.NewDatabase(t)) })
		t.Run("lock only their rows", func(t *testing.T) { testLocks(t, s.NewDatabase(t)) })
		t.Run("across clock changes", func(t *testing.T) { testClockChanges(t, s.NewDatabase(t)) })
		t.Run("lose their locks when silent", func(t *testing.T) { testSilence(t, s.NewDatabase(t)) })
	})
}

// inTable calls do in one of the relay's transactions.
func inTable(t *testing.T, d *testsql.Database, zone *time.Location, do func(*table, *sql.Tx, time.Time) error) {
	t.Helper()
	conn := connect(t, d)
	defer conn.Close()
	tab, err := inspectTable(t.Context(), conn, SQLConfig{Table: "scheduled_tasks", Zone: zone})
	if err == nil {
		err = tab.transact(t.Context(), conn, time.Minute, func(tx *sql.Tx, now time.Time) error { return do(tab, tx, now) })
	}
	if err != nil {
		t.Fatal(err)
	}
}

func testIndex(t *testing.T, d *testsql.Database) {
	d.Exec("CREATE INDEX the_old_one ON scheduled_tasks (run_at, executed)",
		"INSERT INTO scheduled_tasks (task_name, payload, run_at, executed) SELECT 'k', '{}', now() - INTERVAL '1' DAY, seq > 20 FROM "+d.Series(20_000),
		d.Pick("ANALYZE TABLE scheduled_tasks", "ANALYZE"))
	inTable(t, d, nil, func(tab *table, tx *sql.Tx, now time.Time) error {
		query, args := tab.dueQuery(now)
		var plan string
		err := tx.QueryRow(d.Pick("EXPLAIN FORMAT=JSON ", "EXPLAIN (FORMAT JSON) ")+query, args...).Scan(&plan)
		if !strings.Contains(plan, d.Pick(`"key"`, `"Index Name"`)+`: "scheduled_tasks_due"`) || strings.Contains(plan, "filesort") {
			t.Errorf("the plan is %s", plan)
		}
		return err
	})
}

// Were either side to wait for the other, it would wait until the database gives up.
func testLocks(t *testing.T, d *testsql.Database) {
	const insert = "INSERT INTO scheduled_tasks (task_name, payload, run_at) "
	d.Exec(insert + "SELECT 'k', '{}', now() - INTERVAL '1' HOUR FROM " + d.Series(20))
	d.Exec(insert + "VALUES ('later', '{}', now() + INTERVAL '1' HOUR)")
	d.Begin("DELETE FROM scheduled_tasks WHERE id = 3", insert+"VALUES ('open', '{}', now() - INTERVAL '1' HOUR)")
	inTable(t, d, nil, func(tab *table, tx *sql.Tx, now time.Time) error {
		query, args := tab.dueQuery(now)
		rows, _, err := tab.read(t.Context(), tx, 100, query, args...)
		if err != nil || len(rows) != 19 {
			t.Fatalf("took %d rows: %v", len(rows), err)
		}
		err = tab.setExecuted(t.Context(), tx, rows, now)
		d.Exec(insert+"VALUES ('k', '{}', now() - INTERVAL '2' HOUR), ('k', '{}', now() - INTERVAL '1' HOUR), ('k', '{}', now())",
			"DELETE FROM scheduled_tasks WHERE id = 21")
		return err
	})
}

func testClockChanges(t *testing.T, d *testsql.Database) {
	d.Exec("ALTER TABLE scheduled_tasks " + d.Pick("MODIFY run_at DATETIME", "ALTER run_at TYPE timestamp"))
	var walls []time.Time
	var values []string
	zones := []string{"Europe/Berlin"}
	aroundClockChanges(t, 10*time.Minute, zones, func(_ *time.Location, now time.Time) {
		wall := now.UTC().Add(90 * time.Minute)
		walls, values = append(walls, wall), append(values, "('k', '"+sqlTime(wall)+"')")
	})
	d.Exec("INSERT INTO scheduled_tasks (task_name, run_at) VALUES " + strings.Join(values, ", "))
	aroundClockChanges(t, 15*time.Minute, zones, func(zone *time.Location, now time.Time) {
		want := 0
		for _, wall := range walls {
			if !laterInstant(wall, zone).After(now) {
				want++
			}
		}
		inTable(t, d, zone, func(tab *table, tx *sql.Tx, _ time.Time) error {
			_, due, err := tab.count(t.Context(), tx, now)
			if due != want {
				t.Errorf("at %v, %d rows are due, want %d", now, due, want)
			}
			return err
		})
	})
}

func testSilence(t *testing.T, d *testsql.Database) {
	d.Exec("INSERT INTO scheduled_tasks (task_name) VALUES ('k')")
	conn := connect(t, d)
	defer conn.Close()
	tab, err := inspectTable(t.Context(), conn, SQLConfig{Table: "scheduled_tasks"})
	if err != nil {
		t.Fatal(err)
	}
	err = tab.transact(t.Context(), conn, time.Second, func(tx *sql.Tx, now time.Time) error {
		if err := tab.setExecuted(t.Context(), tx, []row{{id: "1"}}, now); err != nil {
			t.Fatal(err)
		}
		d.Exec("DELETE FROM scheduled_tasks WHERE id = 1 AND NOT executed")
		return nil
	})
	if err == nil || d.Count("true") != 0 {
		t.Errorf("the silent transaction kept its row: %v", err)
	}
}

func connect(t *testing.T, d *testsql.Database) *sql.Conn {
	t.Helper()
	conn, err := d.DB.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return conn
}
