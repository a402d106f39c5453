package jobs_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/hidden"
	"github.com/dueq-go/dueq/internal/testkit/testredis"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/jobs/jobstest"
)

// A slogRecorder keeps the records of its level and above.
type slogRecorder struct {
	slog.Handler
	level   slog.Level
	records []map[string]any
}

func (r *slogRecorder) Enabled(_ context.Context, level slog.Level) bool { return level >= r.level }

func (r *slogRecorder) Handle(_ context.Context, record slog.Record) error {
	fields := map[string]any{"level": record.Level, "msg": record.Message}
	for a := range record.Attrs {
		fields[a.Key] = a.Value.Any()
	}
	r.records = append(r.records, fields)
	return nil
}

func TestSlogGetsLevelsFieldsAndErrors(t *testing.T) {
	t.Parallel()
	failure := errors.New("card declined")
	all := []map[string]any{
		{"level": slog.LevelDebug, "msg": "d"},
		{"level": slog.LevelInfo, "msg": "i", "queue": "mail", "attempt": int64(2)},
		{"level": slog.LevelWarn, "msg": "w"},
		{"level": slog.LevelError, "msg": "e", "error": failure},
	}
	for level, want := range map[slog.Level][]map[string]any{slog.LevelDebug: all, slog.LevelWarn: all[2:]} {
		recorder := &slogRecorder{level: level}
		c := must(jobs.Open(t.Context(), testredis.URL(t), jobs.Config{Slog: slog.New(recorder)}))
		log := hidden.Open(c).Store.Log
		log.Debug("d")
		log.WithFields(logrus.Fields{"queue": "mail", "attempt": 2}).Info("i")
		log.Warn("w")
		log.WithError(failure).Error("e")
		_ = c.Close()
		if diff := cmp.Diff(want, recorder.records, cmpopts.EquateErrors()); diff != "" {
			t.Errorf("from %s (-want +got):\n%s", level, diff)
		}
	}
}

func TestOneLoggerAtMost(t *testing.T) {
	t.Parallel()
	cfg := jobs.Config{Slog: slog.New(slog.DiscardHandler)}
	jobstest.New(t, &jobs.Registry{}, jobstest.Config{Client: cfg}) // which must not add its own
	cfg.Logger = logrus.New()
	if _, err := jobs.Open(t.Context(), testredis.URL(t), cfg); !errors.Is(err, jobs.ErrInvalid) {
		t.Errorf("got %v, want ErrInvalid", err)
	}
}
