package pool_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/dueq-go/dueq/internal/testkit"
	"github.com/dueq-go/dueq/jobs"
	"github.com/dueq-go/dueq/pool"
)

func TestAHandlerThatSchedulesItsOwnKeyIsToldOfAgain(t *testing.T) {
	schedule := func(s *shop, ctx context.Context) error {
		s.schedule("another", time.Hour)
		_, err := closeOrder.ScheduleIn(ctx, s.client, time.Hour, order{}, jobs.Key("1"))
		return err
	}
	for name, register := range map[string]func(*shop){
		"alone": func(s *shop) {
			closeOrder.Handle(&s.registry, func(ctx context.Context, _ *jobs.Job[order]) error { return schedule(s, ctx) })
		},
		"in a batch": func(s *shop) {
			closeOrder.HandleBatch(&s.registry, jobs.BatchConfig{Size: 1}, func(ctx context.Context, _ *jobs.Batch[order]) error { return schedule(s, ctx) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			register(s)
			s.schedule("1", 0)
			s.start(pool.Config{})
			if err := s.await(jobs.EventFailed, 1)[0].Err; !strings.Contains(err.Error(), "Again") {
				t.Errorf("error = %v", err)
			}
		})
	}
}

func TestAPayloadOfWhichNothingFitsIsPutOff(t *testing.T) {
	s := newShop(t)
	closeOrder.Handle(&s.registry, succeed)
	payloads := map[string]string{"wrong": `{"order_id":1042}`, "empty": `{}`, "zero": `{"id":""}`, "newer": `{"id":"1","note":7}`, "zero and newer": `{"Step":0,"note":7}`}
	for key, payload := range payloads {
		_, err := s.client.Schedule(t.Context(), jobs.Request{Ref: closeOrder.Ref(key), Payload: []byte(payload)})
		testkit.Must(t, err)
	}
	s.start(pool.Config{})
	s.await(jobs.EventDone, len(payloads)-1)
	if e := s.await(jobs.EventPutOff, 1)[0]; e.Key != "wrong" || !strings.Contains(e.Err.Error(), "order_id") {
		t.Errorf("event = %+v", e)
	}
}

func TestFailedAttemptsAreLoggedAndAFloodIsSummedUp(t *testing.T) {
	s := newShop(t)
	closeOrder.Handle(&s.registry, func(context.Context, *jobs.Job[order]) error { return errors.New("the bank is away") })
	for i := range 300 {
		s.schedule(strconv.Itoa(i), 0)
	}
	stop := s.start(pool.Config{MinBackoff: time.Hour, MaxBackoff: time.Hour})
	s.await(jobs.EventFailed, 300)
	stop()
	warnings := 0
	for _, e := range s.logs.AllEntries() {
		if line, _ := e.String(); e.Level == logrus.WarnLevel && strings.Contains(line, "the bank is away") {
			warnings++
		}
	}
	if warnings == 0 || warnings > 50 {
		t.Errorf("%d warnings", warnings)
	}
}
