package jobfile

import (
	"context"
	"errors"
	"slices"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/jobs"
)

// The limits on the rows that are stored in one call.
const (
	BatchRows  = 500
	batchBytes = 1 << 20
)

const maxDuplicateLines = 10

// ErrInterrupted is the error of an import or export whose context ended.
var ErrInterrupted = errors.New("interrupted")

// An Importer checks rows and stores them.
type Importer struct {
	Client *jobs.Client
	// Settings are the rows that hold a setting instead of a job.
	Settings []*admin.Setting
	// Replace lets a row replace the job that its key already has, or an existing setting.
	Replace  bool
	Bookmark Bookmark
	Tally    Tally
	// DuplicateLines are the line numbers of the first rows whose keys already had a job.
	DuplicateLines []int
	// Refused is called for each row that Redis refuses. The other rows are stored.
	Refused func(*RowError)
}

// A Tally counts what became of the rows that were stored.
type Tally struct {
	Created   int `json:"created"`
	Duplicate int `json:"duplicate"`
	Replaced  int `json:"replaced"`
	Gathered  int `json:"gathered,omitempty"`
}

// Check returns a [*RowError] if the client would refuse the row. It does not call Redis.
func (im *Importer) Check(row *Row) (err error) {
	switch a := admin.New(im.Client); {
	case row.Setting != nil:
		err = a.CheckSetting(row.Setting)
	case row.isNew():
		err = a.CheckRequest(row.Request())
	default:
		err = a.CheckJob(row.Info)
	}
	if err != nil {
		return &RowError{Line: row.Line, Err: err}
	}
	return nil
}

// Store applies the settings, and stores the spool's rows from the bookmark on. It calls stored with
// the size of each batch. Call [Bookmark.Open] first.
func (im *Importer) Store(ctx context.Context, spool *Spool, stored func(rows int)) error {
	apply := func(beforeJobs bool) error {
		some := slices.DeleteFunc(slices.Clone(im.Settings), func(s *admin.Setting) bool { return s.ComesBeforeJobs() != beforeJobs })
		return admin.New(im.Client).ApplySettings(ctx, some, im.Replace)
	}
	if err := apply(true); err != nil {
		return err
	}
	if err := im.storeJobs(ctx, spool, stored); err != nil {
		return err
	}
	return apply(false)
}

func (im *Importer) storeJobs(ctx context.Context, spool *Spool, stored func(rows int)) error {
	var (
		batch []Row
		size  int
	)
	flush := func() error {
		if ctx.Err() != nil {
			return ErrInterrupted
		}
		// Let the call finish even after a signal, so that no job's outcome is unknown.
		if err := im.storeBatch(context.WithoutCancel(ctx), batch); err != nil {
			return err
		}
		stored(len(batch))
		im.Bookmark.done += len(batch)
		batch, size = batch[:0], 0
		return nil
	}
	for row, err := range spool.Rows(im.Bookmark.done) {
		isFull := len(batch) == BatchRows || size >= batchBytes
		if err == nil && len(batch) > 0 && (isFull || row.isNew() != batch[0].isNew()) {
			err = flush()
		}
		if err != nil {
			return err
		}
		if row.Key == "" {
			row.Key = im.Bookmark.key(im.Bookmark.done + len(batch))
		}
		batch, size = append(batch, row), size+len(row.Payload)+len(row.Original)
		for _, saved := range row.Saved {
			size += len(saved.Value)
		}
	}
	if len(batch) == 0 {
		return nil
	}
	return flush()
}

// storeBatch stores rows that are all new, or all to be restored.
func (im *Importer) storeBatch(ctx context.Context, batch []Row) (err error) {
	var receipts []jobs.Receipt
	if batch[0].isNew() {
		requests := make([]jobs.Request, len(batch))
		for i := range batch {
			requests[i] = batch[i].Request()
			requests[i].Replace = im.Replace && requests[i].Debounce == nil // a debounce replaces in its own way
		}
		receipts, err = im.Client.Schedule(ctx, requests...)
	} else {
		infos := make([]jobs.Info, len(batch))
		for i := range batch {
			infos[i] = batch[i].Info
		}
		receipts, err = im.Client.Restore(ctx, infos, jobs.RestoreConfig{Replace: im.Replace})
	}
	refusal := record.RefusalOfOneJob(err)
	for i, r := range receipts {
		switch r.Status {
		case "":
			if refusal != nil {
				im.Refused(&RowError{Line: batch[i].Line, Err: refusal})
			}
		case jobs.Created:
			im.Tally.Created++
		case jobs.Duplicate:
			im.Tally.Duplicate++
			if len(im.DuplicateLines) < maxDuplicateLines {
				im.DuplicateLines = append(im.DuplicateLines, batch[i].Line)
			}
		case jobs.Replaced:
			im.Tally.Replaced++
		case jobs.Gathered:
			im.Tally.Gathered++
		}
	}
	if refusal != nil {
		return nil
	}
	return err
}
