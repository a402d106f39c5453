package check

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"
)

// A Time is microseconds since 1970, or a length in microseconds. All processes
// of a run, Redis too, read one machine's clock.
type Time int64

const (
	millisecond Time = 1000
	second           = 1000 * millisecond
)

// A Line is one line of a journal: "event at job time number word".
//
//	offer      a call to schedule begins; Time is the earliest that the job may run
//	answer     it ends; Word is "refused", "unknown", or "=" and the job's key
//	cancel     the first call to cancel begins
//	cancelled  one is answered; Word is the state that the job was in, or "absent"
//	start      a handler begins; Time is the due time, Number the attempt, Word "intact" or "corrupt"
//	end        it returns; Number is its start's line, Word the outcome, Time the earliest for a retry
//	up         a process has started; Number is its id in the system
//	lead       a mover has taken the lock
//	claim      comes before a start; Time is when the job was taken, as its handler is told, Number the µs since its worker got it
//	deadline   comes before an offer; Time is the deadline that it gives
//	urgent     the same, for an urgent job
//	limited    the same, for a job of the limited queue
//	group      the same, for a job that is unique and has a group; Number is the group, Word "ordered" if it is
//	limits     that queue's are set or, with the Word "groups", those of every group;
//	           Job is the concurrency, Time the interval of the rate, Number the burst
//	paused     a call to pause it, or the group in Word, is answered; Time is the earliest that a timed pause ends
//	resume     the first call to resume it begins
//	cron       a job is set to recur; Job is its number, Time its first tick, Number its period in seconds, Word "skip" if it skips missed ticks
//	uncron     the first call to remove that begins
//	cronpause  the first call to pause it begins; cronpaused, that is answered
//	cronresume the first call to resume it begins; cronresumed, that is answered
//	debounce   a debounced call begins; Job is ten times its key, plus the version of its payload
//	debounced  it is confirmed
//	index      is start for such a job
//	summary    comes before an offer, for a job that is to run after its campaign
//	member     a member of a campaign is confirmed
//	step       a run of it has passed its step; Number is the value
//	waited     and its wait; Number is the signal's value, or 0
//	finish     and all the rest
//	signal     its signal is answered; Word is how
//	result     a wait for it has ended; Number is its result, or -1
//	php        comes before an offer, for a job that PHP schedules and runs
//	row        comes before an offer, for a job that goes through the outbox; "refused" then is a rollback
//	subscribe  the calls that schedule a chain begin; unsubscribe, its cancel begins
//	unsubscribed  that is answered; Word is whether it found a job
//	renew      a round of it runs; Time is its due time, Number the round, Word its idempotency key
//	lapsed     it has ended by itself
//	item       a call that is gathered is confirmed; Job is its key, Number its item
//	digest     a run of that key begins, and digested, it is done; Time is its first due time, Word its items
//	lot        comes before an offer; Number is the lot with which the job will be cancelled
//	bulk       a call to cancel a lot begins; Job is the lot
//	bulked     it ends; Number is the count that it returned, Word "ok" or "error"
type Line struct {
	Event  string
	At     Time
	Job    int
	Time   Time
	Number int
	Word   string
}

// ReadJournal calls each for every whole line of a journal.
func ReadJournal(dir fs.FS, name string, each func(Line) error) error {
	return readLines(dir, name, func(f []string) error {
		if len(f) != 6 {
			return fmt.Errorf("%d fields, want 6", len(f))
		}
		n, err := numbers(f[1:5])
		if err != nil {
			return err
		}
		return each(Line{f[0], Time(n[0]), int(n[1]), Time(n[2]), int(n[3]), f[5]})
	})
}

type history struct {
	jobs      map[int]*job
	faults    []fault // without those that only make things slow
	failovers []fault
	dead      map[string]death // by key
	keys      []string
	movers    map[string]bool // by place

	limits, groupLimits limits
	pauses              map[string][]pause // by group, or "-" for the limited queue
	debounced           map[int]*debouncedKey
	crons               map[int]*cron
	lots                map[int]*lot
	members             map[int]*member
	chains              map[int]*chain
	digests             map[int]*digestKey

	lives     map[string]life // by process
	terms     []term
	sightings map[int][]sighting // by process id
}

type death struct {
	cause string
	at    Time
}

type job struct {
	id        int
	key       string // set once it is accepted
	notBefore Time
	calls     []call
	cancel    *call
	runs      []*run

	lot, group                         int
	ordered, summary, viaOutbox, inPHP bool
	urgent, limited                    bool
	firstDeadline, lastDeadline        Time // each offer gives its own
}

// A call is a producer's. It has no answer if the producer ended first.
type call struct {
	process  string
	from, to Time
	answer   string
}

type run struct {
	process                string
	start, end, due, retry Time
	claimed, inWorker      Time
	id, attempt            int
	outcome                string // "" if its process died first
	corrupt                bool
}

// A fault is a line of the fault log: "kind process from to".
type fault struct {
	kind, process string
	from, to      Time
}

// role is "worker" for the process "worker2.5", which is the fifth life of the second worker.
func (f fault) role() string { return strings.TrimRight(f.process, "0123456789.") }

// onlySlows reports whether f is of a kind that excuses nothing.
func (f fault) onlySlows() bool {
	return f.kind == "delay" || f.kind == "throttle" || f.kind == "starve"
}

func (f fault) String() string { return f.role() + " " + f.kind }

func read(dir fs.FS) (*history, error) {
	h := &history{jobs: map[int]*job{}, dead: map[string]death{}, movers: map[string]bool{},
		pauses: map[string][]pause{}, debounced: map[int]*debouncedKey{}, members: map[int]*member{},
		chains: map[int]*chain{}, digests: map[int]*digestKey{},
		crons: map[int]*cron{}, lots: map[int]*lot{}, lives: map[string]life{}, sightings: map[int][]sighting{}}
	journals, err := fs.Glob(dir, "*.journal")
	if err != nil {
		return nil, err
	}
	for _, name := range journals {
		if err := h.readJournal(dir, name); err != nil {
			return nil, err
		}
	}
	return h, errors.Join(
		readLines(dir, FaultLog, func(f []string) error {
			if len(f) != 4 {
				return fmt.Errorf("%d fields, want 4", len(f))
			}
			n, err := numbers(f[2:])
			if line := (fault{f[0], f[1], Time(n[0]), Time(n[1])}); line.kind == "failover" {
				h.failovers = append(h.failovers, line)
			} else {
				h.faults = append(h.faults, line)
			}
			return err
		}),
		readLines(dir, PoolLog, func(f []string) error {
			if len(f) != 3 {
				return fmt.Errorf("%d fields, want 3", len(f))
			}
			n, err := numbers(f)
			h.sightings[int(n[2])] = append(h.sightings[int(n[2])], sighting{Time(n[0]), Time(n[1])})
			return err
		}),
		readLines(dir, Scan, func(f []string) error {
			switch {
			case len(f) == 4 && f[0] == "dead":
				n, err := numbers(f[3:])
				h.dead[f[1]] = death{f[2], Time(n[0])}
				return err
			case len(f) == 2 && f[0] == "key":
				h.keys = append(h.keys, f[1])
			default:
				return errors.New(`want "dead KEY CAUSE TIME" or "key NAME"`)
			}
			return nil
		}))
}

func (h *history) readJournal(dir fs.FS, name string) error {
	// A PHP process adds its id to the name of the process that it belongs to.
	process, _, _ := strings.Cut(strings.TrimSuffix(name, path.Ext(name)), "-")
	if strings.HasPrefix(process, "mover") {
		h.movers[place(process)] = true
	}
	open, lines, claim := map[int]*run{}, 0, Line{}
	return ReadJournal(dir, name, func(l Line) error {
		lines++
		if h.readSetting(process, l) || h.readMember(l) || h.readRenewal(process, l) {
			return nil
		}
		begin := func() *run {
			open[lines] = &run{
				process: process, id: l.Job, claimed: claim.Time, inWorker: Time(claim.Number),
				start: l.At, due: l.Time, attempt: l.Number, corrupt: l.Word != "intact",
			}
			return open[lines]
		}
		switch {
		case l.Event == "claim":
			claim = l
		case l.Event == "start":
			j := h.job(l.Job)
			j.runs = append(j.runs, begin())
		case l.Event == "index":
			k := h.debouncedKey(l.Job)
			k.runs = append(k.runs, begin())
		case l.Event == "end" && open[l.Number] != nil:
			r := open[l.Number]
			r.end, r.retry, r.outcome = l.At, l.Time, strings.Clone(l.Word)
			delete(open, l.Number)
		default:
			return h.readCall(process, l)
		}
		return nil
	})
}

func (h *history) job(id int) *job {
	if h.jobs[id] == nil {
		h.jobs[id] = &job{id: id}
	}
	return h.jobs[id]
}

// readCall takes a producer's line about a job.
func (h *history) readCall(process string, l Line) error {
	switch j := h.job(l.Job); {
	case l.Event == "offer":
		if len(j.calls) == 0 {
			j.notBefore = l.Time
		}
		j.calls = append(j.calls, call{process: process, from: l.At})
	case l.Event == "answer" && len(j.calls) > 0:
		c := &j.calls[len(j.calls)-1]
		c.to, c.answer = l.At, l.Word
		if key, accepted := strings.CutPrefix(l.Word, "="); accepted {
			j.key = key
		}
	case l.Event == "cancel":
		j.cancel = &call{process: process, from: l.At}
	case l.Event == "cancelled" && j.cancel != nil:
		j.cancel.to, j.cancel.answer = l.At, l.Word
	case l.Event == "deadline":
		j.firstDeadline, j.lastDeadline = cmp.Or(j.firstDeadline, l.Time), l.Time
	case l.Event == "urgent":
		j.urgent = true
	case l.Event == "limited":
		j.limited = true
	case l.Event == "summary":
		j.summary = true
	case l.Event == "php":
		j.inPHP = true
	case l.Event == "row":
		j.viaOutbox = true
	case l.Event == "lot":
		j.lot = l.Number
		h.lot(l.Number).jobs[j.id] = j
	case l.Event == "group":
		j.group, j.ordered = l.Number, l.Word == "ordered"
	default:
		return fmt.Errorf("%q is unknown, or ends what never began", l.Event)
	}
	return nil
}

// readSetting takes l, and reports true, if it is about no job.
func (h *history) readSetting(process string, l Line) bool {
	switch pauses := h.pauses[l.Word]; {
	case l.Event == "limits" && l.Word == "groups":
		h.groupLimits = limits{concurrency: l.Job, burst: l.Number, interval: l.Time}
	case l.Event == "limits":
		h.limits = limits{concurrency: l.Job, burst: l.Number, interval: l.Time}
	case l.Event == "paused":
		h.pauses[l.Word] = append(pauses, pause{l.At, cmp.Or(l.Time, math.MaxInt64)})
	case l.Event == "resume" && len(pauses) > 0:
		pauses[len(pauses)-1].to = min(pauses[len(pauses)-1].to, l.At)
	case l.Event == "debounce":
		k := h.debouncedKey(l.Job)
		k.calls, k.last = append(k.calls, call{process: process, from: l.At}), l.Job
	case l.Event == "debounced" && len(h.debouncedKey(l.Job).calls) > 0:
		calls := h.debouncedKey(l.Job).calls
		calls[len(calls)-1].to = l.At
	case l.Event == "cron":
		h.crons[l.Job] = &cron{first: l.Time, period: Time(max(l.Number, 1)) * second, skipMissed: l.Word == "skip"}
	case l.Event == "uncron" && h.crons[l.Job] != nil:
		h.crons[l.Job].removed = l.At
	case strings.HasPrefix(l.Event, "cron") && h.crons[l.Job] != nil:
		h.crons[l.Job].notePause(l)
	case l.Event == "bulk":
		lot := h.lot(l.Job)
		lot.cancels = append(lot.cancels, bulkCancel{call: call{process: process, from: l.At}})
	case l.Event == "bulked" && len(h.lot(l.Job).cancels) > 0:
		cancels := h.lot(l.Job).cancels
		c := &cancels[len(cancels)-1]
		c.to, c.answer, c.count = l.At, l.Word, l.Number
	case l.Event == "up":
		h.lives[process] = life{pid: l.Number, began: l.At}
	case l.Event == "lead":
		h.terms = append(h.terms, term{process: process, from: l.At})
	default:
		return false
	}
	return true
}

// readLines drops a last line that has no end: its writer was killed, or is still writing.
func readLines(dir fs.FS, name string, each func(fields []string) error) error {
	file, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	r := bufio.NewReaderSize(file, 64<<10)
	for n := 1; ; n++ {
		line, err := r.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = each(strings.Fields(line))
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", name, n, err)
		}
	}
}

func numbers(fields []string) (n [4]int64, err error) {
	for i, f := range fields {
		if n[i], err = strconv.ParseInt(f, 10, 64); err != nil {
			break
		}
	}
	return n, err
}
