package main

import (
	"time"

	"github.com/schollz/progressbar/v3"
)

// A progress is a bar on stderr. It is nil, and does nothing, unless stderr is a terminal.
type progress struct{ bar *progressbar.ProgressBar }

// newProgress starts a bar. A total of -1 is unknown.
func (a *app) newProgress(doing string, total int64, inBytes bool) *progress {
	if total == 0 || !isTerminal(a.stderr) {
		return nil
	}
	return &progress{progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(a.stderr), progressbar.OptionSetDescription(doing),
		progressbar.OptionShowBytes(inBytes), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish())}
}

// add advances the bar. It ignores errors: a bar that cannot be drawn, or whose total is exceeded
// by newer jobs, must not stop the command.
func (p *progress) add(n int) {
	if p != nil {
		_ = p.bar.Add(n)
	}
}

// clear makes room for a line of text.
func (p *progress) clear() {
	if p != nil {
		_ = p.bar.Clear()
	}
}

func (p *progress) end() {
	if p != nil {
		_ = p.bar.Finish()
	}
}

// Write counts bytes.
func (p *progress) Write(b []byte) (int, error) {
	p.add(len(b))
	return len(b), nil
}
