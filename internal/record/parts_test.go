package record

import (
	"fmt"
	"strings"
	"testing"
)

func TestAQueuesNameSaysHowManyPartsItHas(t *testing.T) {
	t.Parallel()
	limits := Limits{Name: DefaultMaxName}
	for name, want := range map[string]int{"renewals": 1, "a/b": 1, "renewals{2}": 2, "续费 {16}": 16, strings.Repeat("x", DefaultMaxName) + "{256}": 256} {
		if err := limits.CheckQueue(name); err != nil || CountParts(name) != want {
			t.Errorf("%q has %d parts, %v; want %d", name, CountParts(name), err, want)
		}
		if whole, index := ParsePart(PartName(name, want-1)); whole != name || index != want-1 {
			t.Errorf("the last part of %q is read as the part %d of %q", name, index, whole)
		}
	}
	for name, want := range map[string]string{
		"q{257}": "give 2 to 256", "q{1}": "give 2 to 256", "q{0}": "give 2 to 256", "q{016}": "leading zero", "q{99999999999999999999}": "give 2 to 256",
		"{16}": "wrong place", "q{}": "wrong place", "q{16": "wrong place", "q16}": "wrong place", "q{16}x": "wrong place", "q{a}": "wrong place", "q{+4}": "wrong place",
		"q{ 4}": "wrong place", "q{2}{4}": "wrong place", "a}b{4}": "wrong place", "q{3/x}": "wrong place", "q{3/16}": `name the queue "q{16}"`, "\n{4}": "control character",
	} {
		if err := limits.CheckQueue(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
}

// The numbers are from sha256sum. Stored jobs could not be found if they changed.
func TestAKeyAlwaysPicksTheSamePart(t *testing.T) {
	t.Parallel()
	for key, want := range map[string]int{
		"1042": 211, "1042@2027-05-02T03:30:00Z": 211, "1042@2027-05-02T03:30:00Z@2027-05-02T03:30:00.250Z": 211, "1042@Z": 142, "订单": 162,
	} {
		if got := PartOf(key, 256); got != want {
			t.Errorf("%q is in the part %d, want %d", key, got, want)
		}
	}
}

func TestKeysSpreadEvenlyOverParts(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"%d", "%d000", "user@%d", "SN%017d"} {
		var counts [16]int
		for i := range 32_000 {
			counts[PartOf(fmt.Sprintf(pattern, i), len(counts))]++
		}
		for _, n := range counts {
			if n < 1800 || n > 2200 {
				t.Fatalf("keys like %s give %v", pattern, counts)
			}
		}
	}
}
