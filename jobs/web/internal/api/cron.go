package api

import (
	"net/http"

	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/internal/view/input"
	"github.com/dueq-go/dueq/jobs"
)

// listCrons answers with all recurring jobs, unless it is given a limit or a cursor.
func listCrons(c *call) (answer, error) {
	cursor, hasCursor := c.params["cursor"]
	limit := 0
	if hasCursor {
		limit = defaultLimit
	}
	if err := c.param("limit", input.Number(&limit, 1, maxLimit)); err != nil {
		return nil, err
	}
	page, err := c.admin.Crons(c.ctx, cursor, limit)
	return ok(struct {
		Cron []view.Cron `json:"cron"`
		Next string      `json:"next,omitempty"`
	}{view.Each(page.Crons, view.CronOf), page.Next}), err
}

func (c *call) noSuchCron() error {
	return problemf(notFound, "the queue %q has no recurring job %q: /v1/cron lists them", c.params["queue"], c.params["name"])
}

func getCron(c *call) (answer, error) {
	info, found, err := c.admin.Cron(c.ctx, c.params["queue"], c.params["name"])
	if err == nil && !found {
		err = c.noSuchCron()
	}
	return ok(view.CronOf(info)), err
}

func setCron(c *call) (answer, error) {
	cron, job := jobs.Cron{Name: c.params["name"]}, jobs.Request{Ref: c.ref()}
	err := view.ReadRequest(&job, c.maxPayload, func(fields input.Fields) error {
		// Each tick has its own key and time.
		for _, name := range []string{"key", "replace", "debounce", "debounce_most", "gather", "unique_for", "at", "in", "start_by"} {
			delete(fields, name)
		}
		return c.read(c.payloadBody(), fields.With(input.Fields{
			"spec": input.Text(&cron.Spec), "zone": input.Text(&cron.Zone), "skip_missed": input.Bool(&cron.SkipMissed), "skip_overlap": input.Bool(&cron.SkipOverlap),
		}))
	})
	if err != nil {
		return nil, err
	}
	info, err := c.client.SetCron(c.ctx, cron, job)
	return ok(view.CronOf(info)), err
}

func removeCron(c *call) (answer, error) {
	if err := c.read(plainBody, nil); err != nil {
		return nil, err
	}
	queue, name, revision := c.params["queue"], c.params["name"], c.params["revision"]
	if revision == "" {
		found, err := c.client.RemoveCron(c.ctx, queue, name)
		return okWith("found", found), err
	}
	found, err := c.admin.RemoveCronIf(c.ctx, queue, name, revision)
	if err == nil && !found {
		err = problemf(changed, "nothing was done: since it was read, the recurring job has been set anew or removed")
	}
	return okWith("found", found), err
}

func runCron(c *call) (answer, error) {
	var revision string
	if err := c.beginChange(plainBody, input.Fields{"revision": input.Text(&revision)}); err != nil {
		return nil, err
	}
	job, made, err := c.client.RunCron(c.ctx, c.params["queue"], c.params["name"], revision)
	switch {
	case err != nil || made:
		return reply(http.StatusCreated, view.Ref(job)), err
	case revision != "":
		return nil, problemf(changed, "nothing was done: since it was read, the recurring job has made a job, or has been set anew or removed")
	default:
		return nil, c.noSuchCron()
	}
}

func pauseCron(c *call) (answer, error)  { return c.setCronPaused(true) }
func resumeCron(c *call) (answer, error) { return c.setCronPaused(false) }

func (c *call) setCronPaused(paused bool) (answer, error) {
	if err := c.read(plainBody, nil); err != nil {
		return nil, err
	}
	found, err := c.admin.PauseCron(c.ctx, c.params["queue"], c.params["name"], paused)
	if err == nil && !found {
		err = c.noSuchCron()
	}
	return noContent, err
}
