package report

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sirupsen/logrus/hooks/test"
)

func TestEventsArriveInOrderDespiteAPanic(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		log, logged := test.NewNullLogger()
		var got []int
		q := NewEvents(log, nil, func(int) { panic("boom") }, func(e int) { got = append(got, e) })
		stop := q.Start()
		for e := range 3 {
			q.Add(e)
		}
		stop()
		if !slices.Equal(got, []int{0, 1, 2}) || !strings.Contains(logged.LastEntry().Message, "boom") {
			t.Errorf("heard %v, logged %v", got, logged.AllEntries())
		}
		if NewEvents[int](log, nil).Heard() {
			t.Error("a nil hook counts as a listener")
		}
	})
}

func TestAStuckHookBlocksNeitherAddNorStop(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		log, logged := test.NewNullLogger()
		release := make(chan struct{})
		q := NewEvents(log, func(int) { <-release })
		stop := q.Start()
		for e := range maxBacklog + 1 {
			q.Add(e)
		}
		stop()
		if !q.Behind() || len(logged.AllEntries()) != 1 {
			t.Errorf("behind: %v, logged %v", q.Behind(), logged.AllEntries())
		}
		close(release)
		synctest.Wait()
		if q.Behind() {
			t.Error("still behind after the hook caught up")
		}
	})
}
