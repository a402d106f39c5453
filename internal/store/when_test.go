package store

import (
	"testing"
	"time"
)

func TestTimesRoundUp(t *testing.T) {
	t.Parallel()
	for want, w := range map[string]When{
		"+0": {In: -time.Second}, "+1": {In: 1}, "+2": {In: 2 * time.Millisecond},
		"@5": {At: time.UnixMilli(5)}, "@6": {At: time.UnixMilli(5).Add(1)}, "@0": {At: time.UnixMilli(-5)},
	} {
		if got := w.String(); got != want {
			t.Errorf("%#v = %s, want %s", w, got, want)
		}
	}
}
