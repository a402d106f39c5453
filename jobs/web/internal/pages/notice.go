package pages

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dueq-go/dueq/jobs"
)

const unchanged = "Nothing was changed: "

// notices are the texts of the notices, by name. An address carries only a notice's name and what
// it is about, so a link cannot put sentences on the page.
var notices = map[string]string{
	"paused":         "Paused {queue}. Running jobs finish, and no more start.",
	"resumed":        "Resumed {queue}.",
	"pause-changed":  unchanged + "{queue} was paused or resumed after the page was shown.",
	"limited":        "The limits of {queue} are set.",
	"limits-changed": unchanged + "the limits of {queue} were changed after the page was shown.",

	"due":         "The job is due now.",
	"rescheduled": "The job is rescheduled for {at}.",
	"cancelled":   "The job is cancelled.",
	"deleted":     "The job is deleted.",
	"detached":    "The job is cancelled. Its handler had begun, and is not run again.",
	"running":     unchanged + "the job is running.",
	"job-gone":    unchanged + "the job ended after the page was shown.",
	"job-changed": unchanged + "the job was replaced, moved or run after the page was shown. It is {state} now.",

	"recovered":       "Recovered {jobs}.",
	"workers-changed": unchanged + "other workers have lost their lease, or these were recovered, since the page was shown.",

	"retried-many":    "Retried {jobs} in {queue}.{rest}",
	"deleted-many":    "Deleted {jobs} in {queue}.{rest}",
	"stopped-retried": "Stopped after retrying {jobs} in {queue}. The others are as they were.",
	"stopped-deleted": "Stopped after deleting {jobs} in {queue}. The others are as they were.",

	"cron-run":     "Made a job of {name}, due now. Its ticks stay as they are.",
	"cron-paused":  "Paused {name}. Its ticks make no jobs until it is resumed.",
	"cron-resumed": "Resumed {name}. Its next tick makes a job.",
	"cron-removed": "Removed the recurring job {name} from {queue}.",
	"cron-changed": unchanged + "{name} made a job, or was set anew or removed, after the page was shown.",

	"tag-cancelled": "Cancelled {jobs} with the tag {name}.",
	"tag-changed":   unchanged + "the tag {name} has gained {jobs} since the page was shown.",
}

func notice(query url.Values, zone *time.Location) string {
	numberIn := func(name string) int {
		n, _ := strconv.Atoi(query.Get(name))
		return max(n, 0)
	}
	quoted := func(name string) string { return "“" + clip(48, query.Get(name)) + "”" }
	queue, rest, state := "queue "+quoted("queue"), "", "otherwise"
	if query.Has("paused-group") {
		queue = "group " + quoted("paused-group") + " of " + queue
	}
	if missed := numberIn("of") - numberIn("n"); missed > 0 {
		rest = " Of those counted, " + number(missed) + " had changed meanwhile."
	}
	if slices.Contains(states, jobs.State(query.Get("state"))) {
		state = query.Get("state")
	}
	return strings.NewReplacer(
		"{queue}", queue, "{name}", quoted("about"), "{jobs}", count(numberIn("n"), "job"), "{rest}", rest, "{state}", state,
		"{at}", instant(time.Unix(int64(numberIn("at")), 0).In(zone)),
	).Replace(notices[query.Get("did")])
}
