package report

import (
	"testing"

	"github.com/sirupsen/logrus"
	logtest "github.com/sirupsen/logrus/hooks/test"
)

func TestAFloodIsCounted(t *testing.T) {
	t.Parallel()
	log, lines := logtest.NewNullLogger()
	l := NewSummary(log, logrus.WarnLevel, "trimmed")
	for range 2000 {
		l.Add(500, logrus.Fields{"jobs": 500})
	}
	l.Flush()
	if n, more := len(lines.AllEntries()), lines.LastEntry().Data["more"]; n != 11 || more != 1990*500 {
		t.Errorf("%d lines, the last counting %v; want 11 and %d", n, more, 1990*500)
	}
	l.Add(1, logrus.Fields{"jobs": 1})
	l.Flush()
	if got := lines.LastEntry().Data; got["jobs"] != 1 {
		t.Errorf("the next window begins with %v, want the line itself", got)
	}
}
