package relay

import "time"

// firstReadings is how many times a clock is read at first, since the reading with the shortest
// round trip is the most precise.
const firstReadings = 3

// A remoteClock estimates a server's clock: that clock is ahead of the host's by between least and
// most. Each reading narrows the range, and a reading outside the range starts a new one.
type remoteClock struct {
	// epoch is the host's time at the first reading. It is monotonic, so setting the host's clock
	// has no effect.
	epoch       time.Time
	least, most time.Duration
	latest      time.Time // the latest reading
}

// read takes a reading of the clock, or several the first time. If the clock has jumped, it
// discards what earlier readings said.
func (c *remoteClock) read(ask func() (time.Time, error)) error {
	readings := 1
	if c.epoch.IsZero() {
		readings = firstReadings
	}
	for range readings {
		before := time.Now()
		reading, err := ask()
		if err != nil {
			return err
		}
		isFirst := c.epoch.IsZero()
		if isFirst {
			c.epoch = before
		}
		// A reading is cut to whole microseconds.
		least, most := reading.Sub(c.hostWall(time.Now())), reading.Sub(c.hostWall(before))+time.Microsecond
		if isFirst || least > c.most || most < c.least {
			c.least, c.most = least, most
		}
		c.least, c.most, c.latest = max(c.least, least), min(c.most, most), reading
	}
	return nil
}

// hostWall returns what the host's clock would show at t, had nobody set it since epoch.
func (c *remoteClock) hostWall(t time.Time) time.Time { return c.epoch.Round(0).Add(t.Sub(c.epoch)) }

// fromHost returns the earliest and the latest that the clock can have shown at a time of the host.
func (c *remoteClock) fromHost(host time.Time) (earliest, latest time.Time) {
	return c.hostWall(host).Add(c.least), c.hostWall(host).Add(c.most)
}

// toHost returns the earliest and the latest time of the host at which the clock can have shown t.
func (c *remoteClock) toHost(t time.Time) (earliest, latest time.Time) {
	sinceEpoch := t.Sub(c.epoch.Round(0))
	return c.epoch.Add(sinceEpoch - c.most), c.epoch.Add(sinceEpoch - c.least)
}

// A redisClock tells when rows were written, on the clock of one Redis server.
type redisClock struct {
	remoteClock
	lastCreated, lastStart time.Time // of the row before
}

// writtenBetween returns the earliest and latest time at which a row can have been written, given
// its created_at. That value is truncated to the column's precision, which may be whole seconds. A
// row with no usable created_at is taken to be new.
func (c *redisClock) writtenBetween(created time.Time, database *remoteClock) (from, by time.Time) {
	if created.IsZero() || created.After(database.latest) {
		return c.latest, c.latest
	}
	precision := time.Second
	for created.Nanosecond()%int(precision) != 0 {
		precision /= 10
	}
	earliest, _ := database.toHost(created)
	_, latest := database.toHost(created.Add(precision))
	from, _ = c.fromHost(earliest)
	if _, by = c.fromHost(latest); by.After(c.latest) {
		by = c.latest
	}
	return from, by
}

// delayStart returns when a row's delay begins. That is never before the row was written. Nor is it
// before an earlier row's delay begins, or two rows with the same delay could change places.
func (c *redisClock) delayStart(created, writtenBy time.Time) time.Time {
	if created.Before(c.lastCreated) || writtenBy.After(c.lastStart) || c.lastStart.After(c.latest) {
		c.lastStart = writtenBy
	}
	c.lastCreated = created
	return c.lastStart
}
