package cronspec

import (
	"strings"
	"testing"
	"time"
)

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func mustParse(t *testing.T, text, zone string) *Spec {
	t.Helper()
	s, err := Parse(text, zone)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

const (
	newYork  = "America/New_York"    // 02:00 becomes 03:00 on 2026-03-08, and 01:00 on 2026-11-01
	santiago = "America/Santiago"    // 00:00 becomes 23:00 on 2026-04-05, and 01:00 on 2026-09-06
	lordHowe = "Australia/Lord_Howe" // 02:00 becomes 01:30 on 2026-04-05, and 02:30 on 2026-10-04
)

func TestTicks(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ spec, zone, from, want string }{
		{"30 3 * * *", "", "2026-01-01T03:30:00Z", "2026-01-02T03:30:00Z 2026-01-03T03:30:00Z"},
		{"*/20 * * * * *", "", "2026-01-01T00:00:19.9Z", "2026-01-01T00:00:20Z 2026-01-01T00:00:40Z"},
		{"@daily", "Asia/Kolkata", "2026-01-01T00:00:00Z", "2026-01-02T00:00:00+05:30"},
		{"@every 90s", "", "2026-01-01T00:00:07.5Z", "2026-01-01T00:01:37Z 2026-01-01T00:03:07Z"},
		{"0 0 13 * 5", "", "2026-01-08T00:00:00Z", "2026-01-09T00:00:00Z 2026-01-13T00:00:00Z 2026-01-16T00:00:00Z"},
		{"0 0 */2 * 1", "", "2026-01-01T00:00:00Z", "2026-01-05T00:00:00Z 2026-01-19T00:00:00Z"},
		{"0 0 L * *", "", "2028-01-31T00:00:00Z", "2028-02-29T00:00:00Z 2028-03-31T00:00:00Z"},
		{"0 9 * * 1#2", "", "2026-01-01T00:00:00Z", "2026-01-12T09:00:00Z 2026-02-09T09:00:00Z"},
		{"0 9 * * fri#L", "", "2026-01-01T00:00:00Z", "2026-01-30T09:00:00Z"},
		{"*/60 * * * *", "", "2026-01-01T00:00:00Z", "2026-01-01T01:00:00Z 2026-01-01T02:00:00Z"},
		{"0 12 * * ? *", "", "2026-01-01T00:00:00Z", "2026-01-01T00:12:00Z 2026-01-01T01:12:00Z"}, // as one that is stored loads
		{"0 0 * * 7", "", "2026-01-01T00:00:00Z", "2026-01-04T00:00:00Z"},
		{"0 0 29 2 *", newYork, "2096-03-01T00:00:00Z", "2104-02-29T00:00:00-05:00"},
		{"0 12 * * *", newYork, "2040-12-30T18:00:00Z", "2040-12-31T12:00:00-05:00 2041-01-01T12:00:00-05:00"},

		{"30 2 * * *", newYork, "2026-03-07T12:00:00Z", "2026-03-08T03:00:00-04:00 2026-03-09T02:30:00-04:00"},
		{"0,30 2,3 * * *", newYork, "2026-03-07T12:00:00Z", "2026-03-08T03:00:00-04:00 2026-03-08T03:30:00-04:00"},
		{"30 1 * * *", newYork, "2026-10-31T12:00:00Z", "2026-11-01T01:30:00-04:00 2026-11-02T01:30:00-05:00"},
		{"30 1 * * *", newYork, "2026-11-01T01:10:00-05:00", "2026-11-02T01:30:00-05:00"},
		{"30 * * * *", newYork, "2026-03-08T01:00:00-05:00", "2026-03-08T01:30:00-05:00 2026-03-08T03:30:00-04:00"},
		{"@hourly", newYork, "2026-11-01T00:30:00-04:00", "2026-11-01T01:00:00-04:00 2026-11-01T01:00:00-05:00"},
		{"@daily", santiago, "2026-09-05T12:00:00Z", "2026-09-06T01:00:00-03:00 2026-09-07T00:00:00-03:00"},
		{"30 23 * * *", santiago, "2026-04-04T12:00:00Z", "2026-04-04T23:30:00-03:00 2026-04-05T23:30:00-04:00"},
		{"15 2 * * *", lordHowe, "2026-10-03T00:00:00Z", "2026-10-04T02:30:00+11:00 2026-10-05T02:15:00+11:00"},
		{"45 1 * * *", lordHowe, "2026-04-04T00:00:00Z", "2026-04-05T01:45:00+11:00 2026-04-06T01:45:00+10:30"},
	} {
		s := mustParse(t, test.spec, test.zone)
		tick := s.First(instant(t, test.from))
		for want := range strings.FieldsSeq(test.want) {
			if !tick.Equal(instant(t, want)) {
				t.Errorf("%q in %q from %s: got %s, want %s", test.spec, test.zone, test.from, tick.In(s.Zone()), want)
				break
			}
			tick = s.After(tick, tick)
		}
	}
}

func TestAYearHasNoHole(t *testing.T) {
	t.Parallel()
	for _, zone := range []string{newYork, santiago, lordHowe} {
		start := instant(t, "2026-01-01T00:00:00Z")
		everyMinute := mustParse(t, "* * * * *", zone)
		for _, change := range []string{"03-07", "04-04", "09-05", "10-03", "10-31"} {
			from := instant(t, "2026-"+change+"T00:00:00Z")
			for tick := from; tick.Sub(from) < 48*time.Hour; tick = tick.Add(time.Minute) {
				if next := everyMinute.After(tick, tick); next.Sub(tick) != time.Minute {
					t.Fatalf("%s: %s follows %s", zone, next, tick)
				}
			}
		}
		for _, spec := range []string{"0 0 * * *", "45 1 * * *", "15 2 * * *", "30 23 * * *"} {
			s, days := mustParse(t, spec, zone), 0
			for tick := s.First(start); !tick.After(start.AddDate(1, 0, 0)); tick = s.After(tick, tick) {
				days++
			}
			if days != 365 {
				t.Errorf("%q in %s fires %d times in a year", spec, zone, days)
			}
		}
	}
}

func TestLatest(t *testing.T) {
	t.Parallel()
	tick, now := instant(t, "2020-01-01T00:00:00Z"), instant(t, "2026-06-15T10:20:30.5Z")
	for spec, want := range map[string]string{
		"* * * * * *": "2026-06-15T10:20:30Z", "@yearly": "2026-01-01T00:00:00Z", "@every 7h": "2026-06-15T06:00:00Z", "@every 3000d": "2020-01-01T00:00:00Z",
	} {
		if got := mustParse(t, spec, "").Latest(tick, now); !got.Equal(instant(t, want)) {
			t.Errorf("%q: got %s, want %s", spec, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ spec, zone, want string }{
		{"", "", "it is empty"}, {"* * *", "", "it has 3 fields"}, {"61 * * * *", "", "61"}, {"*/0 * * * *", "", "step"},
		{"0 0 30 2 *", "", "never fires"}, {"0 0 31 4,6 *", "", "never fires"}, {"TZ=UTC", "", "names a zone"},
		{"@sometimes", "", "@sometimes"}, {"@reboot", "", "@reboot"}, {"@manual", "", "@manual"},
		{"0 9 * * Monday", "", `its weekday is "Monday": give 0 to 7, three letters`}, {"*/90 * * * *", "", "@every"},
		{"0 12 * * ? *", "", `give "0 12 * * *"`}, {"cron(0/15 8 ? * 2-6 *)", "", `give "0/15 8 * * mon-fri"`}, {"0 9 ? * 6L 2027", "", `give "0 9 * * fri#L"`},
		{"0 0 12 ? * 2#1", "", `"0 0 12 * * mon#1"`}, {"0 0 12 * * ? *", "", `give "0 0 12 * * *"`},
		{"@every 100ms", "", "whole seconds"}, {"@every", "", "one duration"}, {"@every soon", "", "soon"},
		{"@daily", "Mars/Olympus", "no time zone"}, {"@daily", "Local", "no time zone"}, {strings.Repeat("1,", 300), "", "over the limit"},
	} {
		if _, err := ParseNew(test.spec, test.zone); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q in %q: got %v, want %q", test.spec, test.zone, err, test.want)
		}
	}
}
