package jobfile

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestParseDate(t *testing.T) {
	t.Parallel()
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for want, texts := range map[string][]string{
		"2027-05-21T22:00:00Z": {"2027/5/22", "22.05.2027", "5/22/2027", "22 May 2027", "22-May-2027", "22-May-27", "Saturday, May 22nd, 2027", "2027. 5. 22.", "5/22/2027 12:00 AM"},
		"2027-05-22T18:55:00Z": {
			"5/22/2027 8:55 PM", "5/22/2027, 8:55:00\u202fp.m.", "May 22, 2027 at 8:55pm", "22/05/2027 20:55", "20270522T185500Z", "2027-05-22 18:55:00 UTC",
			"2027-05-22 20:55:00+02", "2027-05-22 20:55:00 +0200 CEST", "Sat, 22 May 2027 18:55:00 GMT", "2027-05-22 13:25 -0530", "2027-05-22T20:55+02", "22 May 2027 20:55 GMT+2",
			"Sat May 22 2027 20:55:00 GMT+0200 (Central European Summer Time)",
		},
		"2027-05-22T10:00:00.25Z": {"22.5.2027 12:00:00,25", "22 May 2027 12:00:00.250 PM"},
		"2027-02-01T23:00:00Z":    {"02/02/2027"},
	} {
		for _, text := range texts {
			if got, err := parseDate(text, berlin, ""); err != nil || got.UTC().Format(time.RFC3339Nano) != want {
				t.Errorf("%q: got %v, %v; want %s", text, got.UTC(), err, want)
			}
		}
	}
	for order, want := range map[DateOrder]string{DayFirst: "2003-02-01", MonthFirst: "2003-01-02", YearFirst: "2001-02-03"} {
		if got, err := parseDate("01/02/03", time.UTC, order); err != nil || got.Format(time.DateOnly) != want {
			t.Errorf("order %s: got %v, %v; want %s", order, got, err, want)
		}
	}
	for _, text := range []string{"01/02/2027", "1.2.2027 10:00", "22/05/27"} {
		if _, err := parseDate(text, berlin, ""); !errors.Is(err, errAmbiguous) {
			t.Errorf("%q is not ambiguous: %v", text, err)
		}
	}
	for text, want := range map[string]string{
		"31/02/2027": "no date", "05/22/2027": "order dmy", "22 Mai 2027": "no date", "22/05/2027 25:00": "cannot read", "22/05/2027 13:00 PM": "cannot read",
		"22/05/2027 10:00 CST": "cannot read", "22/05/2027 8": "cannot read", "22/05/2027 10:00 +99": "cannot read", "46529.5": "cannot read",
		"28.03.2027 02:30": "clocks skip", "31.10.2027 02:30": "happens twice",
	} {
		if got, err := parseDate(text, berlin, DayFirst); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want %q", text, got, err, want)
		}
	}
}
