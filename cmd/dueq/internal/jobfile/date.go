package jobfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dueq-go/dueq/internal/textfmt"
)

// A DateOrder is the order of the numbers in a date such as 01/02/2027.
type DateOrder string

// Date orders. If no order is given, only unambiguous dates are accepted.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
	YearFirst  DateOrder = "ymd"
)

// errAmbiguous is the error for a date that a [DateOrder] would settle.
var errAmbiguous = errors.New("can be read in more than one way")

// dateLayouts are the accepted date layouts, with a space standing for any separator. A layout
// without an order is unambiguous.
var dateLayouts = []struct {
	layout string
	order  DateOrder
}{
	{"2006 1 2", ""}, {"2006 Jan 2", ""}, {"2 Jan 2006", ""}, {"Jan 2 2006", ""}, {"Jan 2 06", ""},
	{"2 1 2006", DayFirst}, {"2 1 06", DayFirst},
	{"1 2 2006", MonthFirst}, {"1 2 06", MonthFirst},
	{"06 1 2", YearFirst}, {"06 Jan 2", YearFirst}, {"2 Jan 06", DayFirst},
}

// A time of day is any of clockLayouts, then any of offsetLayouts. It has no spaces.
var (
	clockLayouts  = []string{"", "15:04:05", "15:04", "3:04:05PM", "3:04PM", "3PM"}
	offsetLayouts = []string{"", "Z07:00", "Z0700", "Z07"}
	plainClock    = strings.NewReplacer(" ", "", "A.M.", "AM", "P.M.", "PM", "UTC+", "+", "UTC-", "-", "GMT+", "+", "GMT-", "-", "UTC", "Z", "GMT", "Z")
)

const dateSeparators = " -/.,"

// parseDate reads what [textfmt.ParseInstant] does, and dates as people and
// spreadsheets write them: "2027/5/2 8:55 PM", "2 May 2027", "31.05.2027 20:55 UTC".
// A year of two digits is in this century.
func parseDate(text string, zone *time.Location, order DateOrder) (time.Time, error) {
	t, instantErr := textfmt.ParseInstant(text, zone)
	if instantErr == nil || len(text) > 100 {
		return t, instantErr
	}
	date, rest := cutDate(strings.ToUpper(strings.Join(strings.Fields(text), " ")))
	clock, hasOffset, ok := readClock(rest)
	days := possibleDays(date, order)
	switch {
	case !ok || date == "" || len(days) == 0 && order == "":
		return time.Time{}, instantErr
	case len(days) == 0:
		return time.Time{}, fmt.Errorf("%.60q is no date in the order %s: give a real one, best as 2027-05-02", text, order)
	case len(days) > 1:
		const layout = "2 January 2006"
		return time.Time{}, fmt.Errorf("the date %.60q %w, such as %s and %s", text, errAmbiguous, days[0].Format(layout), days[1].Format(layout))
	case hasOffset:
		return days[0].Add(clock), nil
	default:
		return textfmt.InZone(days[0].Add(clock), zone)
	}
}

// cutDate returns the three parts of the date that text begins with, as dateLayouts have them, and
// what follows.
func cutDate(text string) (date, rest string) {
	const compact = "20060102T150405"
	if t, err := time.Parse(compact, text[:min(len(text), len(compact))]); err == nil {
		text = t.Format(time.DateTime) + text[len(compact):]
	}
	var parts []string
	for rest = text; len(parts) < 3; {
		rest = strings.TrimLeft(rest, dateSeparators)
		if rest == "" {
			return "", ""
		}
		end := strings.IndexAny(rest+" ", dateSeparators)
		part := rest[:end]
		if digits := len(part) - len(strings.TrimLeft(part, "0123456789")); digits > 0 && strings.Contains(part, ":") {
			end, part = digits, part[:digits] // as in 22T20:55
		}
		rest = rest[end:]
		if part = plainPart(part); part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, " "), strings.TrimPrefix(strings.TrimLeft(rest, " .,T"), "AT ")
}

// plainPart normalizes one part of a date. It gives "22" for "22ND", "SEP" for "SEPT", and
// "" for a day of the week.
func plainPart(part string) string {
	for _, ending := range []string{"ST", "ND", "RD", "TH"} {
		if number, ok := strings.CutSuffix(part, ending); ok && len(number) <= 2 {
			return number
		}
	}
	if _, err := time.Parse("Mon", part[:min(len(part), 3)]); err == nil {
		return ""
	}
	if t, err := time.Parse("Jan", part[:min(len(part), 3)]); err == nil && strings.HasPrefix(strings.ToUpper(t.Month().String()), part) {
		return part[:3]
	}
	return part
}

// readClock parses a time of day, and returns the time since midnight. If the text has an offset,
// the result counts from midnight in UTC.
func readClock(text string) (sinceMidnight time.Duration, hasOffset, ok bool) {
	// A zone's name, such as CST, is ambiguous, so it is accepted, and ignored, only after an
	// offset.
	if sign := strings.IndexAny(text, "+-"); sign >= 0 {
		offset, _, _ := strings.Cut(text[sign+1:], " ")
		if len(offset) == 1 || strings.Index(offset, ":") == 1 {
			offset = "0" + offset
		}
		text = text[:sign+1] + offset
	}
	text = plainClock.Replace(text)
	for _, clock := range clockLayouts {
		for _, offset := range offsetLayouts {
			if t, err := time.Parse(clock+offset, text); err == nil && (clock != "" || offset == "") {
				return t.Sub(time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)), offset != "", true
			}
		}
	}
	return 0, false, false
}

// possibleDays returns the different days that a date can mean.
func possibleDays(date string, order DateOrder) (days []time.Time) {
	if strings.ContainsFunc(date, unicode.IsLetter) && order != YearFirst {
		order = DayFirst // as in 22-May-27
	}
	for _, l := range dateLayouts {
		day, err := time.Parse(l.layout, date)
		if day.Year() < 2000 && !strings.Contains(l.layout, "2006") {
			day = day.AddDate(100, 0, 0)
		}
		if err == nil && day.Year() >= 1970 && (order == "" || l.order == "" || l.order == order) && !slices.ContainsFunc(days, day.Equal) {
			days = append(days, day)
		}
	}
	return days
}
