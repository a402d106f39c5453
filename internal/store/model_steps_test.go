package store

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/dueq-go/dueq/internal/record"
)

// The model's steps, signals and results.

type modelBeside struct {
	afresh         map[*Delivery]bool    // runs that have saved a step
	ended          map[string]*TagCounts // the jobs that each tag has had
	receipts       []*modelScheduling
	historyTrimmed bool
}

// A modelScheduling is a job as whoever scheduled it knows it.
type modelScheduling struct {
	Token  JobToken
	id     record.ID
	ends   []record.Outcome // several, if it was revived
	result []byte
	stored bool // its end is kept apart from the history
}

var someName = rapid.SampledFrom([]string{"x", "x", "y"})

func (j *modelJob) save(s record.Step) {
	if j.steps == nil {
		j.steps = map[string]record.Step{}
	}
	j.steps[s.Field()] = s
}

// SaveStep saves something for a run, which may be over. After a sleep or wait a signal may come, and the job may be parked.
func (m *model) SaveStep(t *rapid.T) {
	if !m.stepwise {
		t.Skip()
	}
	p, run := m.drawRun(t)
	if len(p.spent) > 0 && rapid.IntRange(0, 4).Draw(t, "late") == 0 {
		run = p.spent[len(p.spent)-1]
	}
	types := []record.StepType{record.StepValue, record.StepCheckpoint, record.StepSleep, record.StepWait, record.StepWait}
	step, d := record.Step{Type: rapid.SampledFrom(types).Draw(t, "type"), Name: someName.Draw(t, "name")}, time.Hour-someDelay.Draw(t, "less")
	if step.Type == record.StepValue || step.Type == record.StepCheckpoint {
		step.Value = somePayload.Draw(t, "value")
	}
	// A run whose claim a failover has undone has the same ticket, in another pool.
	undone := *run
	undone.pool = run.pool[:len(run.pool)-1]
	if _, err := m.q.SaveStep(m.ctx, &undone, step, When{In: d}); !errors.Is(err, ErrRunOver) {
		t.Fatalf("another pool's run saved a step: %v", err)
	}
	saved, err := m.q.SaveStep(m.ctx, run, step, When{In: d})
	j := m.jobs[run.ID]
	if isOver := j == nil || j.run != run; isOver != errors.Is(err, ErrRunOver) {
		t.Fatalf("the run is over: %t, and got %v", isOver, err)
	} else if isOver {
		return
	}
	must(t, err)
	if want := m.saveStep(j, step, d); saved.Type != want.Type || !bytes.Equal(saved.Value, want.Value) {
		t.Fatalf("saved %+v, want %+v", saved, want)
	}
	if saved.Type != record.StepWait && saved.Type != record.StepSleep {
		return
	}
	ack := &Ack{Of: run, Outcome: record.Parked, Until: time.Now().Add(time.Hour)}
	if saved.Type == record.StepWait {
		ack.WaitsFor = saved.Name
	}
	signalAt := rapid.SampledFrom([]string{"before the parking", "after it", "never"}).Draw(t, "signal")
	if signalAt == "before the parking" {
		m.sendSignal(t, run.ID)
	}
	m.exchange(t, p, []*Ack{ack}, 0)
	m.Check(t)
	if signalAt == "after it" {
		m.sendSignal(t, run.ID)
	}
}

func (m *model) saveStep(j *modelJob, step record.Step, d time.Duration) record.Step {
	old, found := j.steps[step.Field()]
	switch {
	case step.Type == record.StepValue || step.Type == record.StepCheckpoint:
		j.attempts, j.crashes, m.beside.afresh[j.run] = 0, 0, true
	case found:
		return old
	case step.Type == record.StepWait && d == 0:
		step.Type = record.StepTimeout
	}
	j.save(step)
	return step
}

// firstSignal returns the first that came of some signals, or "".
func (j *modelJob) firstSignal(names string) string {
	for _, name := range j.signals {
		if slices.Contains(strings.Split(names, record.SignalSeparator), name) {
			return name
		}
	}
	return ""
}

// WaitAny has a run wait for both signals, under a name that no other step has.
func (m *model) WaitAny(t *rapid.T) {
	if !m.stepwise {
		t.Skip()
	}
	p, run := m.drawRun(t)
	j, d := m.jobs[run.ID], time.Hour-someDelay.Draw(t, "less")
	if j == nil || j.run != run {
		t.Skip()
	}
	want := record.Step{Type: record.StepWaitAny, Name: "any " + someName.Draw(t, "name"), Value: []byte("y" + record.SignalSeparator + "x")}
	saved, err := m.q.SaveStep(m.ctx, run, want, When{In: d})
	must(t, err)
	old, found := j.steps[want.Field()]
	if first := j.firstSignal(string(want.Value)); old.Type == record.StepFirst {
		want = old
	} else if first != "" || !found && d == 0 {
		want.Type, want.Value = record.StepFirst, []byte(first)
	}
	if j.save(want); saved.Type != want.Type || !bytes.Equal(saved.Value, want.Value) {
		t.Fatalf("saved %+v, want %+v", saved, want)
	}
	if saved.Type == record.StepWaitAny {
		m.exchange(t, p, []*Ack{{Of: run, Outcome: record.Parked, Until: time.Now().Add(time.Hour), WaitsFor: string(saved.Value)}}, 0)
	}
}

func (m *model) park(j *modelJob, a *Ack) {
	delay := time.Hour
	j.hasError = false
	if j.firstSignal(a.WaitsFor) != "" {
		delay = 0
	}
	m.place(j, delay)
	j.WaitsFor, j.deadline = a.WaitsFor, time.Time{}
}

func (m *model) Signal(t *rapid.T) {
	if !m.stepwise {
		t.Skip()
	}
	m.sendSignal(t, someID.Draw(t, "id"))
}

func (m *model) sendSignal(t *rapid.T, id record.ID) {
	name, value := someName.Draw(t, "name"), somePayload.Draw(t, "value")
	status, err := m.q.Signal(m.ctx, id, name, value)
	must(t, err)
	if want := m.signal(id, name, value); status != want {
		t.Fatalf("the signal is %s, want %s", status, want)
	}
}

func (m *model) signal(id record.ID, name string, value []byte) SignalStatus {
	j, signal := m.jobs[id], record.Step{Type: record.StepSignal, Name: name, Value: value}
	switch {
	case j == nil:
		return SignalNoJob
	case j.steps[signal.Field()].Type == record.StepSignal:
		return SignalDuplicate
	case j.steps[signal.Field()].Type == record.StepTimeout:
		return SignalTooLate
	}
	j.save(signal)
	j.signals = append(j.signals, name)
	if j.state == Scheduled && j.firstSignal(j.WaitsFor) != "" {
		m.reschedule(id, 0, false)
	}
	return SignalKept
}

func (j *modelJob) checkSteps(t *rapid.T, s *Stored) {
	differs := func(step record.Step) bool {
		want := j.steps[step.Field()]
		return step.Type != want.Type || !bytes.Equal(step.Value, want.Value)
	}
	if len(s.Steps) != len(j.steps) || slices.ContainsFunc(s.Steps, differs) || !slices.Equal(s.Tags, j.Tags) {
		t.Fatalf("%v has the steps %+v and the tags %q, want %+v and %q", s.ID, s.Steps, s.Tags, j.steps, j.Tags)
	}
	if j.state == Scheduled && (s.WaitsFor != j.WaitsFor || s.After != j.After) {
		t.Fatalf("%v waits for %q and %q, want %q and %q", s.ID, s.WaitsFor, s.After, j.WaitsFor, j.After)
	}
}

// keepReceipt wants every receipt for one job to be for the same scheduling. That for a taken key is for the done job, if it left a result.
func (m *model) keepReceipt(t *rapid.T, id record.ID, r Receipt) {
	switch j := m.jobs[id]; {
	case r.Status == Taken:
		done, hasResult := m.withResult[id]
		if (r.Token.Origin != "") != hasResult || done != nil && done.Token.Origin != r.Token.Origin {
			t.Fatalf("the receipt for a taken key is for %v, want %v, whose result is kept: %t", r.Token, done, hasResult)
		}
	case r.Token.Origin == "" || !m.stepwise:
	case j.scheduling == nil:
		j.scheduling = &modelScheduling{Token: r.Token, id: id}
		m.beside.receipts = append(m.beside.receipts, j.scheduling)
		if j.state == Dead {
			j.noteEnd(record.Dead)
		}
	case j.scheduling.Token.Origin != r.Token.Origin:
		t.Fatalf("the receipt of a duplicate is for %v, want %v", r.Token, j.scheduling)
	}
}

func (m *model) dropReceipt(j *modelJob) {
	m.beside.receipts = slices.DeleteFunc(m.beside.receipts, func(s *modelScheduling) bool { return s == j.scheduling })
}

func (j *modelJob) noteEnd(outcome record.Outcome) {
	if j.scheduling != nil {
		j.scheduling.ends = append(j.scheduling.ends, outcome)
	}
}

func (j *modelJob) die(cause record.Cause) {
	j.state, j.holdsLine = Dead, j.Ordered && !j.SkipDead && cause != record.Expired
	j.noteEnd(record.Dead)
}

func (m *model) finish(j *modelJob, a *Ack) {
	m.end(j, record.Done)
	delete(m.withResult, a.Of.ID)
	if a.KeepResult > 0 {
		m.withResult[a.Of.ID] = j.scheduling
	}
	if s := j.scheduling; s != nil && a.KeepResult > 0 {
		s.ends, s.result, s.stored = []record.Outcome{record.Done}, append([]byte{}, a.Result...), true
	}
}

// Await asks after the latest receipts.
func (m *model) Await(t *rapid.T) {
	if !m.stepwise {
		t.Skip()
	}
	for _, s := range m.beside.receipts[max(len(m.beside.receipts)-rapid.IntRange(1, 8).Draw(t, "how many"), 0):] {
		end, pending, err := m.q.readEnd(m.ctx, s.id, s.Token)
		must(t, err)
		j := m.jobs[s.id]
		lives, forgotten := j != nil && j.scheduling == s && j.state != Dead, end.Outcome == 0 && m.beside.historyTrimmed && !s.stored
		if pending != lives || !lives && !forgotten && !slices.Contains(s.ends, end.Outcome) {
			t.Fatalf("got %+v, pending: %t, for %+v, which lives: %t", end, pending, s, lives)
		}
		if !bytes.Equal(end.Result, s.result) || (end.Result == nil) != (s.result == nil) {
			t.Fatalf("got the result %q for %+v", end.Result, s)
		}
		s.stored = s.stored || pending
	}
}
