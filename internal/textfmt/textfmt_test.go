package textfmt

import (
	"math"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestParseDuration(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]time.Duration{
		"0": 0, "250ms": 250 * time.Millisecond, "2d": 2 * day, "1d12h": 36 * time.Hour,
		"1.5d": 36 * time.Hour, "-1d30m": -day - 30*time.Minute, "1m5ms": time.Minute + 5*time.Millisecond,
	} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "a unit", "10": "a unit", "d": "a unit", "1w": "a unit", "1d-1h": "a unit", "1..5d": "a unit",
		"200000d": "too long", "100000d100000d": "too long", "99999999999999999999s": "too long",
	} {
		if _, err := ParseDuration(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseDuration(%q): %v; want %q", text, err, want)
		}
	}
}

func TestFormatDuration(t *testing.T) {
	t.Parallel()
	for d, want := range map[time.Duration]string{
		0: "0s", 1260 * time.Microsecond: "1.3ms", 2540 * time.Millisecond: "2.5s", time.Minute - 1: "1m",
		10*time.Minute - time.Millisecond: "10m", 90 * time.Second: "1m30s", day - time.Second: "1d",
		36 * time.Hour: "1d12h", -90 * time.Minute: "-1h30m", math.MinInt64: "-106751d23h47m16s",
	} {
		if got := FormatDuration(d); got != want {
			t.Errorf("FormatDuration(%v) = %q, want %q", d, got, want)
		}
	}
}

func TestFormatRelative(t *testing.T) {
	t.Parallel()
	now := time.Now()
	for d, want := range map[time.Duration]string{time.Millisecond: "now", time.Hour: "in 1h", -2 * day: "2d ago"} {
		if got := FormatRelative(now.Add(d), now); got != want {
			t.Errorf("%v from now = %q, want %q", d, got, want)
		}
	}
}

func TestParseInstant(t *testing.T) {
	t.Parallel()
	zone, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"2027-05-02T20:55:20Z":         "2027-05-02T20:55:20Z",
		"2027-05-02t20:55:20.25+08:00": "2027-05-02T12:55:20.25Z",
		"2027-05-02 20:55:20":          "2027-05-03T00:55:20Z",
		"2027-01-02T20:55":             "2027-01-03T01:55:00Z",
		"2027-05-02":                   "2027-05-02T04:00:00Z",
		"2026-03-08 01:59:59":          "2026-03-08T06:59:59Z",
		"2026-03-08 03:00:00":          "2026-03-08T07:00:00Z",
		"2026-11-01 02:00:00":          "2026-11-01T07:00:00Z",
		"1767225600":                   "2026-01-01T00:00:00Z",
		"1767225600.5":                 "2026-01-01T00:00:00.5Z",
		"1767225600123":                "2026-01-01T00:00:00.123Z",
	} {
		got, err := ParseInstant(text, zone)
		if err != nil || got.UTC().Format(time.RFC3339Nano) != want {
			t.Errorf("ParseInstant(%q) = %v, %v; want %s", text, got.UTC(), err, want)
		}
		if again, err := ParseInstant(FormatInstant(got), zone); err != nil || !again.Equal(got) {
			t.Errorf("%q read back as %v, %v", FormatInstant(got), again, err)
		}
	}
	for text, want := range map[string]string{
		"":                    "RFC 3339",
		"tomorrow":            "RFC 3339",
		"2027-02-30 10:00:00": "real date",
		"20270502":            "10 digits",
		"1767225600123456":    "10 digits",
		"2026-03-08 02:30:00": "clocks skip it: give another time, such as 2026-03-08T03:30:00-04:00",
		"2026-11-01 01:30:00": "2026-11-01T01:30:00-04:00 for the first or 2026-11-01T01:30:00-05:00",
	} {
		if _, err := ParseInstant(text, zone); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseInstant(%q): %v; want %q", text, err, want)
		}
	}
}
