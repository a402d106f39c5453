package record

import (
	"cmp"
	"encoding/binary"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The extension of a format 2 record follows its head. It has the values that scripts must find at
// fixed offsets.
//
//	offset  size
//	23      1     flags
//	24      6     when the job joined its group's line, Unix ms; 0 until a script has set it
//	30      2     microseconds past that
//	32      12    the job's first stamp
//	44      2     the size of the group's name
//	46            the name
//
// The 20 bytes from 24 are the job's place: a group's line is sorted by place. A debounced job has
// more after the name:
//
//	0       6     its quiet time, ms
//	6       6     the longest that it may be postponed, ms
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
	FlagSteps     = 4  // the job has saved steps, in a hash beside its record
	FlagTags      = 8  // it has the field FieldTags
	FlagAfter     = 16 // it has the field FieldAfter
	FlagSkipDead  = 32
)

// A Place is a job's position in its group's line. The zero Place means that the job has no
// position yet.
type Place struct {
	Joined int64 // Unix µs
	// Birth is the job's first stamp, which no retry changes. A plain job stores it too, once its
	// current stamp differs.
	Birth string
}

// Format returns the lowest format that can hold the job.
func (r *Record) Format() byte {
	if r.Group != "" || r.Debounce != nil || r.UniqueFor > 0 || len(r.Tags) > 0 || r.After != "" || r.HasSteps || r.ExternalOriginalSize > 0 {
		return ExtendedFormat
	}
	return PlainFormat
}

// Follows reports whether the job is a follow-up: it was made by a debounced call during a run.
func (r *Record) Follows() bool { return r.debounceState[DebounceAfterAt-DebounceSinceAt] != 0 }

// WholeMillis returns d in milliseconds, rounded up.
func WholeMillis(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }

func (r *Record) appendExtension(b []byte) []byte {
	flags := flagIf(r.Ordered, FlagOrdered) | flagIf(r.Debounce != nil, FlagDebounced) | flagIf(r.HasSteps, FlagSteps) |
		flagIf(len(r.Tags) > 0, FlagTags) | flagIf(r.After != "", FlagAfter) | flagIf(r.SkipDead, FlagSkipDead)
	b = binary.BigEndian.AppendUint16(appendTime(append(b, flags), r.Place.Joined/1000), uint16(r.Place.Joined%1000))
	if r.Place.Birth == "" {
		b = append(b, NewStamp()...)
	} else {
		b = append(b, r.Place.Birth...)
	}
	b = append(binary.BigEndian.AppendUint16(b, uint16(len(r.Group))), r.Group...)
	if d := r.Debounce; d != nil {
		b = append(appendTime(appendTime(b, WholeMillis(d.Quiet)), WholeMillis(d.Most)), r.debounceState[:]...)
	}
	return b
}

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

// decodeExtension reads the extension at the start of b, and returns what follows it. It returns
// nil if the extension is cut short.
func (r *Record) decodeExtension(b []byte) (rest []byte) {
	if len(b) < GroupAt-HeadSize {
		return nil
	}
	flags, place := b[0], b[PlaceAt-HeadSize:GroupSizeAt-HeadSize]
	size, rest := int(binary.BigEndian.Uint16(b[GroupSizeAt-HeadSize:])), b[GroupAt-HeadSize:]
	if len(rest) < size || flags&FlagDebounced != 0 && len(rest) < size+DebounceSize {
		return nil
	}
	r.Ordered, r.Group, rest = flags&FlagOrdered != 0, string(rest[:size]), rest[size:]
	r.HasSteps, r.SkipDead = flags&FlagSteps != 0, flags&FlagSkipDead != 0
	r.Place = Place{Joined: readTime(place)*1000 + int64(binary.BigEndian.Uint16(place[TimeSize:])), Birth: string(place[BirthAt-PlaceAt:])}
	if flags&FlagDebounced != 0 {
		r.Debounce = &Debounce{Quiet: time.Duration(readTime(rest)) * time.Millisecond, Most: time.Duration(readTime(rest[DebounceMostAt:])) * time.Millisecond}
		copy(r.debounceState[:], rest[DebounceSinceAt:])
		rest = rest[DebounceSize:]
	}
	return rest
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

// appendExtendedFields appends the fields that only format 2 has.
func (r *Record) appendExtendedFields(b []byte) []byte {
	if r.UniqueFor > 0 {
		b = appendNumberField(b, FieldUniqueFor, WholeMillis(r.UniqueFor))
	}
	if len(r.Tags) > 0 {
		b = appendField(b, FieldTags, []byte(strings.Join(slices.Compact(slices.Sorted(slices.Values(r.Tags))), "\x00")))
	}
	if r.After != "" {
		b = appendField(b, FieldAfter, append(appendTime(nil, WholeMillis(cmp.Or(r.AfterTimeout, DefaultAfterTimeout))), r.After...))
	}
	if r.Gather {
		b = appendField(b, FieldGather, nil)
	}
	if r.WaitsFor != "" {
		b = appendField(b, FieldWaitsFor, []byte(r.WaitsFor))
	}
	return b
}
