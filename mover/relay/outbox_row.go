package relay

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

// parse returns the change that a row asks for. If the row cannot be read, the change is to store
// a dead job with the row's bytes.
func (f *forwarder) parse(row outboxRow) parsedRow {
	p := parsedRow{outboxRow: row, Row: store.Row{Mark: f.marker.mark(&row, f.name, f.server)}}
	var encoded bool
	p.Change, encoded, p.unreadable = f.readRow(&row, p.Mark)
	p.schedules = !slices.Contains([]store.Op{store.OpCancel, store.OpCancelTag, store.OpReschedule, store.OpSignal}, p.Op)
	if p.unreadable == nil && !encoded && p.Job.Gather {
		p.unreadable = record.CheckItems(p.Job.Payload)
	}
	if p.unreadable == nil && !encoded && p.NeedsMemory() {
		p.Job.Payload, p.err = f.store.Codec.Encode(p.Job.Payload)
	}
	switch {
	case p.err != nil || p.unreadable != nil:
	case p.Op == store.OpSchedule:
		p.unreadable = p.Job.Check(f.store.Limits, p.Queue)
	case p.Op == store.OpSignal:
		p.unreadable = store.CheckSignal(f.store.Limits, p.Signal, p.Job.Payload)
	}
	if p.unreadable != nil {
		queue, _ := f.namesIn(row.job)
		p.Change = store.Change{Op: store.OpSchedule, Queue: queue}
		p.Job, p.err = f.deadJob(&p, p.unreadable)
	}
	p.Queue = partFor(p.Queue, p.Job.Key)
	return p
}

// partFor returns the name of the part that has a key, given the name of its queue or of any part.
// From here on, the forwarder treats each part as a queue.
func partFor(queue, key string) string {
	queue = record.WholeName(queue)
	return record.PartName(queue, record.PartOf(key, record.CountParts(queue)))
}

// A marker makes marks. A row's mark identifies it among all rows of all outboxes. The zero marker
// is ready to use.
//
// A mark must stay the same after a database switchover, so it normally leaves out the server. But
// if created_at has only whole seconds, a database of the same name on another server can have an
// identical row. The mark of such a row includes the server on which the row was first seen.
type marker struct {
	// The latest marks that include a server, by their rows' digests. When the newer map is full,
	// the older map is dropped.
	newer, older map[string]string
}

const marksPerMap = 100_000

func (m *marker) mark(row *outboxRow, outbox, server string) string {
	hash := func(parts ...string) string {
		sum := sha256.Sum256([]byte(strings.Join(parts, " ")))
		return base32.StdEncoding.EncodeToString(sum[:15])
	}
	if row.created.Nanosecond() != 0 {
		return hash(outbox, row.digest)
	}
	mark := cmp.Or(m.newer[row.digest], m.older[row.digest], hash(outbox, server, row.digest))
	if m.newer == nil || len(m.newer) == marksPerMap {
		m.newer, m.older = map[string]string{}, m.newer
	}
	m.newer[row.digest] = mark
	return mark
}

// deadJob returns the dead job for a row. The job has a unique key, so that it replaces no other
// job. The key begins with the row's key and "@", so that a search for the row's key finds it.
func (f *forwarder) deadJob(row *parsedRow, why error) (dead store.Job, err error) {
	rowName := fmt.Sprintf("outbox-%d-%.8s", row.id, row.Mark)
	dead = store.Job{ID: record.ID{Kind: unreadableKind, Key: rowName}, Dead: true}
	if _, key := f.namesIn(row.job); key != "" && f.store.Limits.CheckKey(key+"@"+rowName) == nil {
		dead.Key = key + "@" + rowName
	} else if key != "" { // the row's key is too long to add to
		dead.Kind, dead.Key = unreadableKind+"@"+rowName, key
	}
	dead.Cause, dead.Error = record.Unreadable, fmt.Sprintf("row %d of the outbox %s, with the op %.40q: %v", row.id, f.name, row.op, why)
	dead.Payload, err = f.store.Codec.Encode(row.job)
	return dead, err
}

// namesIn returns the queue and the key that a row's job names, as far as they can be read. It
// stops reading at the first damage in the JSON.
func (f *forwarder) namesIn(job []byte) (queue, key string) {
	text, _ := input.Clean(job)
	_ = input.EachMember(text, func(name string, value json.RawMessage) error {
		switch name { // a field that cannot be read stays empty
		case "queue":
			_ = input.Text(&queue)(value)
		case "key":
			_ = input.Key(&key)(value)
		}
		return nil
	})
	if f.store.Limits.CheckQueue(queue) != nil {
		queue = jobs.DefaultQueue
	}
	if f.store.Limits.CheckKey(key) != nil {
		key = ""
	}
	return queue, key
}

// readRow returns the change that a row asks for, and reports whether a codec has already encoded
// the payload. The queue stays "" for a change to a job whose queue the row does not name.
func (f *forwarder) readRow(row *outboxRow, mark string) (c store.Change, encoded bool, err error) {
	limits := f.store.Limits
	text, err := input.Clean(row.job)
	c.Op = store.Op(strings.ToLower(strings.TrimSpace(row.op)))
	switch {
	case row.tooLarge:
		return c, false, fmt.Errorf("its job has %d bytes, over the limit of %d, and is only in the row, which now has the op %s",
			row.size, f.table.maxJob, refusedOp)
	case err != nil:
		return c, false, fmt.Errorf("its job is %w", err)
	}

	var r jobs.Request
	ref := input.Fields{"queue": input.Text(&r.Queue), "kind": input.Text(&r.Kind), "key": input.Key(&r.Key), "formerly": readNames(&c.Formerly)}
	switch c.Op {
	case store.OpSchedule:
		err = view.ReadRequest(&r, limits.Payload, func(fields input.Fields) error {
			return fields.With(ref).With(input.Fields{"encoded": input.Bool(&encoded)}).Read(text)
		})
		r.Queue = cmp.Or(r.Queue, jobs.DefaultQueue)
		if r.Key == "" && r.Debounce == nil && r.UniqueFor == 0 {
			r.Key = mark[:len(record.NewKey())] // the same each time, in case the row is applied again
		}
	case store.OpCancel:
		err = ref.With(input.Fields{"interrupt": input.Bool(&c.Interrupt), "tag": input.Key(&c.Tag)}).Read(text)
		if c.Tag != "" {
			if r.Ref != (jobs.Ref{}) {
				err = cmp.Or(err, errors.New(`it has both a "tag", which spans all queues, and a job's queue, kind or key: give one or the other`))
			}
			return store.Change{Op: store.OpCancelTag, Queue: allQueues, Tag: c.Tag, Interrupt: c.Interrupt}, false, cmp.Or(err, limits.CheckTag(c.Tag))
		}
	case store.OpReschedule:
		var to view.NewTime
		err = ref.With(to.Fields()).Read(text)
		if err == nil && !to.Given {
			err = errors.New(`the new time is missing: give "in" or "at"`)
		}
		r.In, r.At, c.Force = to.In, to.At, to.Force
	case store.OpSignal:
		err = ref.With(view.SignalFields(&c.Signal, &r.Payload)).With(input.Fields{"encoded": input.Bool(&encoded)}).Read(text)
	default:
		err = errors.New("there is no such op: give schedule, cancel, reschedule or signal")
	}
	c.Queue, c.Job = r.Queue, store.Job{ID: record.ID{Kind: r.Kind, Key: r.Key}, When: store.When{At: r.At, In: r.In}, Replace: r.Replace}
	c.Job.Payload, c.Job.Settings = r.Payload, r.Settings
	return c, encoded, cmp.Or(err, limits.CheckQueue(cmp.Or(r.Queue, jobs.DefaultQueue)), limits.CheckName("kind", r.Kind), limits.CheckKey(r.Key), c.Job.When.Check())
}

// maxFormerNames bounds the names in one row.
const maxFormerNames = 100

func readNames(names *[]record.Name) input.Field {
	return input.List(maxFormerNames, func(object json.RawMessage) error {
		var name record.Name
		err := input.Fields{"queue": input.Text(&name.Queue), "kind": input.Text(&name.Kind)}.Read(object)
		*names = append(*names, name)
		return err
	})
}

// countFrom makes a job's delay and deadline count from when its row was written, on Redis's clock.
func countFrom(written time.Time, j *store.Job) {
	switch {
	case j.When.In > 0:
		j.When = store.When{At: written.Add(j.When.In)}
	case j.When.At.IsZero() && j.StartWithin > 0:
		j.When = store.When{At: written.Truncate(time.Millisecond)} // if it were rounded up, the job might have to wait for the mover
	}
}
