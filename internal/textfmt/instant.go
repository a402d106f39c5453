package textfmt

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	instantLayout = "2006-01-02 15:04:05.999 -07:00"

	// Unix times from the years 2001 to 5138 are accepted, in seconds or milliseconds. The two ranges
	// do not meet, and a typo like 20270502 or 600 falls in neither.
	minUnixSeconds, maxUnixSeconds = 1_000_000_000, 100_000_000_000
)

var (
	zonedLayouts = []string{"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05 Z07:00", "2006-01-02 15:04Z07:00"}
	localLayouts = []string{time.DateTime, "2006-01-02 15:04", time.DateOnly}
	unixSyntax   = regexp.MustCompile(`^(\d+)(?:\.(\d{1,9}))?$`)
)

// ParseInstant reads RFC 3339, a time without an offset ("2027-05-02 20:55:20",
// seconds or the whole time of day optional) as a time in zone, and Unix seconds
// or milliseconds. A local time that a clock change skips or repeats is refused:
// guessing could run a job an hour early.
func ParseInstant(text string, zone *time.Location) (time.Time, error) {
	text = strings.TrimSpace(text)
	if number := unixSyntax.FindStringSubmatch(text); number != nil {
		return parseUnix(text, number[1], number[2])
	}
	plain := strings.Replace(strings.ToUpper(text), "T", " ", 1)
	for _, layout := range zonedLayouts {
		if t, err := time.Parse(layout, plain); err == nil {
			return t, nil
		}
	}
	for _, layout := range localLayouts {
		if wall, err := time.Parse(layout, plain); err == nil {
			return InZone(wall, zone)
		}
	}
	return time.Time{}, fmt.Errorf(`cannot read %.60q as a time: give a real date as RFC 3339 (2027-05-02T20:55:20Z), local time ("2027-05-02 20:55:20"), or Unix seconds or milliseconds`, text)
}

// FormatInstant writes t in its own zone, to the millisecond and with the
// offset. [ParseInstant] reads the result.
func FormatInstant(t time.Time) string { return t.Format(instantLayout) }

func parseUnix(text, whole, fraction string) (time.Time, error) {
	// Out of range, ParseInt gives the largest number, which is refused below.
	n, _ := strconv.ParseInt(whole, 10, 64)
	billionths, _ := strconv.ParseInt((fraction + "000000000")[:9], 10, 64)
	switch {
	case n >= minUnixSeconds && n < maxUnixSeconds:
		return time.Unix(n, billionths), nil
	case n >= minUnixSeconds*1000 && n < maxUnixSeconds*1000:
		return time.UnixMilli(n).Add(time.Duration(billionths / 1000)), nil
	}
	return time.Time{}, fmt.Errorf("cannot read %.60q as a time: Unix seconds have 10 digits and milliseconds 13, and a date is written 2027-05-02", text)
}

// InZone finds the instant at which zone's clocks show wall, which is given as UTC.
func InZone(wall time.Time, zone *time.Location) (time.Time, error) {
	// reading converts wall with the offset in force at a nearby instant, and reports whether that
	// offset also applies at the result.
	reading := func(near time.Time) (time.Time, bool) {
		_, assumed := near.In(zone).Zone()
		t := wall.Add(-time.Duration(assumed) * time.Second).In(zone)
		_, actual := t.Zone()
		return t, actual == assumed
	}
	before, beforeOK := reading(wall.Add(-day))
	after, afterOK := reading(wall.Add(day))
	switch {
	case !beforeOK && !afterOK:
		return time.Time{}, fmt.Errorf("%s does not exist in the local time zone, because the clocks skip it: give another time, such as %s",
			wall.Format(time.DateTime), before.Format(time.RFC3339Nano))
	case beforeOK && afterOK && !before.Equal(after):
		return time.Time{}, fmt.Errorf("%s happens twice in the local time zone, because the clocks go back: give %s for the first or %s for the second",
			wall.Format(time.DateTime), before.Format(time.RFC3339Nano), after.Format(time.RFC3339Nano))
	case beforeOK:
		return before, nil
	default:
		return after, nil
	}
}
