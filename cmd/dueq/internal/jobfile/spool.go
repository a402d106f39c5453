package jobfile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"math"
	"os"
	"slices"
	"time"
)

// runLength is how many places are sorted in memory: 2 MiB of them.
const runLength = 1 << 16

// A Spool keeps checked rows in a temporary file, so that what is stored is what
// was checked, whatever the source and its size.
//
// It returns new jobs in the order added, then restored ones by due time: an
// export has no order, and jobs that are due become ready in the order stored.
// The file holds rows and, after every runLength of them, their places, sorted.
type Spool struct {
	file      *os.File
	out       *bufio.Writer
	size      int64
	rows      int
	sum       uint32
	runLength int
	places    []place // of the rows since the last run
	runs      []*io.SectionReader
	line      bytes.Buffer
}

// A place is where a row is, in the order and in the spool.
type place struct{ Due, Line, Offset, Size int64 }

func (p place) compare(q place) int {
	return cmp.Or(cmp.Compare(p.Due, q.Due), cmp.Compare(p.Offset, q.Offset))
}

// NewSpool returns an empty spool.
func NewSpool() (*Spool, error) {
	file, err := os.CreateTemp("", "dueq-import-")
	if err != nil {
		return nil, spoolError(err)
	}
	_ = os.Remove(file.Name()) // where the system allows this, not even a kill leaves it behind
	return &Spool{file: file, out: bufio.NewWriterSize(file, bufferSize), runLength: runLength}, nil
}

// Close removes the file.
func (s *Spool) Close() {
	_ = s.file.Close()
	_ = os.Remove(s.file.Name())
}

// Len returns the number of rows.
func (s *Spool) Len() int { return s.rows }

// Sum returns a checksum of the rows as they were read.
func (s *Spool) Sum() uint32 { return s.sum }

// Add adds a row.
func (s *Spool) Add(r *Row) error {
	s.line.Reset()
	if err := WriteJSON(&s.line, r); err != nil {
		return err
	}
	at := place{Due: math.MinInt64, Line: int64(r.Line), Offset: s.size, Size: int64(s.line.Len())}
	if r.State != "" {
		at.Due = r.Due.UnixMilli()
	}
	s.sum = crc32.Update(s.sum, crc32.IEEETable, s.line.Bytes())
	s.places, s.size, s.rows = append(s.places, at), s.size+at.Size, s.rows+1
	if _, err := s.line.WriteTo(s.out); err != nil || len(s.places) < s.runLength {
		return spoolError(err)
	}
	return spoolError(s.endRun())
}

func (s *Spool) endRun() error {
	slices.SortFunc(s.places, place.compare)
	size := int64(binary.Size(s.places))
	err := binary.Write(s.out, binary.LittleEndian, s.places)
	s.runs, s.size, s.places = append(s.runs, io.NewSectionReader(s.file, s.size, size)), s.size+size, s.places[:0]
	return cmp.Or(err, s.out.Flush())
}

// Rows yields the rows after the first skip. It can be called once. An error ends the sequence.
func (s *Spool) Rows(skip int) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		err := s.merge(func(at place) (bool, error) {
			skip--
			if skip >= 0 {
				return true, nil
			}
			row, err := s.read(at)
			return err == nil && yield(row, nil), err
		})
		if err != nil {
			yield(Row{}, spoolError(err))
		}
	}
}

// merge calls visit with every place in order, until it returns false.
func (s *Spool) merge(visit func(place) (bool, error)) error {
	type head struct {
		place
		rest *bufio.Reader
	}
	var heads []head // the first unvisited place of each run, in order
	advance := func(run *bufio.Reader) error {
		next := head{rest: run}
		if err := binary.Read(run, binary.LittleEndian, &next.place); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		at, _ := slices.BinarySearchFunc(heads, next.place, head.compare)
		heads = slices.Insert(heads, at, next)
		return nil
	}
	err := s.endRun()
	for _, run := range s.runs {
		err = cmp.Or(err, advance(bufio.NewReader(run)))
	}
	for err == nil && len(heads) > 0 {
		first := heads[0]
		if more, err := visit(first.place); !more {
			return err
		}
		heads = slices.Delete(heads, 0, 1)
		err = advance(first.rest)
	}
	return err
}

func (s *Spool) read(at place) (Row, error) {
	line := make([]byte, at.Size)
	if _, err := s.file.ReadAt(line, at.Offset); err != nil {
		return Row{}, err
	}
	cells, err := objectCells(string(line), nil)
	if err != nil {
		return Row{}, err
	}
	return (&Options{Zone: time.UTC}).row(int(at.Line), cells)
}

func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("keep the rows in a temporary file (TMPDIR says where): %w", err)
}
