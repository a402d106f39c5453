package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/timetext"
)

// A DateOrder is the order of the numbers in a date such as 01/02/2027.
type DateOrder string

// Orders. With none, only dates that have one reading are taken.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
	YearFirst  DateOrder = "ymd"
)

// errAmbiguous marks a date that a [DateOrder] would settle.
var errAmbiguous = errors.New("can be read in more than one way")

var (
	// A date, then perhaps: hour, minute, second, fraction, AM or PM, offset. A zone's
	// name, such as CST, means nothing certain, so it is taken only after an offset.
	spelling = regexp.MustCompile(`^(.+?)(?:(?:,? |T|,? AT )(\d{1,2})(?::(\d\d)(?::(\d\d)([.,]\d{1,9})?)?)? ?([AP]\.?M\.?)? ?` +
		`(?:(Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)(?: [A-Z]{3,5}| \(.+\))?)?)?$`)
	compact    = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)`)
	dateSyntax = regexp.MustCompile(`^(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*[.,]? )?` +
		`(\d{1,4}|[A-Z]{3,9})(?:ST|ND|RD|TH)?[-/., ]+(\d{1,2}|[A-Z]{3,9})(?:ST|ND|RD|TH)?[-/., ]+(\d{1,4})\.?$`)
	offsetSyntax = regexp.MustCompile(`([+-])(\d\d?):?(\d\d)?$`)
)

// parseDate reads what [timetext.ParseInstant] does, and dates as people and
// spreadsheets write them: "2027/5/2 8:55 PM", "2 May 2027", "31.05.2027 20:55 UTC".
// A year of two digits is in this century.
func parseDate(text string, zone *time.Location, order DateOrder) (time.Time, error) {
	t, unread := timetext.ParseInstant(text, zone)
	if unread == nil || len(text) > 100 {
		return t, unread
	}
	plain := compact.ReplaceAllString(strings.ToUpper(strings.Join(strings.Fields(text), " ")), "$1-$2-$3 $4:$5:$6")
	parts := spelling.FindStringSubmatch(plain)
	if parts == nil {
		return time.Time{}, unread
	}
	date := dateSyntax.FindStringSubmatch(parts[1])
	clock, ok := readClock(parts[2], parts[3], parts[4], parts[5], parts[6])
	if date == nil || !ok {
		return time.Time{}, unread
	}
	days := readings(date[1], date[2], date[3], order)
	switch {
	case len(days) == 0 && order != "":
		return time.Time{}, fmt.Errorf("%.60q is no date in the order %s: give a real one, best as 2027-05-02", text, order)
	case len(days) == 0:
		return time.Time{}, unread
	case len(days) > 1:
		const layout = "2 January 2006"
		return time.Time{}, fmt.Errorf("the date %.60q %w, such as %s and %s", text, errAmbiguous, days[0].Format(layout), days[1].Format(layout))
	case parts[7] == "":
		return timetext.InZone(days[0].Add(clock), zone)
	}
	if offset := offsetSyntax.FindStringSubmatch(parts[7]); offset != nil {
		hours, minutes := number(offset[2]), number(offset[3])
		if hours > 14 || minutes > 59 {
			return time.Time{}, unread
		}
		clock -= time.Duration(number(offset[1]+"1")*(hours*60+minutes)) * time.Minute
	}
	return days[0].Add(clock), nil
}

// readClock returns the time since midnight.
func readClock(hour, minute, second, fraction, half string) (time.Duration, bool) {
	h, m, s := number(hour), number(minute), number(second)
	if h > 23 || m > 59 || s > 59 || half != "" && (h < 1 || h > 12) || hour != "" && minute+half == "" {
		return 0, false
	}
	if half != "" {
		h %= 12
		if half[0] == 'P' {
			h += 12
		}
	}
	nanos := number((cmp.Or(fraction, ".") + "000000000")[1:10])
	return time.Duration((h*60+m)*60+s)*time.Second + time.Duration(nanos), true
}

// readings returns the different days that three parts can mean.
func readings(a, b, c string, order DateOrder) (days []time.Time) {
	switch {
	case len(a) == 4 && isDigit(a[0]):
		order = YearFirst
	case !isDigit(a[0]):
		order = MonthFirst
	case !isDigit(b[0]) && (len(c) == 4 || order != YearFirst):
		order = DayFirst
	}
	for _, r := range []struct {
		order            DateOrder
		year, month, day string
	}{{DayFirst, c, b, a}, {MonthFirst, c, a, b}, {YearFirst, a, b, c}} {
		year, month, dayOf := number(r.year), monthOf(r.month), number(r.day)
		if len(r.year) == 2 {
			year += 2000
		}
		t := time.Date(year, month, dayOf, 0, 0, 0, 0, time.UTC)
		exists := year >= 1970 && t.Month() == month && t.Day() == dayOf
		if exists && (order == "" || order == r.order) && (len(days) == 0 || !days[0].Equal(t)) {
			days = append(days, t)
		}
	}
	return days
}

// monthOf reads a number, or the start of an English name. It returns 0 for neither.
func monthOf(text string) time.Month {
	for m := time.January; m <= time.December; m++ {
		if strings.HasPrefix(strings.ToUpper(m.String()), text) {
			return m
		}
	}
	return time.Month(number(text))
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

// number returns 0 for what is none.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
