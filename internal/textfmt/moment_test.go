package textfmt

import (
	"testing"
	"time"
)

func TestParseMoment(t *testing.T) {
	t.Parallel()
	shanghai, err := time.LoadLocation("Asia/Shanghai")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2026, 12, 25, 1, 30, 0, 0, shanghai) // still the 24th in UTC
	for text, want := range map[string]string{
		"2026-12-26 09:00":                    "2026-12-26 09:00:00 +08:00",
		" 2026-12-26\u00a009:00 ":             "2026-12-26 09:00:00 +08:00",
		"2026-12-26 09:00 +08:00":             "2026-12-26 09:00:00 +08:00",
		"2026-12-26 09:00:00 UTC":             "2026-12-26 17:00:00 +08:00",
		"2026-12-26T09:00:00.25Z":             "2026-12-26 17:00:00.25 +08:00",
		"Sat 2026-12-26 09:00:00 -06:00":      "2026-12-26 23:00:00 +08:00",
		"in 1d5h\n2026-12-26 06:30:01 +08:00": "2026-12-26 06:30:01 +08:00",
		"Tomorrow 9:00":                       "2026-12-26 09:00:00 +08:00",
		"yesterday":                           "2026-12-24 00:00:00 +08:00",
		"now":                                 "2026-12-25 01:30:00 +08:00",
		"7d":                                  "2026-12-18 01:30:00 +08:00",
		"7 days ago":                          "2026-12-18 01:30:00 +08:00",
		"+7d":                                 "2027-01-01 01:30:00 +08:00",
		"-2h":                                 "2026-12-24 23:30:00 +08:00",
		"in 1 hour 5 minutes":                 "2026-12-25 02:35:00 +08:00",
		"in 250ms":                            "2026-12-25 01:30:00.25 +08:00",
	} {
		if got, err := ParseMoment(text, now, Back); err != nil || FormatInstant(got.In(shanghai)) != want {
			t.Errorf("%q: got %v, %v, want %s", text, got, err, want)
		}
	}
	if got, err := ParseMoment("7d", now, Ahead); err != nil || got.Sub(now) != 7*day {
		t.Errorf("7d ahead: got %v, %v", got, err)
	}
	for _, text := range []string{
		"", "soonish", "in 2h ago", "-2h ago", "1 2h", "3 months ago", "tomorrow 25:00", "2026-12-26 09:00 CST", "2026-12-26 09:00 UTC+8",
		"2026-12-26 09:00 +08:00 to 2026-12-27 09:00 +08:00",
	} {
		if got, err := ParseMoment(text, now, Back); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}
