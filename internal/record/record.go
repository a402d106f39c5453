// Package record has the formats of what dueq stores for a job (its record, its
// ticket and its entries in the history) and their limits. It does not call Redis.
package record

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
)

// A record's first byte is its format. A job is stored in the lowest format that can hold it.
const (
	PlainFormat    = 1
	ExtendedFormat = 2 // see extension.go
	// Format is the highest format that this build writes and reads.
	Format = ExtendedFormat
)

// LastFormat is the highest first byte that counts as a format. A record with a higher first byte
// is assumed to be text, and so damaged.
const LastFormat = 8

// A record is a head, in format 2 an extension, then tagged fields, a zero byte and the payload.
//
//	offset  size
//	0       1     format version
//	1       12    stamp of the live ticket
//	13      1     lane of the live ticket
//	14      6     due time, Unix ms
//	20      1     status: cause * 8 + crashes
//	21      2     attempts used
//
// Numbers are big-endian. The head is the same in every version, so that any
// worker can put off a record it cannot read. A field is a tag, its length as a
// uvarint, and its bytes. A record with an unknown tag is treated as one of a newer
// format. The deadline and the first due time come first, in that order, so Lua
// finds them without reading the others.
//
// With no fields a record adds 24 bytes to its payload, which lets 100 bytes of
// payload fit Redis's allocation class of 128.
const (
	StampAt    = 1
	LaneAt     = 13
	DueAt      = 14
	StatusAt   = 20
	AttemptsAt = 21
	HeadSize   = 23
	TimeSize   = 6

	FieldDeadline         = 'D' // encoded like the due time
	fieldMaxAttempts      = 'm'
	fieldTimeout          = 'o' // ms, as a uvarint
	fieldHeader           = 'h' // a name's length as a uvarint, the name, the value
	FieldFirstDue         = 'f' // the due time of the first run, once the job has run; encoded like the due time
	FieldError            = 'e'
	fieldExternalSize     = 'p'  // the size of a payload stored externally
	fieldPutOff           = 'w'  // why the job was put off for another worker
	FieldUniqueFor        = 'u'  // ms, as a uvarint
	FieldTags             = 't'  // with a zero byte between them
	FieldAfter            = 'a'  // the timeout in ms, encoded like the due time; then the tag
	FieldWaitsFor         = 's'  // the names of signals, with a tab between them
	FieldGather           = 'g'  // it has no value
	FieldBirth            = 0x80 // the first stamp of a plain job: see Place
	fieldOriginal         = 0x81
	fieldExternalOriginal = 0x82 // the size of an original stored externally

	// A payload larger than MaxInlinePayload is stored externally, outside its record. It is read
	// with a plain command, which is several times cheaper than passing it through Lua.
	MaxInlinePayload = 2 << 10
	MaxErrorBytes    = 2 << 10
	// An original larger than maxInlineOriginal is stored externally too, after the payload. That
	// needs format 2.
	maxInlineOriginal = 8 << 10
)

// A Cause is why a job is dead, or that it has been put off.
type Cause byte

// Causes. Their numbers are stored.
const (
	NoCause Cause = iota
	Exhausted
	Permanent
	Crashed
	Unhandled
	Unreadable
	Expired
	Waiting // put off since its due time, because no worker could handle it
)

// IsDeath reports whether a job with this cause is dead.
func (c Cause) IsDeath() bool { return c > NoCause && c < Waiting }

// Why a record cannot be used.
var (
	ErrNewerFormat = errors.New("the record has a newer format than this version of dueq reads")
	ErrUnreadable  = errors.New("the record is unreadable")
)

// A Record is a stored job.
type Record struct {
	Settings
	Due      time.Time
	Cause    Cause
	Crashes  int
	Attempts int    // used so far
	Error    string // of the last failed attempt, or why the job is dead
	PutOff   string // why a worker could not handle the job; cleared once a handler has run
	// Payload is nil while an external payload is not loaded. ExternalPayloadSize is the number of
	// bytes stored externally, including any external original.
	Payload             []byte
	ExternalPayloadSize int
	// Original is the entry from which a relay made the payload, if the two differ.
	Original []byte
	// ExternalOriginalSize is the size of an original that is stored externally.
	ExternalOriginalSize int
	Place                Place
	// WaitsFor is the signals that the job is parked for, with SignalSeparator between them, or "".
	WaitsFor string
	HasSteps bool

	firstDue      time.Time                            // zero while the first due time is still Due
	debounceState [DebounceSize - DebounceSinceAt]byte // written by scripts
}

// FirstDue returns the due time that the job had when a worker first took it.
func (r *Record) FirstDue() time.Time {
	if r.firstDue.IsZero() {
		return r.Due
	}
	return r.firstDue
}

// SetFirstDue fixes the first due time, so that it no longer follows Due. A zero t changes nothing.
func (r *Record) SetFirstDue(t time.Time) {
	if !t.IsZero() {
		r.firstDue = time.UnixMilli(CeilMillis(t))
	}
}

// HasFailed reports whether the job's last attempt failed. While such a job is scheduled or ready,
// it is retrying. records.has_failed in Lua says the same.
func (r *Record) HasFailed() bool { return r.Attempts > 0 && r.Error != "" }

// CeilMillis returns t in Unix milliseconds, rounded up so that no job is early.
func CeilMillis(t time.Time) int64 { return max(t.Add(time.Millisecond-1).UnixMilli(), 0) }

// Encode returns the whole record, with a new stamp.
func (r *Record) Encode() []byte {
	return r.AppendBody(r.appendStart(r.Format(), len(r.Payload)-r.ExternalPayloadSize))
}

// ReplaceHead is Encode for a record of a newer format, of which only the head
// can be rewritten. The rest is copied from raw.
func (r *Record) ReplaceHead(raw []byte) []byte {
	return append(r.appendStatus(r.appendStart(raw[0], len(raw))), raw[HeadSize:]...)
}

// appendStart begins a record, up to its status, with room for about size bytes more.
func (r *Record) appendStart(format byte, size int) []byte {
	b := append(make([]byte, 0, HeadSize+max(size, 0)+len(r.Error)+32), format)
	b = append(append(b, NewStamp()...), r.Lane())
	return appendTime(b, r.Due.UnixMilli())
}

// Lane returns the lane of the record's tickets.
func (r *Record) Lane() byte {
	if r.Urgent {
		return UrgentLane
	}
	return PlainLane
}

// AppendBody appends the record from its status on.
func (r *Record) AppendBody(b []byte) []byte {
	b = r.appendStatus(b)
	if r.Format() == ExtendedFormat {
		b = r.appendExtension(b)
	}
	if !r.StartBy.IsZero() {
		b = appendField(b, FieldDeadline, appendTime(nil, r.StartBy.UnixMilli()))
	}
	if !r.firstDue.IsZero() {
		b = appendField(b, FieldFirstDue, appendTime(nil, r.firstDue.UnixMilli()))
	}
	if r.MaxAttempts > 0 {
		b = appendNumberField(b, fieldMaxAttempts, int64(r.MaxAttempts))
	}
	if r.Timeout > 0 {
		b = appendNumberField(b, fieldTimeout, WholeMillis(r.Timeout))
	}
	if r.Format() == ExtendedFormat {
		b = r.appendExtendedFields(b)
	} else if r.Place.Birth != "" {
		b = appendField(b, FieldBirth, []byte(r.Place.Birth))
	}
	if len(r.Headers) > 0 {
		for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
			b = appendField(b, fieldHeader, append(appendText(nil, name), r.Headers[name]...))
		}
	}
	if r.Error != "" {
		b = appendField(b, FieldError, []byte(shorten(r.Error, MaxErrorBytes)))
	}
	if r.PutOff != "" {
		b = appendField(b, fieldPutOff, []byte(shorten(r.PutOff, MaxErrorBytes)))
	}
	if r.ExternalOriginalSize > 0 {
		b = appendNumberField(b, fieldExternalOriginal, int64(r.ExternalOriginalSize))
	} else if r.Original != nil {
		b = appendField(b, fieldOriginal, r.Original)
	}
	if r.ExternalPayloadSize > 0 {
		return append(appendNumberField(b, fieldExternalSize, int64(r.ExternalPayloadSize)), 0)
	}
	return append(append(b, 0), r.Payload...)
}

func (r *Record) appendStatus(b []byte) []byte {
	b = append(b, byte(r.Cause)<<3|byte(min(r.Crashes, MaxCrashes)))
	return binary.BigEndian.AppendUint16(b, uint16(min(r.Attempts, MaxAttempts)))
}

// Decode reads a record. With ErrNewerFormat only the head is read; with
// ErrUnreadable the payload is the record's own bytes.
func (r *Record) Decode(b []byte) error {
	err := r.decode(b)
	if err == nil {
		return nil
	}
	if *r = (Record{}); errors.Is(err, ErrNewerFormat) {
		r.DecodeHead(b)
	} else {
		r.Cause, r.Payload = Unreadable, b
	}
	return err
}

func (r *Record) decode(b []byte) error {
	switch {
	case len(b) <= HeadSize || b[0] == 0 || b[0] > LastFormat:
		return ErrUnreadable
	case b[0] > Format:
		return ErrNewerFormat
	}
	r.DecodeHead(b)
	fields := b[HeadSize:]
	if b[0] == ExtendedFormat {
		fields = r.decodeExtension(fields) // nil is unreadable, since fields end with a zero byte
	}
	err := r.decodeFields(fields)
	if r.PutOff == "" && (r.Cause == Waiting || r.Cause == Unhandled) {
		r.PutOff, r.Error = r.Error, "" // older records have one field for both
	}
	return err
}

// DecodeHead reads the first HeadSize bytes of a record.
func (r *Record) DecodeHead(b []byte) {
	r.Due, r.Urgent = time.UnixMilli(readTime(b[DueAt:])), b[LaneAt] == UrgentLane
	r.Cause, r.Crashes = Cause(b[StatusAt]>>3), int(b[StatusAt]&MaxCrashes)
	r.Attempts = int(binary.BigEndian.Uint16(b[AttemptsAt:]))
}

func (r *Record) decodeFields(b []byte) (err error) {
	for len(b) > 0 && b[0] != 0 {
		value, rest, ok := cutText(b[1:])
		if !ok || !isRightSize(b[0], len(value)) {
			return ErrUnreadable
		}
		switch number, _ := binary.Uvarint(value); b[0] {
		case FieldDeadline:
			r.StartBy = time.UnixMilli(readTime(value))
		case fieldMaxAttempts:
			r.MaxAttempts = int(min(number, MaxAttempts))
		case fieldTimeout:
			r.Timeout = time.Duration(min(number, uint64(MaxSpan.Milliseconds()))) * time.Millisecond
		case FieldUniqueFor:
			r.UniqueFor = time.Duration(min(number, uint64(MaxSpan.Milliseconds()))) * time.Millisecond
		case FieldTags:
			r.Tags = strings.Split(string(value), "\x00")
			slices.Sort(r.Tags) // a script adds the tags of a duplicate at the end
		case FieldAfter:
			r.AfterTimeout, r.After = time.Duration(readTime(value))*time.Millisecond, string(value[TimeSize:])
		case FieldWaitsFor:
			r.WaitsFor = string(value)
		case FieldGather:
			r.Gather = true
		case FieldBirth:
			r.Place.Birth = string(value)
		case fieldOriginal:
			r.Original = value
		case fieldExternalOriginal:
			r.ExternalOriginalSize = int(min(number, 1<<30))
		case fieldExternalSize:
			r.ExternalPayloadSize = int(min(number, 1<<30))
		case FieldFirstDue:
			r.firstDue = time.UnixMilli(readTime(value))
		case FieldError:
			r.Error = string(value)
		case fieldPutOff:
			r.PutOff = string(value)
		case fieldHeader:
			name, text, ok := cutText(value)
			if !ok {
				return ErrUnreadable
			}
			if r.Headers == nil {
				r.Headers = map[string]string{}
			}
			r.Headers[string(name)] = string(text)
		default:
			err = ErrNewerFormat // unless the rest is damaged
		}
		b = rest
	}
	if len(b) == 0 {
		return ErrUnreadable
	}
	if r.ExternalPayloadSize == 0 {
		r.Payload = b[1:]
	}
	return err
}

// isRightSize reports whether the value of the field with a tag can have a size.
func isRightSize(tag byte, size int) bool {
	switch tag {
	case FieldDeadline, FieldFirstDue:
		return size == TimeSize
	case FieldAfter:
		return size > TimeSize
	case FieldBirth:
		return size == StampSize
	}
	return true
}

func appendField(b []byte, tag byte, value []byte) []byte {
	return append(binary.AppendUvarint(append(b, tag), uint64(len(value))), value...)
}

func appendNumberField(b []byte, tag byte, n int64) []byte {
	return appendField(b, tag, binary.AppendUvarint(nil, uint64(n)))
}

func appendText(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

func cutText(b []byte) (text, rest []byte, ok bool) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return nil, nil, false
	}
	return b[n : n+int(size)], b[n+int(size):], true
}

func appendTime(b []byte, ms int64) []byte {
	ms = max(ms, 0)
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(b, uint16(ms>>32)), uint32(ms))
}

func readTime(b []byte) int64 {
	return int64(binary.BigEndian.Uint16(b))<<32 | int64(binary.BigEndian.Uint32(b[2:]))
}

// shorten cuts the middle out of a long error: its start says what failed and its end why.
func shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	const gap = " … "
	head := limit / 4
	return strings.ToValidUTF8(s[:head]+gap+s[len(s)-(limit-head-len(gap)):], "")
}
