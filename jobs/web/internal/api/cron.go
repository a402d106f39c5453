package api

import (
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/jobs"
)

func listCrons(c *call) (answer, error) {
	crons, err := c.client.Crons(c.ctx)
	return ok(struct {
		Cron []view.Cron `json:"cron"`
	}{view.Each(crons, view.CronOf)}), err
}

func setCron(c *call) (answer, error) {
	cron, job := jobs.Cron{Name: c.params["name"]}, jobs.Request{}
	err := c.read(c.payloadBody(), fields{
		"spec": text(&cron.Spec), "zone": text(&cron.Zone), "skip_missed": boolean(&cron.SkipMissed), "skip_overlap": boolean(&cron.SkipOverlap),
		"start_within": length(&job.StartWithin),
	}.with(c.jobFields(&job)))
	if err != nil {
		return nil, err
	}
	info, err := c.client.SetCron(c.ctx, cron, job.CronJob())
	return ok(view.CronOf(info)), err
}

func removeCron(c *call) (answer, error) {
	if err := c.read(plainBody, nil); err != nil {
		return nil, err
	}
	found, err := c.client.RemoveCron(c.ctx, c.params["queue"], c.params["name"])
	return ok(struct {
		Found bool `json:"found"`
	}{found}), err
}
