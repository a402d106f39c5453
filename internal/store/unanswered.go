package store

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dueq-go/dueq/internal/record"
)

// After a schedule has ended with an unknown outcome, its caller will repeat it. So the store
// remembers the call. A later call with the same key and payload is then taken for that repeat, and
// makes no second job if the first was stored.
const (
	// rememberUnanswered is how long a call is remembered after its latest repeat.
	rememberUnanswered = 10 * time.Minute
	maxUnanswered      = 100_000
	// maxOrigins is how many of a call's latest repeats are remembered, apart from the call itself.
	maxOrigins = 100
)

// unansweredCalls are the schedules whose outcome is unknown, by a digest of their job's identity.
type unansweredCalls struct {
	any atomic.Bool // lets the usual call pass without the lock

	mu     sync.Mutex
	calls  map[string]unansweredCall
	latest time.Time // when the last of them was added
	dir    string    // if set, each call is also a file there
}

type unansweredCall struct {
	content string   // a digest of what the job was to be
	origins []string // of the call and its repeats
	at      time.Time
}

// KeepUnansweredIn makes the store keep its unanswered schedules in a directory too, and loads the
// schedules that are there. It is for a command, whose repeat is another process. Call it before
// scheduling.
func (s *Store) KeepUnansweredIn(dir string) {
	u := &s.unanswered
	u.dir, u.calls, u.latest = dir, map[string]unansweredCall{}, time.Now()
	if !isPrivate(dir) { // there is none until a call has gone unanswered
		return
	}
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		info, err := file.Info()
		text, _ := os.ReadFile(path)
		if words := strings.Fields(string(text)); err == nil && time.Since(info.ModTime()) > rememberUnanswered {
			_ = os.Remove(path)
		} else if err == nil && len(words) > 1 {
			origins := slices.DeleteFunc(words[1:], func(origin string) bool { return len(origin) != record.OriginSize })
			u.calls[file.Name()] = unansweredCall{content: words[0], origins: origins, at: info.ModTime()}
		}
	}
	u.any.Store(len(u.calls) > 0)
}

// isPrivate reports whether dir is a directory that only its owner can use. If another user owns
// it, it is then unreadable rather than a danger.
func isPrivate(dir string) bool {
	info, err := os.Lstat(dir)
	return err == nil && info.IsDir() && (info.Mode().Perm()&0o077 == 0 || runtime.GOOS == "windows")
}

func digest(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}

func (q *Queue) identityOf(j *Job) string { return digest(q.store.Address(), q.prefix, j.Kind, j.Key) }

// contentOf returns a digest of a job. It leaves out what differs between a call and its repeat:
// headers such as a trace's, a codec's nonce, and a time that was computed from the present. A
// replacement's time and settings do count, since changing them is its purpose.
func (q *Queue) contentOf(j *Job) string {
	plain, _ := q.Codec().Decode(j.Payload) // what the codec cannot decode was never encoded
	if plain == nil {
		plain = j.Payload
	}
	if !j.Replace {
		return digest(plain)
	}
	settings := j.Settings
	settings.Headers, settings.Debounce = nil, nil
	return digest(plain, j.When.String(), fmt.Sprint(settings))
}

// unansweredOrigins returns the origins of the earlier calls that j repeats.
func (q *Queue) unansweredOrigins(j *Job) []string {
	u := &q.store.unanswered
	if !u.any.Load() {
		return nil
	}
	u.mu.Lock()
	call, found := u.calls[q.identityOf(j)]
	u.mu.Unlock()
	if !found || time.Since(call.at) > rememberUnanswered || call.content != q.contentOf(j) {
		return nil
	}
	return call.origins
}

// noteAnswered forgets the earlier calls for the keys of jobs.
func (q *Queue) noteAnswered(jobs []Job) {
	u := &q.store.unanswered
	if !u.any.Load() {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for i := range jobs {
		identity := q.identityOf(&jobs[i])
		if _, found := u.calls[identity]; found && u.dir != "" {
			_ = os.Remove(filepath.Join(u.dir, identity)) // it expires anyway
		}
		delete(u.calls, identity)
	}
	if time.Since(u.latest) > rememberUnanswered {
		clear(u.calls)
	}
	u.any.Store(len(u.calls) > 0)
}

// noteFailed remembers a call that has failed, if it or an earlier call may have stored its jobs.
// origins has an item for each job.
func (q *Queue) noteFailed(jobs []Job, origins []string, inDoubt bool) {
	calls := map[string]unansweredCall{}
	for i := range jobs {
		j := &jobs[i]
		all := slices.Clone(q.unansweredOrigins(j))
		if inDoubt && !j.debounces() { // a debounced call is meant to be made again and again
			all = append(all, origins[i])
		}
		if len(all) > maxOrigins {
			all = slices.Delete(all, 1, 2)
		}
		if len(all) > 0 {
			calls[q.identityOf(j)] = unansweredCall{content: q.contentOf(j), origins: all, at: time.Now()}
		}
	}
	if err := q.store.unanswered.add(calls); err != nil {
		q.store.Log.WithError(err).Warn("cannot note that this call went unanswered, so a repeat may run its job twice: first look for it with `dueq job find`")
	}
}

func (u *unansweredCalls) add(calls map[string]unansweredCall) (err error) {
	if len(calls) == 0 {
		return nil
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.calls == nil {
		u.calls = map[string]unansweredCall{}
	}
	for age := rememberUnanswered; len(u.calls) > maxUnanswered; age /= 2 {
		maps.DeleteFunc(u.calls, func(_ string, c unansweredCall) bool { return time.Since(c.at) >= age })
	}
	maps.Copy(u.calls, calls)
	u.latest = time.Now()
	u.any.Store(true)
	if u.dir == "" {
		return nil
	}
	if err = os.MkdirAll(u.dir, 0o700); err == nil && !isPrivate(u.dir) {
		err = fmt.Errorf("%s is open to other users, or is a link: remove it", u.dir)
	}
	for identity, c := range calls {
		if err == nil {
			err = os.WriteFile(filepath.Join(u.dir, identity), []byte(c.content+" "+strings.Join(c.origins, " ")), 0o600)
		}
	}
	return err
}
