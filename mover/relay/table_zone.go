package relay

import "time"

// A wall time is what a clock in some zone shows, kept in a time.Time as if it were UTC.

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

func wallTime(t time.Time, zone *time.Location) time.Time { return t.UTC().Add(offsetAt(t, zone)) }

// latestReading returns the instant of a wall time. Where a clock change repeats
// or skips it there are two readings, and only the later is never early.
func latestReading(wall time.Time, zone *time.Location) time.Time {
	const day = 24 * time.Hour
	if after := wall.Add(-offsetAt(wall.Add(day), zone)); wallTime(after, zone).Equal(wall) {
		return after
	}
	return wall.Add(-offsetAt(wall.Add(-day), zone))
}

// dueWalls is the wall times whose latest reading has come: those up to last,
// but for those strictly between holdAfter and holdBefore.
type dueWalls struct{ last, holdAfter, holdBefore time.Time }

func dueWallsAt(now time.Time, zone *time.Location) dueWalls {
	due := dueWalls{last: wallTime(now, zone)}
	began, ends := now.In(zone).ZoneBounds()
	if !began.IsZero() { // just after clocks went forward, skipped times follow the old clock
		due.holdAfter, due.holdBefore = now.UTC().Add(offsetAt(began.Add(-time.Second), zone)), wallTime(began, zone)
	}
	if ends.After(now) { // just before they go back, times that will come again wait for that
		if repeated := wallTime(ends, zone); !due.last.Before(repeated) {
			due.last = repeated.Add(-time.Microsecond)
		}
	}
	return due
}
