package jobfile

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"iter"
	"math"
	"os"
	"slices"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

// A Spool keeps checked rows in a temporary file, so that what is stored is what was checked,
// whatever the source and its size.
//
// It returns new jobs first, in the order added. Restored jobs follow, sorted by their place in
// their group's line or else by their due time: an export has no order, and a job can start as soon
// as it is stored. Restored jobs that wait for a tag come last, or they would not wait for the jobs
// that have the tag.
type Spool struct {
	file  *os.File
	out   *bufio.Writer
	size  int64
	sum   uint32 // a checksum of the rows as they were read
	index []indexEntry
	after map[int64]string // by offset, the tag that a restored job waits for
	tags  record.TagOrder
	line  bytes.Buffer
}

// An indexEntry is a row's sort key and its location in the spool.
type indexEntry struct {
	due, offset int64 // due is in µs
	line, size  uint32
}

// NewSpool returns an empty spool.
func NewSpool() (*Spool, error) {
	file, err := os.CreateTemp("", "dueq-import-")
	if err != nil {
		return nil, spoolError(err)
	}
	_ = os.Remove(file.Name()) // where the system allows this, not even a kill leaves it behind
	return &Spool{file: file, out: bufio.NewWriterSize(file, bufferSize), after: map[int64]string{}}, nil
}

// Close removes the file.
func (s *Spool) Close() {
	_ = s.file.Close()
	_ = os.Remove(s.file.Name())
}

// Len returns the number of rows.
func (s *Spool) Len() int { return len(s.index) }

// Add adds a row.
func (s *Spool) Add(r *Row) error {
	s.line.Reset()
	if err := WriteJSON(&s.line, r); err != nil {
		return err
	}
	at := indexEntry{due: math.MinInt64, line: uint32(r.Line), offset: s.size, size: uint32(s.line.Len())}
	if !r.isNew() {
		inLine, _ := record.ParsePlace(r.Place) // the row has been checked
		at.due = cmp.Or(inLine.Joined, r.Due.UnixMicro())
	}
	if !r.isNew() && r.After != "" {
		s.after[at.offset] = r.After
		s.tags.Add(r.After, r.Tags)
	}
	s.sum = crc32.Update(s.sum, crc32.IEEETable, s.line.Bytes())
	s.index, s.size = append(s.index, at), s.size+int64(at.size)
	_, err := s.line.WriteTo(s.out)
	return spoolError(err)
}

// Rows yields the rows after the first skip. An error ends the sequence.
func (s *Spool) Rows(skip int) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		if err := s.out.Flush(); err != nil {
			yield(Row{}, spoolError(err))
			return
		}
		depth := func(p indexEntry) int { return s.tags.Depth(s.after[p.offset]) }
		slices.SortFunc(s.index, func(p, q indexEntry) int {
			return cmp.Or(depth(p)-depth(q), cmp.Compare(p.due, q.due), cmp.Compare(p.offset, q.offset))
		})
		for _, at := range s.index[skip:] {
			if row, err := s.read(at); !yield(row, spoolError(err)) || err != nil {
				return
			}
		}
	}
}

func (s *Spool) read(at indexEntry) (Row, error) {
	line := make([]byte, at.size)
	if _, err := s.file.ReadAt(line, at.offset); err != nil {
		return Row{}, err
	}
	cells, err := objectCells(string(line), nil)
	if err != nil {
		return Row{}, err
	}
	return (&Options{Zone: time.UTC}).row(int(at.line), cells)
}

func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("keep the rows in a temporary file (TMPDIR says where): %w", err)
}
