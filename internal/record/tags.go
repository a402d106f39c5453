package record

import (
	"fmt"
	"time"
)

// MaxTags is how many tags a job can have.
const MaxTags = 8

// ErrTagsRefused is the error for a duplicate whose tags cannot be added to the job that has its key.
// Only Redis can detect this, so it is not an ErrInvalid.
var ErrTagsRefused = fmt.Errorf("the key has a job, which is kept and cannot take these tags: "+
	"it would have over %d, or it is to run after one of them; replace that job", MaxTags)

// DefaultAfterTimeout is how long a job waits for a tag, unless it says otherwise.
const DefaultAfterTimeout = 30 * 24 * time.Hour

// CheckTag checks a tag, which has the limits of a key.
func (l Limits) CheckTag(tag string) error { return l.checkKey("tag", "one, such as campaign:7", tag) }

// A TagOrder finds the order in which to store jobs, so that each job comes after the jobs whose
// tag it waits for. The zero TagOrder is ready.
type TagOrder struct {
	waitsFor map[string][]string // by tag, the tags that its jobs wait for
	depths   map[string]int
}

// Add notes a job's tags, and the tag that it is to run after. Call it for all jobs before Depth.
func (o *TagOrder) Add(after string, tags []string) {
	if o.waitsFor == nil {
		o.waitsFor, o.depths = map[string][]string{}, map[string]int{}
	}
	for _, tag := range tags {
		if waits := o.waitsFor[tag]; after != "" && (len(waits) == 0 || waits[len(waits)-1] != after) {
			o.waitsFor[tag] = append(waits, after)
		}
	}
}

// Depth returns the rank of a job that is to run after a tag, or 0 for "". Lower ranks are stored
// first.
func (o *TagOrder) Depth(after string) int {
	if after != "" && o.depths[after] == 0 {
		o.depths[after] = 1 // set first, so that a cycle ends the recursion
		for _, earlier := range o.waitsFor[after] {
			o.depths[after] = max(o.depths[after], o.Depth(earlier)+1)
		}
	}
	return o.depths[after]
}
