package faults

import (
	"strconv"
	"strings"
	"testing"

	"github.com/dueq-go/dueq/jobs"
)

var fulfil = jobs.Define[[]byte]("fulfil")

func (s site) placeOrder() jobs.Receipt {
	s.t.Helper()
	receipt, err := fulfil.Schedule(s.ctx, s.client, nil, jobs.Key("1042"))
	s.must(err)
	return receipt
}

func (s site) ship() {
	s.t.Helper()
	s.run("job", "signal", "fulfil", "1042", "shipped", "--payload", "parcel")
}

func (s site) wantOrder(receipt jobs.Receipt, want string, charges int) {
	s.t.Helper()
	got, err := jobs.Await[string](s.ctx, s.client, receipt)
	s.awaitSaid("did", 1, "review")
	if did := s.said("did"); got != want || err != nil || did["charge"] != charges || did["review"] != 1 {
		s.t.Errorf("got %q and %v after %v, want %q after %d charges", got, err, did, want, charges)
	}
}

func TestAWorkerIsKilledAfterEachStep(t *testing.T) {
	t.Parallel()
	for i, point := range []string{"after the charge", "before the parking", "after the wait", "before the sleep", "after the sleep"} {
		t.Run(point, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.mover("--lease", "1s")
			receipt, doomed := s.placeOrder(), s.worker("-lease", "1s", "-hold-at", point)
			if i >= 2 {
				s.awaitSaid("event-parked", 1, "1042")
				s.ship()
			}
			s.awaitSaid("holds", 1, point)
			doomed.Kill()
			if i < 2 {
				s.ship()
			}
			s.worker()
			s.wantOrder(receipt, "charged to hold "+point+", parcel", 1)
		})
	}
}

func TestAThawedWorkersLateStepIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.mover("--lease", "1s")
	receipt, old := s.placeOrder(), s.worker("-lease", "1s", "-hold-at", "in the charge")
	s.awaitSaid("holds", 1, "in the charge")
	s.must(old.Freeze())
	s.worker()
	s.awaitSaid("event-parked", 1, "1042")
	s.must(old.Thaw())
	s.release(old)
	s.awaitSaid("refused", 1, "true")
	s.stop(old)
	s.ship()
	s.wantOrder(receipt, "charged to hold nowhere, parcel", 2)
}

// There are more kills than a job without checkpoints would survive.
func TestAnImportResumesAtItsCheckpoint(t *testing.T) {
	t.Parallel()
	const rows, kills = 400, 6
	s := newSite(t)
	s.mover("--lease", "1s")
	s.submit(jobs.Request{Ref: jobs.Ref{Kind: "import", Key: "prices"}, Payload: []byte("0")})
	for round := range kills + 2 {
		worker := s.worker("-lease", "1s")
		s.until("it has passed a checkpoint", func() bool { return strings.Count(worker.Stdout.String(), "did ") > 11 })
		if round < 2 {
			s.stop(worker)
			continue
		}
		for row, n := range s.said("did") {
			if round == 2 && n > 1 {
				t.Errorf("after two stops, row %s was done %d times", row, n)
			}
		}
		worker.Kill()
	}
	s.worker()
	s.until("the queue has drained", s.drained)
	s.awaitSaid("did", 1, strconv.Itoa(rows-1))
	did, total := s.said("did"), 0
	for _, n := range did {
		total += n
	}
	if len(did) != rows || total > rows+kills*10 {
		t.Errorf("%d rows were done, %d times in all; want %d, and at most 10 again for each kill", len(did), total, rows)
	}
	s.wantNoJobData()
}
