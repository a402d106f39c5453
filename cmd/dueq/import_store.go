package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/dueq-go/dueq/cmd/dueq/internal/jobfile"
	"github.com/dueq-go/dueq/jobs"
)

// The bounds of one call.
const (
	importBatch      = 500
	importBatchBytes = 1 << 20
)

// store stores the spool's rows and reports what became of them, also after a failure.
func (im *importer) store(ctx context.Context, spool *jobfile.Spool) error {
	bar := im.newProgress("storing", int64(spool.Len()-im.resume.done), false, true)
	err := im.storeRows(ctx, spool, bar)
	bar.end()
	if err != nil {
		err = fmt.Errorf("stopped after %d of %s: %w; to go on, run the same command with --resume %s",
			im.resume.done, count(spool.Len(), "job"), err, &im.resume)
	}
	t := im.tally
	if im.asJSON {
		return cmp.Or(err, printJSON(im.stdout, t))
	}
	say(im.stdout, "%d created, %d duplicate, %d replaced%s", t.Created, t.Duplicate, t.Replaced, t.skipped())
	return err
}

func (t importTally) skipped() string {
	if t.Bad == 0 {
		return ""
	}
	return ", " + count(t.Bad, "bad row") + " skipped"
}

func (im *importer) storeRows(ctx context.Context, spool *jobfile.Spool, bar *progress) error {
	var (
		batch []jobfile.Row
		size  int
	)
	flush := func() error {
		if ctx.Err() != nil {
			return errInterrupted
		}
		// A signal lets the call finish, so that no job is left in doubt.
		if err := im.storeBatch(context.WithoutCancel(ctx), batch); err != nil {
			return err
		}
		bar.add(len(batch))
		im.resume.done += len(batch)
		batch, size = batch[:0], 0
		return nil
	}
	for row, err := range spool.Rows(im.resume.done) {
		if err == nil && len(batch) > 0 && (len(batch) == importBatch || size >= importBatchBytes || (row.State == "") != (batch[0].State == "")) {
			err = flush()
		}
		if err != nil {
			return err
		}
		if row.Key == "" {
			row.Key = im.resume.key(im.resume.done + len(batch))
		}
		batch, size = append(batch, row), size+len(row.Payload)
	}
	if len(batch) == 0 {
		return nil
	}
	return flush()
}

// storeBatch stores rows that are all new, or all to be restored.
func (im *importer) storeBatch(ctx context.Context, batch []jobfile.Row) (err error) {
	var receipts []jobs.Receipt
	if batch[0].State == "" {
		requests := make([]jobs.Request, len(batch))
		for i := range batch {
			requests[i] = batch[i].Request()
			requests[i].Replace = im.replace
		}
		receipts, err = im.client.Schedule(ctx, requests...)
	} else {
		infos := make([]jobs.Info, len(batch))
		for i := range batch {
			infos[i] = batch[i].Info
		}
		receipts, err = im.client.Restore(ctx, infos, jobs.RestoreConfig{Replace: im.replace})
	}
	for _, r := range receipts {
		switch r.Status {
		case jobs.Created:
			im.tally.Created++
		case jobs.Duplicate:
			im.tally.Duplicate++
		case jobs.Replaced:
			im.tally.Replaced++
		}
	}
	return err
}

// A bookmark is how far an import has come, and the flag that takes it up again.
//
// Rows without a key get theirs from the seed. So when a batch whose outcome was
// unknown is sent again, its jobs are duplicates and not twins.
type bookmark struct {
	done int
	seed uint64 // 0 until the import has begun
	sum  uint32 // of the rows
}

const bookmarkLayout = "%d-%x-%x"

func (*bookmark) Type() string { return "bookmark" }

func (b *bookmark) String() string {
	if b.seed == 0 {
		return ""
	}
	return fmt.Sprintf(bookmarkLayout, b.done, b.seed, b.sum)
}

func (b *bookmark) Set(text string) error {
	if _, err := fmt.Sscanf(text, bookmarkLayout, &b.done, &b.seed, &b.sum); err != nil || b.done < 0 || b.String() != text {
		return errors.New("give the bookmark that the import printed when it stopped")
	}
	return nil
}

// open begins an import, or checks that it is the one to be resumed.
func (b *bookmark) open(spool *jobfile.Spool) error {
	if b.seed == 0 {
		b.seed, b.sum = rand.Uint64()|1, spool.Sum()
	}
	if b.sum != spool.Sum() || b.done > spool.Len() {
		return usagef("--resume is from an import of other rows: give the same file and the same flags as then")
	}
	return nil
}

// key returns the key of the nth row, as long as one that the client generates.
func (b *bookmark) key(n int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d", b.seed, n))
	return base32.StdEncoding.EncodeToString(sum[:10])
}
