package api

import (
	_ "embed" // for openapi.yaml
	"net/http"

	"github.com/dueq-go/dueq/internal/admin"
	"github.com/dueq-go/dueq/internal/view"
	"github.com/dueq-go/dueq/internal/view/input"
)

func listWorkers(c *call) (answer, error) {
	workers, err := c.admin.Workers(c.ctx)
	return okWith("workers", workers), err
}

func listActivity(c *call) (answer, error) {
	limit := defaultLimit
	if err := c.param("limit", input.Number(&limit, 1, admin.KeepActivity)); err != nil {
		return nil, err
	}
	entries, err := c.admin.Activity(c.ctx, limit)
	return okWith("activity", entries), err
}

func getStatus(c *call) (answer, error) {
	leader, err := c.admin.Leader(c.ctx)
	return ok(struct {
		view.Build
		Leader string `json:"leader,omitempty"`
	}{view.ThisBuild(), leader}), err
}

//go:embed openapi.yaml
var openAPI []byte

func getOpenAPI(*call) (answer, error) {
	return func(w http.ResponseWriter) {
		w.Header().Set("Content-Type", "application/yaml")
		_, _ = w.Write(openAPI) // it fails only if the caller has gone
	}, nil
}
