package record

import (
	"cmp"
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The extension of a format 2 record follows its head. It has what scripts must find without a search.
//
//	offset  size
//	23      1     flags
//	24      6     when the job joined its group's line, Unix ms; 0 until a script has set it
//	30      2     microseconds past that
//	32      12    the job's first stamp
//	44      2     the size of the group's name
//	46            the name
//
// The 20 bytes from 24 are the job's place: a line is in the order of places. A
// debounced job has more after the name:
//
//	0       6     its quiet time, ms
//	6       6     the most that it is put off, ms
//	12      6     when its first call came, Unix ms, or 0
//	18      13    stamp and lane of the run that it follows, or zeros
const (
	FlagsAt     = HeadSize
	PlaceAt     = 24
	BirthAt     = 32
	GroupSizeAt = 44
	GroupAt     = 46

	DebounceMostAt  = 6
	DebounceSinceAt = 12
	DebounceAfterAt = 18
	DebounceSize    = DebounceAfterAt + TicketHeadSize

	FlagOrdered   = 1
	FlagDebounced = 2
	FlagSteps     = 4  // it has entries beside its record
	FlagTags      = 8  // it has the field TagTags
	FlagAfter     = 16 // it has the field TagAfter
)

// MaxSpan bounds the times of Debounce, UniqueFor, After and waits.
const MaxSpan = 10 * 366 * 24 * time.Hour

// An Extension is the settings that the first release does not know. A job with
// any of them is stored in format 2, which that release puts off.
type Extension struct {
	Group     string
	Ordered   bool
	Place     Place
	Debounce  *Debounce
	UniqueFor time.Duration // stored as a field, since no script reads it
	Tags      []string
	// After is the tag that the job waits for. Meanwhile its due time is AfterTimeout past its own.
	After        string
	AfterTimeout time.Duration
	// WaitsFor is the signal that it is parked for, or "".
	WaitsFor string
	HasSteps bool
	// OriginalApart is the size of an original that is stored apart.
	OriginalApart int

	debounceState [DebounceSize - DebounceSinceAt]byte // written by scripts
}

// A Debounce is the times of a debounced job. A Most of 0 is no bound.
type Debounce struct{ Quiet, Most time.Duration }

// A Place is a job's position in its group's line. The zero Place is none yet.
type Place struct {
	Joined int64  // Unix µs
	Birth  string // the job's first stamp, which no retry changes. A plain job has one too, once its stamp is another
}

// Format returns the format that the job is stored in.
func (e *Extension) Format() byte {
	if e.Group != "" || e.Debounce != nil || e.UniqueFor > 0 || len(e.Tags) > 0 || e.After != "" || e.HasSteps || e.OriginalApart > 0 {
		return ExtendedFormat
	}
	return PlainFormat
}

// Follows reports whether the job was left by a debounced call during a run.
func (e *Extension) Follows() bool { return e.debounceState[DebounceAfterAt-DebounceSinceAt] != 0 }

// WholeMillis returns d in milliseconds, rounded up.
func WholeMillis(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }

func (e *Extension) appendExtension(b []byte) []byte {
	flags := flagIf(e.Ordered, FlagOrdered) | flagIf(e.Debounce != nil, FlagDebounced) | flagIf(e.HasSteps, FlagSteps) |
		flagIf(len(e.Tags) > 0, FlagTags) | flagIf(e.After != "", FlagAfter)
	b = binary.BigEndian.AppendUint16(appendTime(append(b, flags), e.Place.Joined/1000), uint16(e.Place.Joined%1000))
	if e.Place.Birth == "" {
		b = append(b, NewStamp()...)
	} else {
		b = append(b, e.Place.Birth...)
	}
	b = append(binary.BigEndian.AppendUint16(b, uint16(len(e.Group))), e.Group...)
	if d := e.Debounce; d != nil {
		b = append(appendTime(appendTime(b, WholeMillis(d.Quiet)), WholeMillis(d.Most)), e.debounceState[:]...)
	}
	return b
}

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

// decodeExtension reads the extension at the start of b, and returns what follows it.
func (e *Extension) decodeExtension(b []byte) (rest []byte, ok bool) {
	if len(b) < GroupAt-HeadSize {
		return nil, false
	}
	flags, place := b[0], b[PlaceAt-HeadSize:GroupSizeAt-HeadSize]
	size, rest := int(binary.BigEndian.Uint16(b[GroupSizeAt-HeadSize:])), b[GroupAt-HeadSize:]
	if len(rest) < size || flags&FlagDebounced != 0 && len(rest) < size+DebounceSize {
		return nil, false
	}
	e.Ordered, e.Group, rest = flags&FlagOrdered != 0, string(rest[:size]), rest[size:]
	e.HasSteps = flags&FlagSteps != 0
	e.Place = Place{Joined: readTime(place)*1000 + int64(binary.BigEndian.Uint16(place[TimeSize:])), Birth: string(place[BirthAt-PlaceAt:])}
	if flags&FlagDebounced != 0 {
		e.Debounce = &Debounce{Quiet: time.Duration(readTime(rest)) * time.Millisecond, Most: time.Duration(readTime(rest[DebounceMostAt:])) * time.Millisecond}
		copy(e.debounceState[:], rest[DebounceSinceAt:])
		rest = rest[DebounceSize:]
	}
	return rest, true
}

// String returns the place as an exported job has it, or "" for none.
func (p Place) String() string {
	if p.Joined == 0 {
		return ""
	}
	return strconv.FormatInt(p.Joined, 10) + "/" + p.Birth
}

var placeText = regexp.MustCompile(`^\d{1,18}/[\w-]{12}$`)

// ParsePlace undoes [Place.String].
func ParsePlace(text string) (Place, error) {
	if text == "" {
		return Place{}, nil
	}
	number, birth, _ := strings.Cut(text, "/")
	joined, _ := strconv.ParseInt(number, 10, 64)
	if !placeText.MatchString(text) || joined > LastDue.UnixMicro() {
		return Place{}, Invalid("the place %.60q is not as dueq wrote it: take it from an export, or leave it out", text)
	}
	return Place{Joined: joined, Birth: birth}, nil
}

// checkExtension checks the settings of a job that has the given lane.
func (l Limits) checkExtension(e *Extension, urgent bool) error {
	switch d := e.Debounce; {
	case e.Ordered && e.Group == "":
		return Invalid("the job is ordered, but has no group to be ordered in: give one")
	case e.Ordered && urgent:
		return Invalid("the job is both urgent and ordered, so it would have to pass jobs and wait for them: choose one")
	case e.UniqueFor < 0 || e.UniqueFor > MaxSpan:
		return Invalid("the key is to stay taken for %s: give a positive time of up to ten years", e.UniqueFor)
	case d != nil && e.UniqueFor > 0:
		return Invalid("the job is both debounced and unique for a time, so a later call would have to run and be dropped: choose one")
	case d != nil && (min(d.Quiet, d.Most) < 0 || max(d.Quiet, d.Most) > MaxSpan):
		return Invalid("the debounce times are %s and %s: give 0 to ten years", d.Quiet, d.Most)
	case d != nil && cmp.Or(d.Most, d.Quiet) < d.Quiet:
		return Invalid("the job is debounced by %s, but by %s at most: give a bound that is not shorter, or 0 for none", d.Quiet, d.Most)
	case e.Group != "":
		return cmp.Or(l.CheckGroup(e.Group), l.checkTags(e))
	}
	return l.checkTags(e)
}
