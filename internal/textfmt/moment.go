package textfmt

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// A Direction says whether a duration with no sign, "in" or "ago" counts forward or back from now.
type Direction time.Duration

// Directions.
const (
	Ahead Direction = 1
	Back  Direction = -1
)

var (
	// datedTime finds a whole time among other words, as when a cell of a table is pasted.
	datedTime      = regexp.MustCompile(`(?i)(?:^|\s)(\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::[\d.]+)?) ?([+-]\d\d:\d\d|UTC|Z)(?:\s|$)`)
	namedDay       = regexp.MustCompile(`^(yesterday|today|tomorrow)(?: (?:at )?(\d?\d:\d\d(?::\d\d)?))?$`)
	unitWord       = regexp.MustCompile(` ?(?:(s)ec(?:ond)?|(m)in(?:ute)?|(h)our|(d)ay)s?\b`)
	spaceAfterUnit = regexp.MustCompile(`([dhms]) `)
	daysAway       = map[string]int{"yesterday": -1, "today": 0, "tomorrow": 1}
)

// ParseMoment reads a time as a person types it: what [ParseInstant] reads, "now", "tomorrow
// 09:00", or a distance such as "in 10m", "7 days ago" or "-2h". A time without an offset is in the
// zone of now.
func ParseMoment(text string, now time.Time, bare Direction) (time.Time, error) {
	text = strings.Join(strings.Fields(text), " ")
	if found := datedTime.FindAllStringSubmatch(text, 2); len(found) == 1 {
		return ParseInstant(found[0][1]+strings.Replace(strings.ToUpper(found[0][2]), "UTC", "Z", 1), now.Location())
	}
	words := strings.ToLower(text)
	if words == "now" {
		return now, nil
	}
	if named := namedDay.FindStringSubmatch(words); named != nil {
		year, month, today := now.Date()
		date := time.Date(year, month, today+daysAway[named[1]], 0, 0, 0, 0, time.UTC)
		return ParseInstant(date.Format(time.DateOnly)+" "+named[2], now.Location())
	}
	if d, ok := parseDistance(words, bare); ok {
		return now.Add(d), nil
	}
	t, err := ParseInstant(text, now.Location())
	if err != nil {
		return t, fmt.Errorf(`%w; "tomorrow 09:00", "in 10m" and "2h ago" work too`, err)
	}
	return t, nil
}

func parseDistance(words string, direction Direction) (time.Duration, bool) {
	words, ahead := strings.CutPrefix(words, "in ")
	words, back := strings.CutSuffix(words, " ago")
	signed := strings.HasPrefix(words, "+") || strings.HasPrefix(words, "-")
	switch {
	case ahead && back, signed && (ahead || back):
		return 0, false
	case back:
		direction = Back
	case ahead, signed:
		direction = Ahead
	}
	// A space stays unless it follows a unit, so that "1 2h" is not twelve hours.
	joined := spaceAfterUnit.ReplaceAllString(unitWord.ReplaceAllString(words, "$1$2$3$4"), "$1")
	d, err := ParseDuration(joined)
	return d * time.Duration(direction), err == nil
}
