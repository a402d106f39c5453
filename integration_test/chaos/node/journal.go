package main

import (
	"cmp"
	"fmt"
	"os"
	"sync"
	"time"
)

// A journal is an append-only file, in the format that check.Line describes.
// It has no buffer: a line that the kernel has taken survives SIGKILL.
type journal struct {
	file *os.File

	mu    sync.Mutex
	lines int
	text  []byte
}

type line struct {
	event  string
	job    int
	time   time.Time
	number int
	word   string
}

func openJournal(path string) (*journal, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	return &journal{file: file}, err
}

// write appends lines in one system call, and returns the number of the last.
func (j *journal) write(lines ...line) int {
	now := time.Now().UnixMicro()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.text = j.text[:0]
	for _, l := range lines {
		j.text = fmt.Appendf(j.text, "%s %d %d %d %d %s\n", l.event, now, l.job, max(l.time.UnixMicro(), 0), l.number, cmp.Or(l.word, "-"))
	}
	if _, err := j.file.Write(j.text); err != nil {
		// Not a panic, which a pool would take for a failed attempt.
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1) //nolint:gocritic // the lock ends with the process
	}
	j.lines += len(lines)
	return j.lines
}
