package api

import (
	"net/http"
	"slices"
)

// A Route is one operation. openapi.yaml must describe every route.
type Route struct {
	Method, Path string
	// Query names the parameters that it takes. Any other is refused.
	Query []string

	serve func(*call) (answer, error)
}

const (
	queuePath = "/v1/queues/{queue}"
	jobPath   = queuePath + "/jobs/{kind}/{key}"
	cronPath  = queuePath + "/cron/{name}"
)

var routes = []Route{
	{http.MethodPost, queuePath + "/jobs", nil, schedule},
	{http.MethodPost, queuePath + "/jobs/bulk", nil, scheduleMany},
	{http.MethodGet, jobPath, nil, getJob},
	{http.MethodDelete, jobPath, []string{"interrupt", "revision"}, cancelJob},
	{http.MethodPost, jobPath + "/reschedule", nil, rescheduleJob},
	{http.MethodPost, jobPath + "/retry", nil, retryJob},
	{http.MethodPost, jobPath + "/signal", nil, signalJob},
	{http.MethodGet, jobPath + "/result", []string{"token", "wait"}, awaitJob},
	{http.MethodGet, "/v1/find", []string{"key"}, find},

	{http.MethodGet, queuePath + "/jobs", []string{"state", "kind", "key_prefix", "group", "tag", "error", "error_id", "from", "to", "limit", "cursor"}, listJobs},
	{http.MethodPost, queuePath + "/jobs/cancel", nil, cancelMany},
	{http.MethodPost, queuePath + "/jobs/retry", nil, retryMany},
	{http.MethodGet, queuePath + "/errors", nil, listErrors},
	{http.MethodGet, queuePath + "/history", []string{"kind", "key", "limit"}, listHistory},

	{http.MethodGet, "/v1/queues", nil, listQueues},
	{http.MethodGet, queuePath, nil, getQueue},
	{http.MethodPost, queuePath + "/pause", nil, pause},
	{http.MethodPost, queuePath + "/resume", nil, resume},
	{http.MethodPatch, queuePath + "/limits", nil, setLimits},
	{http.MethodGet, queuePath + "/groups", []string{"limit"}, listGroups},
	{http.MethodGet, queuePath + "/groups/{group}", nil, getGroup},

	{http.MethodGet, "/v1/tags/{tag}", nil, getTag},
	{http.MethodPost, "/v1/tags/{tag}/cancel", nil, cancelTag},

	{http.MethodGet, "/v1/cron", []string{"limit", "cursor"}, listCrons},
	{http.MethodGet, cronPath, nil, getCron},
	{http.MethodPut, cronPath, nil, setCron},
	{http.MethodDelete, cronPath, []string{"revision"}, removeCron},
	{http.MethodPost, cronPath + "/run", nil, runCron},

	{http.MethodGet, "/v1/workers", nil, listWorkers},
	{http.MethodGet, "/v1/status", nil, status},
	{http.MethodGet, "/v1/openapi.yaml", nil, describe},
}

// Routes returns the API's operations.
func Routes() []Route { return slices.Clone(routes) }
