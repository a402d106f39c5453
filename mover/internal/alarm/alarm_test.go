package alarm

import (
	"context"
	"testing"
	"time"
)

func TestNeverEarly(t *testing.T) {
	t.Parallel()
	for d := time.Duration(0); d < 3*lead; d += lead / 7 {
		at := time.Now().Add(d)
		if !SleepUntil(t.Context(), at, nil) || time.Now().Before(at) {
			t.Errorf("a sleep of %s ended early", d)
		}
	}
}

func TestCutShort(t *testing.T) {
	t.Parallel()
	wake := make(chan struct{}, 1)
	wake <- struct{}{}
	if !SleepUntil(t.Context(), time.Now().Add(time.Hour), wake) {
		t.Error("a signal was taken for the end of the context")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if SleepUntil(ctx, time.Now().Add(time.Hour), nil) {
		t.Error("the end of the context was not reported")
	}
}
