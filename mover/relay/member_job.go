package relay

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
	"github.com/dueq-go/dueq/mover/relay/internal/foreignset"
)

const (
	// memberHeader is a header on each job whose key is a member's id. Members can share an id, so
	// the header has the fingerprint of the member that the job came from.
	memberHeader = "dueq-member"

	maxMemberInKey  = 100 // bytes; a longer member is hashed
	hashSize        = 32
	fingerprintSize = foreignset.MaxScoreSize + 1 + hashSize/2
	// minKeyLimit has room for the longest key that cannot be shortened.
	minKeyLimit = hashSize + 1 + fingerprintSize
)

// A memberReader turns members into jobs.
type memberReader struct {
	format  Format
	kind    string
	keyPath []string
	limits  record.Limits
}

// A memberJob is the job that was read from a member.
type memberJob struct {
	store.Job
	format      Format
	name        string // the id or the member, which the key starts with
	keyFromPath bool   // the key came from keyPath
}

// read returns a member's job. It never fails: a member that cannot be read becomes a dead job
// whose payload is the whole member.
func (r memberReader) read(m foreignset.Member) memberJob {
	job, err := r.readJob(m)
	if err != nil {
		job = memberJob{name: string(m.Bytes), Job: store.Job{
			ID: record.ID{Kind: r.kind}, Dead: true,
			Record: record.Record{Cause: record.Unreadable, Error: err.Error(), Payload: m.Bytes},
		}}
	}
	job.When.At = m.Due
	if job.Key == "" {
		job.Key = fitKey(job.name, min(maxMemberInKey, r.limits.Key-1-len(m.Score))) + "@" + m.Score
	}
	return job
}

func (r memberReader) readJob(m foreignset.Member) (job memberJob, err error) {
	if err = r.limits.CheckPayload(m.Bytes); err != nil {
		return job, err
	}
	c, err := decode(m.Bytes, r.format)
	if err != nil {
		return job, err
	}
	job.format, job.name, job.Kind, job.Payload = c.format, string(c.bare), r.kind, c.data
	if class, args, ok := c.call(); ok {
		job.Kind, job.Payload = "", args
		if json.Unmarshal(class, &job.Kind) != nil {
			return job, fmt.Errorf("the member's class is %.40s, not a name: fix the producer", class)
		}
		if err = r.limits.CheckName("member's class", job.Kind); err != nil {
			return job, err
		}
	}
	if !bytes.Equal(job.Payload, m.Bytes) {
		job.Original = m.Bytes // the only copy, once the member has left its set
	}
	id := c.lookUp(r.keyPath)
	job.keyFromPath = id != ""
	if !job.keyFromPath {
		id = c.lookUp([]string{"id"})
	}
	if id != "" {
		job.name, job.Key = id, fitKey(id, r.limits.Key)
		job.Headers = map[string]string{memberHeader: fingerprint(m)}
	}
	return job, r.limits.CheckPayload(job.Payload) // JSON can be longer than PHP's form
}

// spareKey returns the key for a member whose usual key is taken by another member's job.
func (r memberReader) spareKey(job memberJob, m foreignset.Member) string {
	return fitKey(job.name, r.limits.Key-1-fingerprintSize) + "@" + fingerprint(m)
}

// fingerprint returns a member's fingerprint, which identifies the member together with its score.
func fingerprint(m foreignset.Member) string { return m.Score + "-" + hash(m.Bytes)[:hashSize/2] }

// fitKey returns text if it is printable and short enough, or else its hash.
func fitKey(text string, limit int) string {
	if text == "" || len(text) > limit || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return hash([]byte(text))
	}
	return text
}

func hash(b []byte) string {
	sum := sha256.Sum256(b)
	return hex.EncodeToString(sum[:hashSize/2])
}
