package pages

import (
	"net/http"
	"time"

	"github.com/dueq-go/dueq/internal/textfmt"
)

// zoneCookie is set by the script to the name of the browser's time zone.
const zoneCookie = "dueq_zone"

// viewerZone is UTC until the script has run, and for a zone that is not known here. Every time
// shows its offset.
func viewerZone(r *http.Request) *time.Location {
	if cookie, err := r.Cookie(zoneCookie); err == nil {
		if zone, err := time.LoadLocation(cookie.Value); err == nil {
			return zone
		}
	}
	return time.UTC
}

// parseMoment reads a time that was typed into a form. The form's "zone" field names the time zone
// that its label showed.
func parseMoment(r *http.Request, text string, now time.Time, bare textfmt.Direction) (time.Time, error) {
	zone, err := viewerZone(r), error(nil)
	if name := r.FormValue("zone"); name != "" {
		zone, err = time.LoadLocation(name)
	}
	if err != nil {
		return time.Time{}, &requestError{http.StatusBadRequest, "The form's time zone is not known. Reload the page."}
	}
	t, err := textfmt.ParseMoment(text, now.In(zone), bare)
	if err != nil {
		return time.Time{}, &requestError{http.StatusBadRequest, capital(err.Error()) + "."}
	}
	return t.In(zone), nil
}

// instant writes t to the second, in its own zone and with the offset.
func instant(t time.Time) string { return textfmt.FormatInstant(t.Truncate(time.Second)) }

// A shownTime is a time in three formats.
type shownTime struct{ Relative, Exact, Machine string }

// When returns t as the viewer is to see it.
func (f *frame) When(t time.Time) shownTime {
	now := f.Now
	if d := t.Sub(now); d.Abs() >= 10*time.Second {
		now = t.Add(-d.Round(time.Second))
	}
	return shownTime{textfmt.FormatRelative(t, now), instant(t.In(f.Now.Location())), t.UTC().Format(time.RFC3339Nano)}
}

// Zone names the viewer's zone.
func (f *frame) Zone() string { return f.Now.Location().String() }
