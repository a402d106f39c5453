package store

import (
	"cmp"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

// An entry is a Job as schedule.lua takes it.
type entry struct {
	kind, ticket string
	when         When
	body         []byte
	option       *scheduleOption
	how          admissionFlags
	origin       string
	timeout      time.Duration // of its wait for a tag

	// These are for repeats: see repeat.go.
	wasSent     bool
	unconfirmed *Receipt // the answer to an attempt that replicas did not confirm
	unanswered  []string // the origins of earlier calls that this call repeats
}

func newEntry(j Job, limits record.Limits) entry { return newEntryAt(j, limits, record.NewStamp()) }

func newEntryAt(j Job, limits record.Limits, stamp string) entry {
	e := entry{kind: j.Kind, ticket: stamp + string(j.Lane()) + j.Kind + "\t" + j.Key, when: j.When, how: j.how}
	e.origin, j.HasSteps = e.ticket[:record.OriginSize], len(j.Steps) > 0 || j.Gather
	var external []byte
	if j.gathers() {
		external, j.Payload = j.Payload, nil
	} else {
		external = j.SplitPayload()
	}
	if j.Restored {
		e.how |= alwaysFits
	}
	if j.Format() == record.PlainFormat {
		j.Place = record.Place{}
	} else {
		j.Place.Birth = cmp.Or(j.Place.Birth, e.ticket[:record.StampSize])
		e.origin = j.Place.Birth[:record.OriginSize]
	}
	if j.After != "" && !j.Dead {
		e.timeout = cmp.Or(j.AfterTimeout, record.DefaultAfterTimeout)
	}
	if external != nil || j.Replace || j.Dead || j.StartWithin > 0 || j.HasFailed() || j.Format() != record.PlainFormat {
		e.option = &scheduleOption{
			Format: int(j.Format()), Replace: j.Replace, Debounce: j.debounces(), DeadlineIsDelay: j.StartWithin > 0, Dead: j.Dead, Died: -1, Payload: external,
		}
		e.option.Steps = record.PackSteps(j.Steps)
		if j.debounces() {
			e.when = e.when.Add(j.Debounce.Quiet)
		}
		if j.gathers() {
			e.option.Gather = limits.Gathered()
		}
		if !j.Died.IsZero() {
			e.option.Died = record.CeilMillis(j.Died)
		}
		if j.StartWithin > 0 {
			j.StartBy = time.UnixMilli(j.StartWithin.Milliseconds())
		}
	}
	e.body = j.AppendBody(make([]byte, 0, 4+max(len(j.Payload)-j.ExternalPayloadSize, 0)))
	return e
}

// external returns the payload that is stored externally, if there is one.
func (e *entry) external() []byte {
	if e.option == nil {
		return nil
	}
	return e.option.Payload
}

func (e *entry) size() int {
	if e.option == nil {
		return len(e.ticket) + len(e.body)
	}
	return len(e.ticket) + len(e.body) + len(e.option.Payload) + len(e.option.Steps)
}
