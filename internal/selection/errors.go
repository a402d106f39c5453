package selection

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/dueq-go/dueq/internal/record"
	"github.com/dueq-go/dueq/internal/store"
)

// An ErrorSummary counts the jobs of one kind whose errors are the same but for numbers, ids and
// addresses.
type ErrorSummary struct {
	// ID selects those jobs, as a filter's ErrorID. A later release may compute another ID for
	// them.
	ID   string `json:"id"`
	Kind string `json:"kind"`
	// Error is their text, with "…" for each part that differs.
	Error    string `json:"error"`
	Dead     int    `json:"dead"`
	Retrying int    `json:"retrying"`
	// PutOff counts the jobs that no worker can take, and that have never failed.
	PutOff int `json:"put_off,omitempty"`
	// Key is the key of one of the jobs.
	Key string `json:"key"`
}

// Jobs returns how many jobs have the error.
func (s ErrorSummary) Jobs() int { return s.Dead + s.Retrying + s.PutOff }

// An ErrorList is the errors of a queue's dead and retrying jobs.
type ErrorList struct {
	// Errors is sorted by the number of jobs, highest first.
	Errors []ErrorSummary `json:"errors"`
	// Others counts the jobs that are in no summary, because 1,000 other errors were met first.
	Others int `json:"others,omitempty"`
	// Sampled says that there were more jobs than the limit, so that the counts may be too low.
	Sampled bool `json:"sampled,omitempty"`
}

const maxErrorSummaries = 1000

// Errors groups a queue's dead, retrying and put-off jobs by kind and cause. With a limit, it reads
// about that many of the latest dead jobs and of the next retrying ones. With 0 it reads them all.
func Errors(ctx context.Context, q store.Whole, limit int) (_ ErrorList, err error) {
	dead := Jobs{Queue: q, State: store.Dead}
	switch {
	case limit < 0:
		return ErrorList{}, record.Invalid("the limit is negative: give a positive one, or 0 for none")
	case limit == 0:
		limit = math.MaxInt - 1
	default:
		if dead.From, err = q.NthLatestDeath(ctx, limit+1); err != nil {
			return ErrorList{}, fmt.Errorf("list jobs: %w", err)
		}
	}
	stats, err := q.Stats(ctx)
	if err != nil {
		return ErrorList{}, fmt.Errorf("list jobs: %w", err)
	}
	sources := []Jobs{dead, {Queue: q, State: store.Retrying}}
	if stats.LastPutOff != (record.ID{}) { // put-off jobs have no index of their own
		sources = append(sources, Jobs{Queue: q, State: store.Scheduled})
	}
	list := ErrorList{Errors: []ErrorSummary{}, Sampled: !dead.From.IsZero()}
	tally := errorTally{}
	for _, source := range sources {
		whole, err := source.sample(ctx, limit+1, func(j *store.Stored) {
			wanted := source.State != store.Scheduled || j.Cause == record.Waiting && !j.HasFailed()
			if wanted && j.ErrorText() != "" && !tally.add(j) {
				list.Others++
			}
		})
		if err != nil {
			return ErrorList{}, err
		}
		list.Sampled = list.Sampled || !whole
	}
	for _, group := range tally {
		group.Error = group.shape.String()
		list.Errors = append(list.Errors, group.ErrorSummary)
	}
	slices.SortFunc(list.Errors, func(a, b ErrorSummary) int {
		return cmp.Or(b.Jobs()-a.Jobs(), cmp.Compare(a.ID, b.ID))
	})
	return list, nil
}

// An errorTally counts jobs by the ID of their error's shape.
type errorTally map[string]*errorGroup

type errorGroup struct {
	ErrorSummary
	shape errorShape
}

// add counts a job. It reports false if the job's error is new and the tally is full.
func (t errorTally) add(j *store.Stored) bool {
	shape := shapeOf(j.Kind, j.ErrorText())
	group := t[shape.ID]
	if group == nil {
		if len(t) == maxErrorSummaries {
			return false
		}
		group = &errorGroup{ErrorSummary{ID: shape.ID, Kind: j.Kind, Key: j.Key}, shape}
		t[shape.ID] = group
	}
	group.shape.Add(shape)
	switch {
	case j.State == store.Dead:
		group.Dead++
	case j.HasFailed():
		group.Retrying++
	default:
		group.PutOff++
	}
	return true
}

// An errorShape is one job's error, or what several errors with one cause have in common. Errors
// have one cause if they differ only in numbers, ids and addresses.
type errorShape struct {
	// ID is the same for all errors of one kind and cause.
	ID string
	// parts are the text's words, and what stands between them.
	parts []string
}

const (
	// differs stands for a part that is not the same in all the errors.
	differs = "…"
	// An error of longError bytes or more may have had its middle cut out, at a place that depends
	// on the length of its ids. So only its first and last endParts parts count.
	longError, endParts = 2000, 40
)

// shapeOf returns the shape of one error.
func shapeOf(kind, text string) errorShape {
	parts := split(text)
	if len(text) >= longError && len(parts) > 2*endParts {
		parts = slices.Concat(parts[:endParts], []string{" " + differs + " "}, parts[len(parts)-endParts:])
	}
	common := append([]byte(kind), 0)
	for i, part := range parts {
		if varies(part) && !isStatus(parts, i) {
			part = differs
		}
		common = append(common, part...)
	}
	sum := sha256.Sum256(common)
	return errorShape{ID: hex.EncodeToString(sum[:6]), parts: parts}
}

// Add folds in another error with the same ID.
func (s *errorShape) Add(other errorShape) {
	for i := range min(len(s.parts), len(other.parts)) {
		if s.parts[i] != other.parts[i] {
			s.parts[i] = differs
		}
	}
}

// String returns the text, with "…" for each part that differs.
func (s *errorShape) String() string { return strings.Join(s.parts, "") }

func isAlphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// split cuts text into words and the gaps between them. A word may have punctuation inside, as an
// id or an address does.
func split(text string) (parts []string) {
	for text != "" {
		end := 0
		for end < len(text) && !isAlphanumeric(text[end]) {
			end++
		}
		if end == 0 {
			end = wordLength(text)
		}
		parts, text = append(parts, text[:end]), text[end:]
	}
	return parts
}

func wordLength(text string) (length int) {
	inner := "-_.:@+"
	if strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") {
		inner += "/?&=%#~"
	}
	for i := range len(text) {
		if isAlphanumeric(text[i]) {
			length = i + 1
		} else if strings.IndexByte(inner, text[i]) < 0 {
			break
		}
	}
	return length
}

// varies reports whether a part is a number, an id, or the address of a mailbox, page or host.
func varies(part string) bool {
	if !isAlphanumeric(part[0]) {
		return false
	}
	dot := strings.LastIndexByte(part, '.')
	domain := part[dot+1:]
	isHost := dot > 0 && domain == strings.ToLower(domain) && (len(domain) <= 3 || slices.Contains(longDomains, domain))
	return isHost || strings.ContainsAny(part, "0123456789@/")
}

var (
	longDomains = []string{"cloud", "example", "info", "internal", "invalid", "local", "shop", "store", "test"}
	statusWords = []string{"answered", "code", "errno", "error", "exit", "http", "responded", "returned", "signal", "sqlstate", "status", "statuscode"}
)

// isStatus reports whether the ith part is a code that names the cause, as in "answered 503", "exit
// status 2" or "404 Not Found".
func isStatus(parts []string, i int) bool {
	const longestCode = 5
	if len(parts[i]) > longestCode {
		return false
	}
	if i >= 2 && slices.Contains(statusWords, strings.ToLower(parts[i-2])) {
		return true
	}
	code, _ := strconv.Atoi(parts[i])
	firstWord, _, _ := strings.Cut(http.StatusText(code), " ")
	return firstWord != "" && i+2 < len(parts) && parts[i+2] == firstWord
}
