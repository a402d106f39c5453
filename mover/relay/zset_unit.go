package relay

import (
	"fmt"
	"math"

	"github.com/dueq-go/dueq/mover/relay/internal/foreignset"
)

// A Unit is what the scores of a sorted set count, since 1970. They may have fractions.
type Unit string

// The units.
const (
	// UnitAuto reads a score as seconds, or from 10^12 on as milliseconds. A member whose score
	// looks like another unit, or like a calendar date such as 20270502, is left in the set and
	// reported.
	UnitAuto         Unit = "auto"
	UnitSeconds      Unit = "s"
	UnitMilliseconds Unit = "ms"
	UnitMicroseconds Unit = "us"
	UnitNanoseconds  Unit = "ns"
)

var bandsOf = map[Unit][]foreignset.Band{
	UnitSeconds:      {{From: math.Inf(-1), PerSecond: 1}},
	UnitMilliseconds: {{From: math.Inf(-1), PerSecond: 1e3}},
	UnitMicroseconds: {{From: math.Inf(-1), PerSecond: 1e6}},
	UnitNanoseconds:  {{From: math.Inf(-1), PerSecond: 1e9}},
	UnitAuto: {
		{From: math.Inf(-1), PerSecond: 1}, // 0, 1 and the like mean overdue
		{From: 19000101},                   // dates, and minutes
		{From: 1e8, PerSecond: 1},          // 1973 to 5138
		{From: 1e11},                       // dates with minutes
		{From: 1e12, PerSecond: 1e3},       // 2001 to 2286
		{From: 1e13},                       // dates with seconds, and finer units
		{From: math.Inf(1)},
	},
}

// doubtOf says why some of a set's members are left in it, or returns "".
func doubtOf(v foreignset.View) string {
	if v.Doubtful == 0 {
		return ""
	}
	remedy := "if it is a calendar date, have the producer write Unix times; otherwise give --unit"
	switch score := v.FirstDoubtful; {
	case 1e15 <= score && score < 1e16:
		remedy = "if it is in microseconds, give --unit us"
	case 1e18 <= score && score < 9e18:
		remedy = "if it is in nanoseconds, give --unit ns"
	}
	return fmt.Sprintf("the score %s looks like neither seconds nor milliseconds, so its member stays in the set (%d in all): %s",
		foreignset.FormatScore(v.FirstDoubtful), v.Doubtful, remedy)
}
