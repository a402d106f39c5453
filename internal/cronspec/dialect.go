package cronspec

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type field struct {
	name, takes string
	size        int
}

// fieldsOf describes the last n of the six fields.
func fieldsOf(n int) []field {
	return []field{
		{"second", "0 to 59", 60}, {"minute", "0 to 59", 60}, {"hour", "0 to 23", 24}, {"day", "1 to 31, or L for the last", 31},
		{"month", "1 to 12, or three letters such as jan", 12}, {"weekday", "0 to 7, three letters such as mon, mon#2 for the second or mon#L for the last", 7},
	}[6-n:]
}

// whyUnreadable finds the field that the library has refused.
func whyUnreadable(texts []string) error {
	if texts[0][0] == '@' {
		return errors.New("give @hourly, @daily, @weekly, @monthly, @yearly, or @every and a duration")
	}
	for i, f := range fieldsOf(len(texts)) {
		alone := slices.Repeat([]string{"*"}, len(texts))
		alone[i] = texts[i]
		if _, err := parser.Parse(strings.Join(alone, " ")); err != nil {
			return fmt.Errorf("its %s is %q: give %s; or *, a list, a range, or a step of 1 or more", f.name, texts[i], f.takes)
		}
	}
	return errNeverFires
}

// ParseNew is Parse for a spec that is being set. It also refuses a spec that means something else
// in another scheduler, or that is unlikely to mean what its writer intended.
func ParseNew(text, zone string) (*Spec, error) {
	if len(text) <= maxSpecBytes {
		if err := checkDialect(strings.Fields(text)); err != nil {
			return nil, fmt.Errorf("the cron spec %q: %w", text, err)
		}
	}
	// These are files beside the zones on some hosts, and mean something else or nothing on others.
	if zone == "localtime" || zone == "posixrules" || strings.HasPrefix(zone, "posix/") || strings.HasPrefix(zone, "right/") {
		return nil, fmt.Errorf("the time zone %q depends on the host: give an IANA name, such as Europe/Berlin", zone)
	}
	return Parse(text, zone)
}

var (
	wrapped = regexp.MustCompile(`^cron\((.*)\)$`)
	// weekdayNumber matches a numeric weekday, but not the interval after / or the count after #.
	weekdayNumber = regexp.MustCompile(`(^|[,-])([1-7])(L?)`)
	step          = regexp.MustCompile(`/(\d+)`)
	year          = regexp.MustCompile(`^\d{4}`)
)

func checkDialect(texts []string) error {
	inner := wrapped.FindStringSubmatch(strings.Join(texts, " "))
	if inner != nil {
		texts = strings.Fields(inner[1])
	}
	switch n := len(texts); {
	case n == 6 && (inner != nil || texts[2] == "?" || texts[4] == "?" || year.MatchString(texts[5])):
		return fmt.Errorf("it is in AWS's dialect, which ends with a year: give %q", translate(texts[:5]))
	case n == 7:
		return fmt.Errorf("it is in Quartz's dialect, which ends with a year: give %q", translate(texts[:6]))
	case n == 6 && texts[3] == "?" && weekdayNumber.MatchString(texts[5]):
		return fmt.Errorf("its weekday is a number, and Quartz counts Sunday as 1 where Spring counts Monday: give a name, as in %q for Quartz", translate(texts))
	case n != 5 && n != 6:
		return nil
	}
	for i, f := range fieldsOf(len(texts)) {
		for _, found := range step.FindAllStringSubmatch(texts[i], -1) {
			if n, _ := strconv.Atoi(found[1]); n > f.size {
				return fmt.Errorf("its %s has a step of %d, and starts anew after %d: for a longer interval give @every and a duration", f.name, n, f.size)
			}
		}
	}
	return nil
}

// translate returns our spec for fields of AWS or Quartz, in which Sunday is 1.
func translate(texts []string) string {
	texts = slices.Clone(texts)
	weekday := &texts[len(texts)-1]
	*weekday = weekdayNumber.ReplaceAllStringFunc(*weekday, func(text string) string {
		found := weekdayNumber.FindStringSubmatch(text)
		return found[1] + []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}[found[2][0]-'1'] + strings.Replace(found[3], "L", "#L", 1)
	})
	return strings.ReplaceAll(strings.Join(texts, " "), "?", "*")
}
