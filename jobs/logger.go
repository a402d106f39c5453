package jobs

import (
	"io"
	"log/slog"

	"github.com/sirupsen/logrus"
	logrusslog "github.com/sirupsen/logrus/hooks/slog"

	"github.com/dueq-go/dueq/internal/record"
)

// logger returns the logger for a client with these settings.
func (cfg *Config) logger() (logrus.FieldLogger, error) {
	switch {
	case cfg.Logger != nil && cfg.Slog != nil:
		return nil, record.Invalid("both Logger and Slog are set: give one")
	case cfg.Logger != nil:
		return cfg.Logger, nil
	case cfg.Slog != nil:
		return forwardTo(cfg.Slog), nil
	default:
		return logrus.StandardLogger(), nil
	}
}

// forwardTo returns a logger that passes every entry to target, which decides what levels to log.
func forwardTo(target *slog.Logger) *logrus.Logger {
	log := logrus.New()
	log.SetOutput(io.Discard)
	log.SetLevel(logrus.TraceLevel)
	log.AddHook(logrusslog.NewHook(target, nil))
	return log
}
