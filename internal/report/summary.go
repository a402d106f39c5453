package report

import (
	"sync"
	"time"

	"github.com/sirupsen/logrus"
)

const (
	linesPerWindow = 10
	window         = 30 * time.Second
)

// A Summary keeps a message that can come by the thousand from flooding the log. It writes the
// first few lines of a message in each half minute, and then one line that counts the rest.
type Summary struct {
	log     logrus.FieldLogger
	level   logrus.Level
	message string

	mu      sync.Mutex
	timer   *time.Timer // ends the window; nil outside one
	lines   int
	omitted int
}

// NewSummary returns a Summary for one message.
func NewSummary(log logrus.FieldLogger, level logrus.Level, message string) *Summary {
	return &Summary{log: log, level: level, message: message}
}

// Add logs the message with fields. Once the window's lines are used up, it adds n to the count of
// omitted lines instead.
func (l *Summary) Add(n int, fields logrus.Fields) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer == nil {
		l.timer = time.AfterFunc(window, l.Flush)
	}
	if l.lines == linesPerWindow {
		l.omitted += n
		return
	}
	l.lines++
	l.log.WithFields(fields).Log(l.level, l.message)
}

// Flush ends the window, and logs the count if there is one.
func (l *Summary) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
	}
	if l.omitted > 0 {
		l.log.WithField("more", l.omitted).Log(l.level, l.message)
	}
	l.timer, l.lines, l.omitted = nil, 0, 0
}
