package relay

import (
	"time"
)

// firstReadings is how often a clock is read at first, since the quickest reading says the most.
const firstReadings = 3

// A remoteClock is what is known of a server's clock: that it is ahead of the host's by between least and most.
// Readings narrow that down for as long as they agree.
type remoteClock struct {
	epoch       time.Time // on the host. Its monotonic part makes the host's own setting play no part
	least, most time.Duration
	latest      time.Time // reading
}

// read takes a reading, or several if it is the first or the clock has moved.
func (c *remoteClock) read(ask func() (time.Time, error)) error {
	for left := 1; left > 0; left-- {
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
		least, most := reading.Sub(c.onHost(time.Now())), reading.Sub(c.onHost(before))+time.Microsecond
		if isFirst {
			left = firstReadings
		}
		if isFirst || least > c.most || most < c.least {
			c.least, c.most = least, most
		}
		c.least, c.most, c.latest = max(c.least, least), min(c.most, most), reading
	}
	return nil
}

func (c *remoteClock) onHost(t time.Time) time.Time { return c.epoch.Round(0).Add(t.Sub(c.epoch)) }

// at returns the earliest and the latest that the clock can have shown at a time of the host.
func (c *remoteClock) at(host time.Time) (earliest, latest time.Time) {
	return c.onHost(host).Add(c.least), c.onHost(host).Add(c.most)
}

// when undoes at: it returns the earliest and the latest time of the host at which the clock can have shown t.
func (c *remoteClock) when(t time.Time) (earliest, latest time.Time) {
	sinceEpoch := t.Sub(c.epoch.Round(0))
	return c.epoch.Add(sinceEpoch - c.most), c.epoch.Add(sinceEpoch - c.least)
}

// A redisClock tells when rows were written, on the clock of one Redis server.
type redisClock struct {
	remoteClock
	lastCreated, lastStart time.Time // of the row before
}

// written returns between which times a row was written, given its created_at. That is cut
// to the column's precision, which may be whole seconds. A row that has none may be new.
func (c *redisClock) written(created time.Time, database *remoteClock) (from, by time.Time) {
	if created.IsZero() || created.After(database.latest) {
		return c.latest, c.latest
	}
	precision := time.Second
	for created.Nanosecond()%int(precision) != 0 {
		precision /= 10
	}
	earliest, _ := database.when(created)
	_, latest := database.when(created.Add(precision))
	from, _ = c.at(earliest)
	if _, by = c.at(latest); by.After(c.latest) {
		by = c.latest
	}
	return from, by
}

// start returns when a row's delay begins. That is never before it was written,
// nor before the delay of an earlier row, or two rows with one delay could change places.
func (c *redisClock) start(created, writtenBy time.Time) time.Time {
	if created.Before(c.lastCreated) || writtenBy.After(c.lastStart) || c.lastStart.After(c.latest) {
		c.lastStart = writtenBy
	}
	c.lastCreated = created
	return c.lastStart
}
