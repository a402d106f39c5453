// Package cronspec turns a cron spec and a zone into a series of instants.
//
// A library reads the fields and finds the next match on a wall clock. What
// happens when that clock is changed is decided here: see [Spec.After].
package cronspec

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // so that every mover knows every zone, in an empty container too

	cron "github.com/netresearch/go-cron"

	"github.com/dueq-go/dueq/internal/textfmt"
)

const (
	maxSpecBytes = 500
	allHours     = 1<<24 - 1
)

// As in cronie, a date matches if either its day of the month or its day of the week does, unless
// one of those two fields starts with *.
var parser = cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor |
	cron.DowOrDom | cron.StepWildcard | cron.LenientSteps | cron.DomL | cron.DowNth | cron.DowLast)

var errNeverFires = errors.New("it never fires: no month that it names has that day")

// A Spec is a series of ticks, each on a whole second.
type Spec struct {
	every time.Duration      // the interval of "@every"; if it is zero, wall applies
	wall  *cron.SpecSchedule // in UTC, which stands for the zone's wall clock
	zone  *time.Location
	fixed bool // it names times of day, rather than saying "every so often"
}

// Parse reads five fields, six with seconds first, "@daily" and its like, or
// "@every 90s". The zone is an IANA name, or "" for UTC.
func Parse(text, zone string) (*Spec, error) {
	if len(text) > maxSpecBytes {
		return nil, fmt.Errorf("the cron spec has %d bytes, over the limit of %d: shorten it with ranges or steps", len(text), maxSpecBytes)
	}
	location, err := loadZone(zone)
	if err != nil || zone == "Local" {
		return nil, fmt.Errorf("there is no time zone %q: give an IANA name, such as Europe/Berlin", zone)
	}
	s := &Spec{zone: location}
	if err := s.read(strings.Fields(text)); err != nil {
		return nil, fmt.Errorf("the cron spec %q: %w", text, err)
	}
	return s, nil
}

// zones has each *time.Location that was loaded, by name. Loading one reads a file.
var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	known, _ := zones.Load(name)
	if zone, ok := known.(*time.Location); ok {
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	if err == nil {
		zones.Store(name, zone)
	}
	return zone, err
}

func (s *Spec) read(fields []string) error {
	switch {
	case len(fields) == 0:
		return errors.New(`it is empty: give one such as "30 3 * * *" or "@every 90s"`)
	case strings.Contains(fields[0], "TZ="):
		return errors.New("it names a zone: give the zone by itself")
	case fields[0] == "@every":
		return s.readEvery(fields[1:])
	case fields[0][0] != '@' && len(fields) != 5 && len(fields) != 6:
		return fmt.Errorf("it has %d fields: give minute, hour, day, month and weekday, and seconds before them if you like", len(fields))
	}
	schedule, err := parser.Parse(strings.Join(fields, " "))
	if err != nil {
		return whyUnreadable(fields)
	}
	parsed, ok := schedule.(*cron.SpecSchedule)
	if !ok {
		return errors.New("it is no series of times")
	}
	wall := *parsed
	wall.Location, wall.MaxSearchYears = time.UTC, 9 // 29 February can be eight years away
	if wall.Next(time.Unix(0, 0).UTC()).IsZero() {
		return errNeverFires
	}
	s.wall, s.fixed = &wall, wall.Hour&allHours != allHours
	if len(fields) >= 5 {
		minute, hour := fields[len(fields)-5], fields[len(fields)-4]
		s.fixed = s.fixed && minute[0] != '*' && hour[0] != '*'
	}
	return nil
}

func (s *Spec) readEvery(fields []string) (err error) {
	if len(fields) != 1 {
		return errors.New(`give one duration, as in "@every 90s"`)
	}
	if s.every, err = textfmt.ParseDuration(fields[0]); err != nil {
		return err
	}
	if s.every < time.Second || s.every%time.Second != 0 {
		return errors.New("give whole seconds, one or more")
	}
	return nil
}

// First returns the first tick of a series that is set up at now.
func (s *Spec) First(now time.Time) time.Time { return s.After(now.Truncate(time.Second), now) }

// After returns the first tick after t, in the series that tick belongs to.
//
// When the zone's clock is changed, a fixed time of day that is skipped fires as the gap ends, and
// a time of day that is repeated fires the first time only. A spec whose minute or hour starts with
// * goes by whatever the clock shows, so its ticks neither pause nor bunch up.
func (s *Spec) After(tick, t time.Time) time.Time {
	if s.every > 0 {
		if t.Before(tick) {
			return tick
		}
		return t.Add(s.every - t.Sub(tick)%s.every)
	}
	// Each round searches one period in which the zone's offset is constant.
	for from := t.Truncate(time.Second).Add(time.Second); ; {
		start, end := from.In(s.zone).ZoneBounds()
		if !end.IsZero() && !end.After(from) { // as Go answers on the last day of a leap year
			end = from.Add(24 * time.Hour)
		}
		offset := s.offset(from)
		// passed is the latest wall-clock time that must not fire.
		passed := from.Add(offset - time.Second)
		if s.fixed && !start.IsZero() {
			lastShown := start.Add(s.offset(start.Add(-time.Second)) - time.Second)
			if from.Equal(start) || lastShown.After(passed) {
				passed = lastShown
			}
		}
		next := s.wall.Next(passed.UTC()).Add(-offset)
		if next.Before(from) { // the clock has skipped the tick
			return from
		}
		if end.IsZero() || next.Before(end) {
			return next
		}
		from = end
	}
}

// Latest returns the last tick up to now, given a tick that is not after now.
func (s *Spec) Latest(tick, now time.Time) time.Time {
	// Looking back ever further finds a recent tick without visiting every earlier tick.
	for back := time.Second; back > 0 && back < now.Sub(tick); back *= 2 {
		if recent := s.After(tick, now.Add(-back)); !recent.After(now) {
			tick = recent
			break
		}
	}
	for next := s.After(tick, tick); !next.After(now); next = s.After(tick, tick) {
		tick = next
	}
	return tick
}

// maxCounted bounds the work of Count.
const maxCounted = 2000

// Count returns how many ticks there are from tick up to, but not including, end. Past maxCounted
// the count is an estimate, unless the ticks are evenly spaced.
func (s *Spec) Count(tick, end time.Time) int {
	n, at := 0, tick
	for ; at.Before(end); n, at = n+1, s.After(at, at) {
		if n == maxCounted {
			return int(math.Round(maxCounted * end.Sub(tick).Seconds() / at.Sub(tick).Seconds()))
		}
	}
	return n
}

// Rewind reports whether tick lies so far ahead that the clock must have gone back, and if so
// returns the first tick after now. As in daylight saving, fixed times of day do not come twice. A
// clock that has gone back by only one tick is ignored too, or a tiny adjustment would repeat that
// tick.
func (s *Spec) Rewind(tick, now time.Time) (first time.Time, ahead bool) {
	if s.fixed {
		return tick, false
	}
	first = s.First(now)
	if s.every > 0 {
		first = tick.Add(-(tick.Sub(now) - 1).Truncate(s.every))
	}
	return first, s.After(first, first).Before(tick)
}

// Zone returns the zone whose clock the spec goes by.
func (s *Spec) Zone() *time.Location { return s.zone }

func (s *Spec) offset(t time.Time) time.Duration {
	_, seconds := t.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}
