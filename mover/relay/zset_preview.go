package relay

import (
	"context"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

// A ZsetPreview is what a relay would make of a sorted set.
type ZsetPreview struct {
	// Now is the time on the set's server.
	Now time.Time
	// Members is the set's size, and Due how many of them a relay would take at once.
	Members, Due int
	// First are up to ten members, those that are due first.
	First []MemberPreview
	// Doubt says why some members would stay in the set, or is "".
	Doubt string
}

// A MemberPreview is how one member would be read.
type MemberPreview struct {
	Member []byte
	Score  string // a decimal number, "inf" or "-inf"
	// Due is zero for a score that is in doubt, or so high that its time never comes.
	Due time.Time
	// Format is the one found, or "" if the member cannot be read.
	Format Format
	jobs.Ref
	Payload []byte
	// KeyMissing says that the member has nothing at KeyFrom.
	KeyMissing bool
	// Err is why the job would be dead, or nil.
	Err error
}

// PreviewZset shows what [Zset] would do now, and changes nothing. Look at Due
// before a first run: with a forgotten offset, every member is.
func PreviewZset(ctx context.Context, c *jobs.Client, cfg ZsetConfig) (ZsetPreview, error) {
	z, err := newZsetRelay(c, cfg)
	if err != nil {
		return ZsetPreview{}, err
	}
	view, err := z.set.First(ctx, previewSize)
	if err != nil {
		return ZsetPreview{}, err
	}
	preview := ZsetPreview{Now: view.Now, Members: view.Size, Due: view.Due, Doubt: doubtOf(view)}
	for _, m := range view.Members {
		job := z.reader.read(m)
		preview.First = append(preview.First, MemberPreview{
			Member: m.Bytes, Score: m.ScoreText(), Due: m.Due, Format: job.format, Ref: refOf(z.queue.Name, job.Job), Payload: job.Payload,
			KeyMissing: cfg.KeyFrom != "" && !job.keyed, Err: whyDead(job.Job),
		})
	}
	return preview, nil
}
