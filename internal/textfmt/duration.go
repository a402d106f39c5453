// Package textfmt reads the durations and times that people type, and writes
// text so that people, shells and databases read it as it is meant.
package textfmt

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var (
	durationSyntax = regexp.MustCompile(`^[+-]?((\d+\.?\d*|\.\d+)(d|h|m|s|ms|us|µs|μs|ns))+$`)
	bareNumber     = regexp.MustCompile(`^[+-]?\d+(\.\d+)?$`)
	durationTerm   = regexp.MustCompile(`([\d.]+)([^\d.]+)`)
)

// ParseDuration reads what [time.ParseDuration] does, and also days of 24
// hours: "2d", "1d12h", "1.5d".
func ParseDuration(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if text == "0" {
		return 0, nil
	}
	if !durationSyntax.MatchString(text) {
		return 0, fmt.Errorf("cannot read %.60q as a duration: give a number and a unit (ms, s, m, h, d), such as 90s, 10m or 1d12h", text)
	}
	var total time.Duration
	for _, term := range durationTerm.FindAllStringSubmatch(text, -1) {
		number, unit, scale := term[1], term[2], int64(1)
		if unit == "d" {
			unit, scale = "h", 24
		}
		d, err := time.ParseDuration(number + unit)
		if err != nil || int64(d) > int64(math.MaxInt64-total)/scale {
			return 0, fmt.Errorf("the duration %.60q is too long: stay under 292 years", text)
		}
		total += time.Duration(int64(d) * scale)
	}
	if text[0] == '-' {
		return -total, nil
	}
	return total, nil
}

// WithSeconds appends "s" to a bare number, which in JSON means seconds. A duration that a person
// types must name its unit.
func WithSeconds(text string) string {
	if bareNumber.MatchString(strings.TrimSpace(text)) {
		return strings.TrimSpace(text) + "s"
	}
	return text
}

// FormatDuration rounds d to what a person wants to know of it: "1d12h", "10m",
// "2.5s", "1.3ms". [ParseDuration] reads the result.
func FormatDuration(d time.Duration) string {
	switch {
	case d < 0:
		return "-" + FormatDuration(-max(d, -math.MaxInt64))
	case d < time.Millisecond:
		return d.Round(time.Microsecond).String()
	case d < 10*time.Millisecond:
		return d.Round(100 * time.Microsecond).String()
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d.Round(100*time.Millisecond) < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	case d < time.Hour:
		d = d.Round(time.Second)
	case d < day:
		d = d.Round(time.Minute)
	default:
		d = d.Round(time.Hour)
	}
	var text strings.Builder
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}} {
		if n := d / unit.size; n > 0 {
			text.WriteString(strconv.FormatInt(int64(n), 10) + unit.name)
		}
		d %= unit.size
	}
	return text.String()
}

// FormatRelative says how far t is from now: "in 10m", "2.5s ago" or "now".
func FormatRelative(t, now time.Time) string {
	switch d := t.Sub(now); {
	case d.Abs() < 50*time.Millisecond:
		return "now"
	case d.Abs() == math.MaxInt64: // over 292 years, which no Duration holds
		return "in the year " + strconv.Itoa(t.UTC().Year())
	case d > 0:
		return "in " + FormatDuration(d)
	default:
		return FormatDuration(d.Abs()) + " ago"
	}
}

// FormatRounded writes d as Go does, rounded to the second or, below one second, to the
// millisecond.
func FormatRounded(d time.Duration) string {
	if d < time.Second {
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
