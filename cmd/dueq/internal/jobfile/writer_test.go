package jobfile

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/dueq-go/dueq/jobs"
)

func TestTextSurvivesBothFormatsAndIsNoFormula(t *testing.T) {
	t.Parallel()
	pieces := rapid.SampledFrom([]string{"=", "+", "-", "@", "\t", "\r", "\n", "'", `"`, ",", ";", " ", "\u00a0", byteOrderMark, "a", "é", "1.2E+11", "#N/A", "\x1b", "key"})
	text := rapid.Map(rapid.SliceOfN(pieces, 1, 4), func(p []string) string { return strings.Join(p, "") })
	rapid.Check(t, func(t *rapid.T) {
		job := jobs.Info{
			Ref:   jobs.Ref{Queue: text.Draw(t, "queue"), Kind: text.Draw(t, "kind"), Key: text.Draw(t, "key")},
			State: jobs.Dead, Due: time.UnixMilli(1811019300123), Error: text.Draw(t, "error"),
			Payload: append([]byte(text.Draw(t, "payload")), rapid.SliceOfN(rapid.Byte(), 0, 1).Draw(t, "byte")...),
		}
		table, lines := bytes.NewBufferString(CSVHeader()), &bytes.Buffer{}
		if err := cmp.Or(WriteCSV(table, &Row{Info: job}), WriteJSON(lines, &Row{Info: job})); err != nil {
			t.Fatal(err)
		}
		records, err := csv.NewReader(strings.NewReader(table.String())).ReadAll()
		if err != nil || slices.ContainsFunc(records[1], func(cell string) bool { return strings.IndexAny(cell, "=+-@\t\r") == 0 }) {
			t.Fatalf("another reader sees %q, %v", records, err)
		}
		for _, file := range []string{table.String(), lines.String()} {
			rows, faults := readAll(strings.NewReader(file), Options{})
			if len(rows) != 1 || rows[0].Ref != job.Ref || rows[0].Error != job.Error || !bytes.Equal(rows[0].Payload, job.Payload) || !rows[0].Due.Equal(job.Due) {
				t.Fatalf("%q was read as %+v %s", file, rows, faults)
			}
		}
	})
}

func TestSpoolKeepsNewJobsInOrderAndSortsRestoredOnes(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		spool, err := NewSpool()
		if err != nil {
			t.Fatal(err)
		}
		defer spool.Close()
		ranks := rapid.SliceOfN(rapid.IntRange(0, 5), 0, 40).Draw(t, "ranks") // 0 is a new job
		var want, got []int
		for i, rank := range ranks {
			row := Row{Line: i, Info: jobs.Info{Ref: jobs.Ref{Kind: strconv.Itoa(i)}, Due: time.Unix(2e9-int64(i), 0)}}
			if rank > 0 {
				row.State, row.Due = jobs.Ready, time.UnixMilli(1e12+int64(rank))
			}
			want = append(want, i)
			if spool.Add(&row) != nil {
				t.Fatal("a row was not added")
			}
		}
		slices.SortStableFunc(want, func(a, b int) int { return ranks[a] - ranks[b] })
		skip := rapid.IntRange(0, len(ranks)).Draw(t, "skip")
		for row, err := range spool.Rows(skip) {
			got = append(got, row.Line)
			if err != nil || row.Kind != strconv.Itoa(row.Line) {
				t.Fatalf("got %+v, %v", row, err)
			}
		}
		if !slices.Equal(got, want[skip:]) {
			t.Fatalf("got lines %v, want %v", got, want[skip:])
		}
	})
}
