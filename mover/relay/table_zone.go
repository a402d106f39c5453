package relay

import "time"

// A wall time is what a clock in some zone shows, kept in a time.Time as if it were UTC.

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

func wallTime(t time.Time, zone *time.Location) time.Time { return t.UTC().Add(offsetAt(t, zone)) }

// latestReading returns the instant of a wall time. A wall time that a clock change repeats or
// skips has two possible instants. latestReading returns the later, so that no job runs early.
func latestReading(wall time.Time, zone *time.Location) time.Time {
	const day = 24 * time.Hour
	if after := wall.Add(-offsetAt(wall.Add(day), zone)); wallTime(after, zone).Equal(wall) {
		return after
	}
	return wall.Add(-offsetAt(wall.Add(-day), zone))
}

// dueWalls is the wall times that are due, going by latestReading: all times up to last, except the
// times strictly between exceptAfter and exceptBefore.
type dueWalls struct{ last, exceptAfter, exceptBefore time.Time }

func dueWallsAt(now time.Time, zone *time.Location) dueWalls {
	due := dueWalls{last: wallTime(now, zone)}
	began, ends := now.In(zone).ZoneBounds()
	if !began.IsZero() { // just after clocks went forward, skipped times follow the old clock
		due.exceptAfter, due.exceptBefore = now.UTC().Add(offsetAt(began.Add(-time.Second), zone)), wallTime(began, zone)
	}
	if ends.After(now) { // just before clocks go back, times that will repeat are not due until the second time
		if repeated := wallTime(ends, zone); !due.last.Before(repeated) {
			due.last = repeated.Add(-time.Microsecond)
		}
	}
	return due
}
