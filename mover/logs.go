package mover

import (
	"github.com/dueq-go/dueq/internal/report"
	"github.com/sirupsen/logrus"
)

// logs are the mover's log messages that can occur thousands of times, and so are summarized.
type logs struct {
	trimmed, recovered, missed, missedAndSkipped, skipped, rewound, mended, dead *report.Summary
}

func newLogs(log logrus.FieldLogger) logs {
	warning := func(message string) *report.Summary { return report.NewSummary(log, logrus.WarnLevel, message) }
	return logs{
		mended:           warning("mended a queue whose keys disagreed, as after a script that failed half way"),
		dead:             report.NewSummary(log, logrus.ErrorLevel, "the job is dead"),
		trimmed:          warning("deleted dead jobs that were past the limit of age or number"),
		recovered:        warning("recovered the jobs of a worker whose lease is over"),
		missed:           warning("fired one job for the ticks that passed while no mover ran"),
		missedAndSkipped: warning("skipped the ticks that passed while no mover ran"),
		skipped:          report.NewSummary(log, logrus.InfoLevel, "skipped a tick, because its last job is unfinished"),
		rewound:          warning("Redis's clock has gone back, and recurring jobs go on from the time it shows"),
	}
}

func (l logs) flush() {
	for _, log := range []*report.Summary{l.trimmed, l.recovered, l.missed, l.missedAndSkipped, l.skipped, l.rewound, l.mended, l.dead} {
		log.Flush()
	}
}
