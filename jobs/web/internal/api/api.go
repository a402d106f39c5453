// Package api is the JSON API under /v1. Package web decides who may call it.
package api

import (
	"encoding/json"
	"net/http"

	"github.com/dueq-go/dueq/jobs"
)

// New returns the API's handler.
func New(*jobs.Client) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		problemOf(problemf(noRoute, "there is no such route")).write(w)
	})
}

func writeJSON(w http.ResponseWriter, status int, contentType string, body any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the caller has gone
}
