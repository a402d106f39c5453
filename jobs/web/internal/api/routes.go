package api

import (
	"net/http"
	"slices"

	"github.com/dueq-go/dueq/jobs/web/internal/access"
)

// A Route is one operation. openapi.yaml must describe every route.
type Route struct {
	Method, Path string
	// Needs is a set of roles. A caller needs one of them.
	Needs access.Roles
	// Query names the query parameters that the route takes. Any other parameter is refused.
	Query []string

	serve func(*call) (answer, error)
}

const (
	queuePath = "/v1/queues/{queue}"
	jobPath   = queuePath + "/jobs/{kind}/{key}"
	cronPath  = queuePath + "/cron/{name}"
)

const anyRole = access.Produce | access.Read

var routes = []Route{
	{http.MethodPost, queuePath + "/jobs", access.Produce, nil, schedule},
	{http.MethodPost, queuePath + "/jobs/bulk", access.Produce, nil, scheduleMany},
	{http.MethodGet, jobPath, anyRole, nil, getJob},
	{http.MethodDelete, jobPath, access.Produce, []string{"interrupt", "revision"}, cancelJob},
	{http.MethodPost, jobPath + "/reschedule", access.Produce, nil, rescheduleJob},
	{http.MethodPost, jobPath + "/retry", access.Produce, nil, retryJob},
	{http.MethodPost, jobPath + "/signal", access.Produce, nil, signalJob},
	{http.MethodGet, jobPath + "/result", anyRole, []string{"token", "wait"}, awaitJob},
	{http.MethodGet, "/v1/find", access.Read, []string{"key"}, find},

	{http.MethodGet, queuePath + "/jobs", access.Read, []string{"state", "kind", "key_prefix", "group", "tag", "error", "error_id", "from", "to", "limit", "cursor"}, listJobs},
	{http.MethodPost, queuePath + "/jobs/cancel", access.Operate, nil, cancelMany},
	{http.MethodPost, queuePath + "/jobs/retry", access.Operate, nil, retryMany},
	{http.MethodGet, queuePath + "/errors", access.Read, nil, listErrors},
	{http.MethodGet, queuePath + "/history", access.Read, []string{"kind", "key", "limit"}, listHistory},

	{http.MethodGet, "/v1/queues", access.Read, nil, listQueues},
	{http.MethodGet, queuePath, access.Read, nil, getQueue},
	{http.MethodPost, queuePath + "/pause", access.Operate, nil, pause},
	{http.MethodPost, queuePath + "/resume", access.Operate, nil, resume},
	{http.MethodPatch, queuePath + "/limits", access.Operate, nil, setLimits},
	{http.MethodGet, queuePath + "/groups", access.Read, []string{"limit"}, listGroups},
	{http.MethodGet, queuePath + "/groups/{group}", access.Read, nil, getGroup},

	{http.MethodGet, "/v1/tags/{tag}", access.Read, nil, getTag},
	{http.MethodPost, "/v1/tags/{tag}/cancel", access.Operate, nil, cancelTag},

	{http.MethodGet, "/v1/cron", access.Read, []string{"limit", "cursor"}, listCrons},
	{http.MethodGet, cronPath, access.Read, nil, getCron},
	{http.MethodPut, cronPath, access.Operate, nil, setCron},
	{http.MethodDelete, cronPath, access.Operate, []string{"revision"}, removeCron},
	{http.MethodPost, cronPath + "/run", access.Operate, nil, runCron},
	{http.MethodPost, cronPath + "/pause", access.Operate, nil, pauseCron},
	{http.MethodPost, cronPath + "/resume", access.Operate, nil, resumeCron},

	{http.MethodGet, "/v1/workers", access.Read, nil, listWorkers},
	{http.MethodGet, "/v1/activity", access.Read, []string{"limit"}, listActivity},
	{http.MethodGet, "/v1/status", anyRole, nil, getStatus},
	{http.MethodGet, "/v1/openapi.yaml", anyRole, nil, getOpenAPI},
}

// Routes returns the API's operations.
func Routes() []Route { return slices.Clone(routes) }
