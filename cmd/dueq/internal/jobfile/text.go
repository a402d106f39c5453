package jobfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	byteOrderMark = "\ufeff"
	bufferSize    = 64 << 10
)

// CheckEncoding checks the name of an encoding, which may be "".
func CheckEncoding(name string) error {
	if _, err := htmlindex.Get(name); err != nil && name != "" {
		return fmt.Errorf("there is no encoding %.60q: give one such as windows-1252, windows-1251, macintosh, shift_jis or gbk", name)
	}
	return nil
}

// peek returns the start of what is still to read.
func peek(r *bufio.Reader) ([]byte, error) {
	head, err := r.Peek(bufferSize)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return head, err
}

// decode returns a file's text as UTF-8. name is the encoding of a file without a byte order mark.
func decode(file io.Reader, name string) (*bufio.Reader, error) {
	raw := bufio.NewReaderSize(file, bufferSize)
	head, err := peek(raw)
	if err != nil {
		return nil, err
	}
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case starts("PK\x03\x04"), starts("\xd0\xcf\x11\xe0"):
		return nil, errors.New(`this is a workbook (.xlsx, .xls, .ods) or a ZIP archive, not text: save the sheet as "CSV UTF-8", and import that`)
	case starts("\x1f\x8b"):
		return nil, errors.New("this file is compressed: run gunzip -c FILE | dueq import -")
	}
	var withoutBOM transform.Transformer = transform.Nop // the decoder of UTF-8 would silently replace bad bytes
	if from, err := htmlindex.Get(name); err == nil && from != unicode.UTF8 {
		withoutBOM = from.NewDecoder()
	}
	return bufio.NewReaderSize(transform.NewReader(raw, unicode.BOMOverride(withoutBOM)), bufferSize), nil
}

// lines reads lines that end in LF, CRLF or CR, and limits the size of each row.
type lines struct {
	text   *bufio.Reader
	limit  int
	number int // of the last line read
	start  int // the line on which the row began
	size   int // of the row so far
	buffer []byte
}

// first returns the first line of the next row. Blank lines are passed over.
func (l *lines) first() (string, error) {
	for {
		l.start, l.size = l.number+1, 0
		line, err := l.next()
		// Files that were joined have a byte order mark each, and DOS ends a file with Ctrl-Z.
		line = strings.TrimPrefix(line, byteOrderMark)
		if err != nil || strings.TrimSpace(line) != "" && line != "\x1a" {
			return line, err
		}
	}
}

// next returns a further line of the row, with its end.
func (l *lines) next() (string, error) {
	l.number++
	l.buffer = l.buffer[:0]
	for {
		if _, err := l.text.Peek(1); errors.Is(err, io.EOF) && len(l.buffer) > 0 {
			break
		} else if err != nil {
			return "", err
		}
		chunk, _ := l.text.Peek(l.text.Buffered())
		if bytes.HasSuffix(l.buffer, []byte("\r")) && chunk[0] != '\n' {
			break
		}
		if end := bytes.IndexAny(chunk, "\r\n"); end >= 0 {
			chunk = chunk[:end+1]
		}
		l.size += len(chunk)
		if l.size > l.limit {
			return "", fmt.Errorf("line %d: the row is longer than %d bytes: look for a quote that is not closed, or raise --max-payload", l.start, l.limit)
		}
		l.buffer = append(l.buffer, chunk...)
		_, _ = l.text.Discard(len(chunk)) // they are buffered
		if l.buffer[len(l.buffer)-1] == '\n' {
			break
		}
	}
	if !utf8.Valid(l.buffer) {
		return "", fmt.Errorf("line %d is not UTF-8: name the file's encoding, such as --encoding windows-1252 for Excel's CSV in Western Europe and America", l.number)
	}
	return string(l.buffer), nil
}

// fault returns an error about the current row.
func (l *lines) fault(format string, args ...any) error {
	return &RowError{l.start, fmt.Errorf(format, args...)}
}
