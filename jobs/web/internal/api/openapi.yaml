openapi: 3.0.3
info:
  title: dueq
  version: "1"
  description: |
    Schedules, changes and inspects delayed jobs.

    Names in a path are percent-encoded. Where a client or proxy rewrites ".", ".." or %2F, write "-" in
    the path and give the name in the query: /v1/queues/orders/jobs/order.close/-?key=..

    For one job, a queue of "-" that the query does not name means the queue that has the job.

    A schedule, a change to one job, or the run of a recurring job may have an Idempotency-Key header. A repeat with the
    same key, within 5 minutes and at any server, acts no second time. A duplicate has changed nothing, so
    its repeat is judged anew. The same key with another request is refused.

    A body is one JSON object in UTF-8, whatever its Content-Type. A null counts as left out, but is refused
    as a revision. Unknown or repeated fields and parameters are refused, and so is an empty key or filter.
    Responses can gain fields.

    A body can take 64 KiB or, where it holds payloads, six times the payload limit plus 2 MiB. Bodies of over
    64 KiB share 32 MiB, and a body that finds no room within 10 seconds gets 503.
servers:
  - url: ..
security:
  - token: []
  - {}

paths:
  /v1/queues/{queue}/jobs:
    parameters: [$ref: "#/components/parameters/queue"]
    post:
      operationId: schedule
      summary: Schedule a job
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewJob"}}}}
      responses:
        "201": {description: Created or replaced, content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
        "200": {description: The key has a job, content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listJobs
      summary: List a queue's jobs
      description: A page can be short, or empty, and still not be the last. It leaves out payloads over 2 KiB.
      parameters:
        - {name: state, in: query, schema: {$ref: "#/components/schemas/StateFilter"}}
        - {name: kind, in: query, schema: {type: string}, description: "A pattern in which * stands for any text"}
        - {name: key_prefix, in: query, schema: {type: string}}
        - {name: group, in: query, schema: {type: string}}
        - {name: tag, in: query, schema: {type: string}}
        - {name: error, in: query, schema: {type: string}, description: "A part of the error's text, in either case"}
        - {name: error_id, in: query, schema: {type: string}, description: The id of one of the queue's errors}
        - {name: from, in: query, schema: {type: string}, description: "Due, or dead, at this time or later"}
        - {name: to, in: query, schema: {type: string}, description: "Due, or dead, before this time"}
        - {name: cursor, in: query, schema: {type: string}, description: The next of the page before}
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: A page, content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/jobs/bulk:
    parameters: [$ref: "#/components/parameters/queue"]
    post:
      operationId: scheduleMany
      summary: Schedule many jobs
      description: If one is invalid, none is stored.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewJobs"}}}}
      responses:
        "200": {description: A receipt for each job, content: {application/json: {schema: {$ref: "#/components/schemas/Receipts"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/jobs/cancel:
    parameters: [$ref: "#/components/parameters/queue"]
    post:
      operationId: cancelMany
      summary: Cancel the jobs that a filter selects, a step at a time
      description: At least one filter is needed.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Selection"}}}}
      responses:
        "200": {description: One step, content: {application/json: {schema: {$ref: "#/components/schemas/Step"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/jobs/retry:
    parameters: [$ref: "#/components/parameters/queue"]
    post:
      operationId: retryMany
      summary: Make the jobs that a filter selects due now, a step at a time
      description: The state is dead, which is the default, or retrying; or scheduled, with a further filter. Jobs past their deadline are left out.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Selection"}}}}
      responses:
        "200": {description: One step, content: {application/json: {schema: {$ref: "#/components/schemas/Step"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/jobs/{kind}/{key}:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/kind", $ref: "#/components/parameters/key"]
    get:
      operationId: getJob
      summary: Read a job
      responses:
        "200": {description: The job, content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: cancelJob
      summary: Cancel a job, in any state
      parameters:
        - {name: interrupt, in: query, schema: {type: boolean}, description: "Also stop its handler, if it is running"}
        - {name: revision, in: query, schema: {$ref: "#/components/schemas/Revision"}}
      responses:
        "200": {description: The key has no job now, content: {application/json: {schema: {$ref: "#/components/schemas/Cancelled"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/jobs/{kind}/{key}/reschedule:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/kind", $ref: "#/components/parameters/key"]
    post:
      operationId: rescheduleJob
      summary: Give a job a new time
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewTime"}}}}
      responses:
        "200": {description: Rescheduled, content: {application/json: {schema: {$ref: "#/components/schemas/Rescheduled"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/jobs/{kind}/{key}/retry:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/kind", $ref: "#/components/parameters/key"]
    post:
      operationId: retryJob
      summary: Make a job due now
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Retry"}}}}
      responses:
        "200": {description: Rescheduled, content: {application/json: {schema: {$ref: "#/components/schemas/Rescheduled"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/jobs/{kind}/{key}/signal:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/kind", $ref: "#/components/parameters/key"]
    post:
      operationId: signalJob
      summary: Send a job a signal
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Signal"}}}}
      responses:
        "200": {description: What became of it, content: {application/json: {schema: {$ref: "#/components/schemas/Signalled"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/jobs/{kind}/{key}/result:
    parameters: [$ref: "#/components/parameters/queue", $ref: "#/components/parameters/kind", $ref: "#/components/parameters/key"]
    get:
      operationId: awaitJob
      summary: Wait for a job to end
      description: It follows the one job that the token's receipt was for, which may have ended before. Without a token it follows the key's latest job.
      parameters:
        - {name: token, in: query, schema: {type: string}}
        - {name: wait, in: query, schema: {type: string, default: 25s}, description: "How long, from 100ms to 1m"}
      responses:
        "200": {description: How it ended, content: {application/json: {schema: {$ref: "#/components/schemas/End"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/tags/{tag}:
    parameters: [{name: tag, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getTag
      summary: Count a tag's jobs, in all queues
      responses:
        "200": {description: The counts, content: {application/json: {schema: {$ref: "#/components/schemas/Tag"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/tags/{tag}/cancel:
    parameters: [{name: tag, in: path, required: true, schema: {type: string}}]
    post:
      operationId: cancelTag
      summary: Cancel all of a tag's jobs, dead ones too
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/CancelTag"}}}}
      responses:
        "200": {description: It has no job now, content: {application/json: {schema: {$ref: "#/components/schemas/Count"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/find:
    get:
      operationId: find
      summary: Say what became of a key, in every queue and kind
      parameters:
        - {name: key, in: query, required: true, schema: {type: string}}
      responses:
        "200": {description: Its jobs and outcomes, content: {application/json: {schema: {$ref: "#/components/schemas/Findings"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/errors:
    parameters: [$ref: "#/components/parameters/queue"]
    get:
      operationId: listErrors
      summary: Count a queue's dead and retrying jobs by kind and cause
      description: It reads up to 100,000 dead jobs, and as many scheduled ones.
      responses:
        "200": {description: The most frequent first, content: {application/json: {schema: {$ref: "#/components/schemas/Errors"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/history:
    parameters: [$ref: "#/components/parameters/queue"]
    get:
      operationId: listHistory
      summary: List a queue's latest outcomes, newest first
      parameters:
        - {name: kind, in: query, schema: {type: string}}
        - {name: key, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: The outcomes, content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues:
    get:
      operationId: listQueues
      summary: List the queues
      responses:
        "200": {description: The queues, content: {application/json: {schema: {$ref: "#/components/schemas/Queues"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}:
    parameters: [$ref: "#/components/parameters/queue"]
    get:
      operationId: getQueue
      summary: Read a queue's counts and limits
      description: A queue that was never used is empty.
      responses:
        "200": {description: The queue, content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/pause:
    parameters: [$ref: "#/components/parameters/queue"]
    post:
      operationId: pause
      summary: Pause a queue, or one of its groups
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Pause"}}}}
      responses:
        "204": {description: Paused}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/resume:
    parameters: [$ref: "#/components/parameters/queue"]
    post:
      operationId: resume
      summary: End a queue's pause, or a group's
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Resume"}}}}
      responses:
        "204": {description: Not paused}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/limits:
    parameters: [$ref: "#/components/parameters/queue"]
    patch:
      operationId: setLimits
      summary: Limit a queue or its groups, over all its workers
      description: A limit that is not named stays as it is.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Limits"}}}}
      responses:
        "204": {description: Set}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/groups:
    parameters: [$ref: "#/components/parameters/queue"]
    get:
      operationId: listGroups
      summary: List a queue's groups, those with the most ready jobs first
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 20}}
      responses:
        "200": {description: The groups, content: {application/json: {schema: {$ref: "#/components/schemas/Groups"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/groups/{group}:
    parameters: [$ref: "#/components/parameters/queue", {name: group, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getGroup
      summary: Read a group's counts, and the limits that apply to it
      description: A group that was never used is empty.
      responses:
        "200": {description: The group, content: {application/json: {schema: {$ref: "#/components/schemas/Group"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/cron:
    get:
      operationId: listCrons
      summary: List the recurring jobs, by queue and name
      description: With neither limit nor cursor, the answer has all of them.
      parameters:
        - {name: cursor, in: query, schema: {type: string}, description: The next of the page before}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000}, description: With a cursor the default is 100}
      responses:
        "200": {description: The recurring jobs, content: {application/json: {schema: {$ref: "#/components/schemas/Crons"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/cron/{name}:
    parameters: [$ref: "#/components/parameters/queue", {name: name, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getCron
      summary: Read a recurring job
      responses:
        "200": {description: The recurring job, content: {application/json: {schema: {$ref: "#/components/schemas/Cron"}}}}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: setCron
      summary: Store a recurring job
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewCron"}}}}
      responses:
        "200": {description: Stored, content: {application/json: {schema: {$ref: "#/components/schemas/Cron"}}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeCron
      summary: End a recurring job
      parameters:
        - {name: revision, in: query, schema: {$ref: "#/components/schemas/Revision"}}
      responses:
        "200": {description: The name is free, content: {application/json: {schema: {$ref: "#/components/schemas/Removed"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/cron/{name}/run:
    parameters: [$ref: "#/components/parameters/queue", {name: name, in: path, required: true, schema: {type: string}}]
    post:
      operationId: runCron
      summary: Run a recurring job now, apart from its schedule
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/RunCron"}}}}
      responses:
        "201": {description: The job that was made, content: {application/json: {schema: {$ref: "#/components/schemas/Ref"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/cron/{name}/pause:
    parameters: [$ref: "#/components/parameters/queue", {name: name, in: path, required: true, schema: {type: string}}]
    post:
      operationId: pauseCron
      summary: Pause a recurring job
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Problem"}

  /v1/queues/{queue}/cron/{name}/resume:
    parameters: [$ref: "#/components/parameters/queue", {name: name, in: path, required: true, schema: {type: string}}]
    post:
      operationId: resumeCron
      summary: End a recurring job's pause
      responses:
        "204": {description: Done}
        default: {$ref: "#/components/responses/Problem"}

  /v1/activity:
    get:
      operationId: listActivity
      summary: List who made bulk changes, and who changed pauses, limits and recurring jobs
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
      responses:
        "200": {description: The newest first, content: {application/json: {schema: {$ref: "#/components/schemas/Activities"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/workers:
    get:
      operationId: listWorkers
      summary: List the pools of all queues
      responses:
        "200": {description: The pools, content: {application/json: {schema: {$ref: "#/components/schemas/Workers"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/status:
    get:
      operationId: status
      summary: Read the server's version, and which mover leads
      responses:
        "200": {description: The status, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/openapi.yaml:
    get:
      operationId: describe
      summary: Read this description
      responses:
        "200": {description: This file, content: {application/yaml: {}}}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: Needed if the server has a token}

  parameters:
    queue: {name: queue, in: path, required: true, schema: {type: string}}
    kind: {name: kind, in: path, required: true, schema: {type: string}}
    key: {name: key, in: path, required: true, schema: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}

  responses:
    Problem: {description: A problem, content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}}

  schemas:
    State: {type: string, enum: [scheduled, ready, processing, dead]}
    StateFilter: {type: string, enum: [scheduled, ready, processing, dead, retrying], description: Retrying jobs are scheduled or ready after a failed attempt}
    Time: {type: string, format: date-time}
    Instant: {oneOf: [type: string, type: number], description: "RFC 3339 with an offset, or Unix seconds or milliseconds"}
    Duration: {oneOf: [type: string, type: number], description: '"90s", "10m", "1d12h", or a number of seconds'}
    Headers: {type: object, additionalProperties: {type: string}}
    Payload: {description: "A string is stored as its text, without quotes. Any other JSON is stored byte for byte."}
    PayloadJSON: {description: "Any JSON, stored byte for byte: a string keeps its quotes."}
    Bytes: {type: string, format: byte}
    GroupName: {oneOf: [type: string, type: integer], description: "A group of the queue, such as a tenant"}
    TagName: {oneOf: [type: string, type: integer], description: "A tag, which spans all queues"}
    Force: {type: boolean, description: "Even if the job is running. That run goes on, and its outcome is ignored."}
    Revision: {type: string, description: "Send it with a change, and the change is refused unless the job is still as you read it"}

    NewJob:
      type: object
      description: It has at most one of in and at, of start_within and start_by, and of the payloads. With no time it is due now.
      required: [kind]
      additionalProperties: false
      properties:
        kind: {type: string}
        key: {oneOf: [type: string, type: integer], description: "Such as an order number. Default: a random one."}
        in: {$ref: "#/components/schemas/Duration"}
        at: {$ref: "#/components/schemas/Instant"}
        payload: {$ref: "#/components/schemas/Payload"}
        payload_json: {$ref: "#/components/schemas/PayloadJSON"}
        payload_base64: {$ref: "#/components/schemas/Bytes"}
        replace: {type: boolean, description: Take the place of the key's job}
        headers: {$ref: "#/components/schemas/Headers"}
        max_attempts: {type: integer, minimum: 1, maximum: 65535}
        urgent: {type: boolean, description: "Once due, go ahead of the other ready jobs"}
        start_by: {$ref: "#/components/schemas/Instant"}
        start_within: {$ref: "#/components/schemas/Duration"}
        group: {$ref: "#/components/schemas/GroupName"}
        ordered: {type: boolean, description: Start only when all ahead of it in its group have ended}
        skip_dead: {type: boolean, description: Let the jobs behind an ordered one go on if it dies}
        debounce: {$ref: "#/components/schemas/Duration"}
        debounce_most: {$ref: "#/components/schemas/Duration"}
        gather: {type: boolean, description: "With debounce, join the payloads of the calls, which are JSON arrays"}
        unique_for: {$ref: "#/components/schemas/Duration"}
        tags: {type: array, maxItems: 8, items: {$ref: "#/components/schemas/TagName"}}
        after: {$ref: "#/components/schemas/TagName"}
        after_timeout: {$ref: "#/components/schemas/Duration"}
        timeout: {$ref: "#/components/schemas/Duration"}
    NewJobs:
      type: object
      required: [jobs]
      additionalProperties: false
      properties: {jobs: {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/NewJob"}}}
    NewTime:
      type: object
      description: It has either in or at.
      additionalProperties: false
      properties: {
        in: {$ref: "#/components/schemas/Duration"}, at: {$ref: "#/components/schemas/Instant"},
        force: {$ref: "#/components/schemas/Force"}, revision: {$ref: "#/components/schemas/Revision"}}
    Retry: {type: object, additionalProperties: false, properties: {force: {$ref: "#/components/schemas/Force"}, revision: {$ref: "#/components/schemas/Revision"}}}
    RunCron: {type: object, additionalProperties: false, properties: {revision: {$ref: "#/components/schemas/Revision"}}}
    Signal:
      type: object
      required: [name]
      additionalProperties: false
      properties: {
        name: {type: string}, payload: {$ref: "#/components/schemas/Payload"}, payload_json: {$ref: "#/components/schemas/PayloadJSON"},
        payload_base64: {$ref: "#/components/schemas/Bytes"}}
    CancelTag: {type: object, additionalProperties: false, properties: {interrupt: {type: boolean, description: Also stop the handlers that are running}}}
    Selection:
      type: object
      description: |
        Its filters are those of a listing. One call looks at about 10,000 jobs, or for 2 seconds. While the answer has more,
        repeat the call with the same filters and with next as the cursor, and add up the counts. A job that is retried and
        dies again is not taken twice. unchanged_since leaves out the jobs that were scheduled, moved or run after that
        time, by the clocks of the hosts that changed them.
      additionalProperties: false
      properties:
        state: {$ref: "#/components/schemas/StateFilter"}
        kind: {type: string}
        key_prefix: {type: string}
        tag: {$ref: "#/components/schemas/TagName"}
        group: {$ref: "#/components/schemas/GroupName"}
        error: {type: string}
        error_id: {type: string}
        unchanged_since: {$ref: "#/components/schemas/Instant"}
        from: {$ref: "#/components/schemas/Instant"}
        to: {$ref: "#/components/schemas/Instant"}
        dry_run: {type: boolean, description: "Count the jobs, and change nothing"}
        cursor: {type: string, description: The next of the step before}
    New: {type: boolean, description: Go ahead even if the queue has had no job or worker yet}
    Pause: {type: object, additionalProperties: false, properties: {
      for: {$ref: "#/components/schemas/Duration"}, group: {$ref: "#/components/schemas/GroupName"}, new: {$ref: "#/components/schemas/New"}}}
    Resume: {type: object, additionalProperties: false, properties: {group: {$ref: "#/components/schemas/GroupName"}, new: {$ref: "#/components/schemas/New"}}}
    Limits:
      type: object
      additionalProperties: false
      properties:
        rate: {type: string, description: 'Starts per time, as in "100/s" or "5/10m", or "none"'}
        burst: {type: integer, minimum: 1, description: How many jobs may start at once after an idle time. It needs rate.}
        concurrency: {type: integer, minimum: 0, description: "Jobs processing at once, or 0 for no limit"}
        capacity: {type: integer, minimum: 0, description: "Jobs scheduled or ready, past which new ones are refused, or 0 for no limit"}
        slack: {oneOf: [type: string, type: number], description: 'How late jobs may start, as in "100ms", up to a second; or 0 for none'}
        group: {$ref: "#/components/schemas/GroupName"}
        every_group: {type: boolean, description: Set the limits of each group that has none of its own}
        new: {$ref: "#/components/schemas/New"}
    NewCron:
      type: object
      required: [spec, kind]
      additionalProperties: false
      properties:
        spec: {type: string, example: "30 3 * * *"}
        zone: {type: string, default: UTC}
        skip_missed: {type: boolean}
        skip_overlap: {type: boolean}
        kind: {type: string}
        payload: {$ref: "#/components/schemas/Payload"}
        payload_json: {$ref: "#/components/schemas/PayloadJSON"}
        payload_base64: {$ref: "#/components/schemas/Bytes"}
        headers: {$ref: "#/components/schemas/Headers"}
        max_attempts: {type: integer, minimum: 1, maximum: 65535}
        urgent: {type: boolean}
        group: {$ref: "#/components/schemas/GroupName"}
        ordered: {type: boolean}
        skip_dead: {type: boolean}
        tags: {type: array, maxItems: 8, items: {$ref: "#/components/schemas/TagName"}}
        after: {$ref: "#/components/schemas/TagName"}
        after_timeout: {$ref: "#/components/schemas/Duration"}
        timeout: {$ref: "#/components/schemas/Duration"}
        start_within: {$ref: "#/components/schemas/Duration"}

    Job:
      type: object
      required: [queue, kind, key, state, due, payload_size, attempts, crashes]
      properties: {
        queue: {type: string}, kind: {type: string}, key: {type: string}, state: {$ref: "#/components/schemas/State"},
        revision: {$ref: "#/components/schemas/Revision"},
        why: {type: string, description: "From find: why it is where it is, for people to read"},
        first_due: {type: string, format: date-time, description: "Its due time before any retry or snooze, if that differs"},
        due: {$ref: "#/components/schemas/Time"}, urgent: {type: boolean}, start_by: {$ref: "#/components/schemas/Time"},
        group: {type: string}, ordered: {type: boolean}, skip_dead: {type: boolean}, place: {type: string, description: "In its group's line, for an import to keep"},
        tags: {type: array, items: {type: string}}, after: {type: string}, after_timeout: {type: string}, timeout: {type: string},
        waits_for: {type: string, description: The signal or signals that it is parked for},
        saved: {type: array, items: {$ref: "#/components/schemas/Saved"}, description: Absent from a listing}, has_saved: {type: boolean},
        debounce: {type: string, example: 5s}, debounce_most: {type: string}, gather: {type: boolean}, unique_for: {type: string},
        payload: {type: string, description: "Its text, even if that is JSON. One that is not UTF-8 is in payload_base64."},
        payload_base64: {$ref: "#/components/schemas/Bytes"}, payload_size: {type: integer}, headers: {$ref: "#/components/schemas/Headers"},
        attempts: {type: integer, description: How many have failed}, max_attempts: {type: integer}, crashes: {type: integer}, error: {type: string},
        original_base64: {type: string, description: "The member that a relay made the payload of, if the two differ"},
        worker: {type: string}, start: {$ref: "#/components/schemas/Time"}, cause: {type: string}, died: {$ref: "#/components/schemas/Time"}}
    Saved:
      type: object
      required: [type, at]
      properties: {
        type: {type: string, example: step}, name: {type: string}, at: {$ref: "#/components/schemas/Time"}, until: {$ref: "#/components/schemas/Time"},
        payload: {type: string}, payload_base64: {$ref: "#/components/schemas/Bytes"}}
    End:
      type: object
      required: [outcome]
      properties: {
        outcome: {type: string, enum: [done, dead, cancelled, replaced, gone, pending], description: "After pending, ask again"}, error: {type: string},
        payload: {type: string, description: Its result}, payload_base64: {$ref: "#/components/schemas/Bytes"}}
    Signalled: {type: object, required: [status], properties: {status: {type: string, enum: [kept, no_job, duplicate, too_late]}}}
    Tag:
      type: object
      required: [pending, done, dead, cancelled, waiting]
      properties: {
        pending: {type: integer}, done: {type: integer}, dead: {type: integer}, cancelled: {type: integer},
        waiting: {type: integer, description: Jobs that are to run after it}}
    Count: {type: object, required: [count], properties: {count: {type: integer}}}
    Event:
      type: object
      required: [queue, kind, key, outcome]
      properties: {
        queue: {type: string}, kind: {type: string}, key: {type: string}, outcome: {type: string, example: done},
        due: {$ref: "#/components/schemas/Time"}, start: {$ref: "#/components/schemas/Time"}, end: {$ref: "#/components/schemas/Time"},
        ignored: {type: boolean, description: "The job was cancelled or replaced during this run, whose outcome changed nothing"},
        by: {type: string, description: "Who cancelled, replaced, rescheduled or retried it, if a token or a command did"},
        attempt: {type: integer}, worker: {type: string}, error: {type: string}}
    Activities: {type: object, required: [activity], properties: {activity: {type: array, items: {$ref: "#/components/schemas/Activity"}}}}
    Activity:
      type: object
      required: [at, by, what]
      properties: {at: {$ref: "#/components/schemas/Time"}, by: {type: string}, queue: {type: string}, what: {type: string}}
    TrimmedHistory:
      type: object
      required: [queue, since]
      description: The history has every outcome from since on, and those outside of bursts from partly_since on.
      properties: {queue: {type: string}, since: {$ref: "#/components/schemas/Time"}, partly_since: {$ref: "#/components/schemas/Time"}}
    Receipt:
      type: object
      required: [queue, kind, key, status, due]
      properties: {
        queue: {type: string}, kind: {type: string}, key: {type: string},
        status: {type: string, enum: [created, duplicate, replaced, gathered]}, due: {$ref: "#/components/schemas/Time"},
        token: {type: string, description: "For waiting for its result. A debounced call has none, nor has the duplicate of a done job whose result is not kept."},
        taken_until: {type: string, format: date-time, description: "For the duplicate of a job that is done and keeps its key. Due is then in the year 1."}}
    Queue:
      type: object
      required: [name, scheduled, ready, processing, dead, retrying, workers, late_seconds, oldest_running_seconds, due_in_minute, due_in_hour, due_in_day, paused]
      properties: {
        name: {type: string}, scheduled: {type: integer}, ready: {type: integer}, processing: {type: integer}, dead: {type: integer},
        workers: {type: integer}, late_seconds: {type: number}, oldest_running_seconds: {type: number}, next_due: {$ref: "#/components/schemas/Time"},
        due_in_minute: {type: integer}, due_in_hour: {type: integer}, due_in_day: {type: integer},
        paused: {type: boolean}, resumes: {$ref: "#/components/schemas/Time"}, rate: {type: string}, burst: {type: integer}, concurrency: {type: integer},
        slack_seconds: {type: number},
        parts: {type: array, description: "Only for a queue with parts, such as renewals{16}", items: {type: object, properties: {
          name: {type: string}, server: {type: string}, late_seconds: {type: number},
          scheduled: {type: integer}, ready: {type: integer}, processing: {type: integer}, dead: {type: integer}}}},
        capacity: {type: integer}, retrying: {type: integer, description: Scheduled and ready jobs whose last attempt failed},
        suspects: {type: integer, description: "Ready jobs whose worker died twice, which each pool runs one at a time"},
        waiting_groups: {type: integer}, held_groups: {type: integer, description: "Groups that wait for their limits, their pause or one of their runs"},
        dead_in_line: {type: integer, description: "Dead jobs that hold their group's line"},
        late_is_bound: {type: boolean, description: "Only the next 100 groups were read, so the oldest job may have waited longer"},
        limited: {type: boolean, description: A limit is holding ready jobs back},
        totals: {type: object, additionalProperties: {type: integer, format: int64}},
        error: {type: string, description: Why the queue could not be read}}
    Group:
      type: object
      required: [queue, name, scheduled, ready, processing, paused]
      properties: {
        queue: {type: string}, name: {type: string}, scheduled: {type: integer}, ready: {type: integer}, processing: {type: integer},
        why: {type: string, description: "What keeps its next job from starting, for people to read"},
        paused: {type: boolean}, resumes: {$ref: "#/components/schemas/Time"}, rate: {type: string}, burst: {type: integer}, concurrency: {type: integer}}
    Groups:
      type: object
      required: [groups]
      properties: {
        groups: {type: array, items: {$ref: "#/components/schemas/Group"}},
        sampled: {type: integer, description: "If there are many groups: those with fewer waiting jobs than this may be missing"}}
    Worker:
      type: object
      required: [id, queue, host, pid, started, concurrency, kinds, processing, lease_ends, expired]
      properties: {
        id: {type: string}, queue: {type: string}, host: {type: string}, pid: {type: integer}, started: {$ref: "#/components/schemas/Time"},
        concurrency: {type: integer}, kinds: {type: array, items: {type: string}}, processing: {type: integer},
        lease_ends: {$ref: "#/components/schemas/Time"}, expired: {type: boolean},
        version: {type: string, description: That of its dueq},
        not_ready: {type: string, description: Why its handler fails to start. It takes no jobs meanwhile.},
        overruns: {type: array, description: The first few handlers that have outlasted their timeout, items: {type: object, properties: {
          kind: {type: string}, key: {type: string}, started: {$ref: "#/components/schemas/Time"}, timeout_seconds: {type: number}}}}}
    Cron:
      type: object
      required: [queue, name, spec, zone, skip_missed, skip_overlap, next, kind, payload_size]
      properties: {
        queue: {type: string}, name: {type: string}, spec: {type: string}, zone: {type: string},
        paused: {type: boolean}, missed: {type: integer, description: Ticks that made no job because no mover ran},
        skipped: {type: integer, description: Ticks that made no job because of a pause or an overlap},
        skip_missed: {type: boolean}, skip_overlap: {type: boolean}, next: {type: array, items: {$ref: "#/components/schemas/Time"}},
        kind: {type: string}, payload: {type: string}, payload_base64: {$ref: "#/components/schemas/Bytes"}, payload_size: {type: integer},
        headers: {$ref: "#/components/schemas/Headers"}, max_attempts: {type: integer}, urgent: {type: boolean},
        tags: {type: array, items: {type: string}}, after: {type: string}, after_timeout: {type: string}, timeout: {type: string},
        group: {type: string}, ordered: {type: boolean}, skip_dead: {type: boolean}, start_within: {type: string}, start_within_seconds: {type: number}, error: {type: string},
        revision: {$ref: "#/components/schemas/Revision"}}
    Status:
      type: object
      required: [version, go, platform, format]
      properties: {
        version: {type: string}, go: {type: string}, platform: {type: string}, format: {type: integer},
        leader: {type: string, description: Absent if no mover leads}}
    Page:
      type: object
      required: [jobs]
      properties: {jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}, next: {type: string, description: Absent from the last page}}
    Findings:
      type: object
      required: [jobs, history]
      properties: {
        jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}, history: {type: array, items: {$ref: "#/components/schemas/Event"}},
        taken: {type: array, items: {$ref: "#/components/schemas/TakenKey"}, description: "Jobs that are done and still keep their key"},
        cron: {type: array, items: {$ref: "#/components/schemas/Cron"}, description: Recurring jobs of that name},
        near: {type: array, items: {$ref: "#/components/schemas/Ref"}, description: "If nothing was found, some jobs with a similar key, the closest first"},
        more_near: {type: boolean, description: More keys are similar},
        trimmed: {type: array, items: {$ref: "#/components/schemas/TrimmedHistory"}, description: "If nothing was found, the histories that may have had it"},
        gaps: {type: array, items: {$ref: "#/components/schemas/Gap"}, description: "Where the search was cut short, or could not read"}}
    TakenKey:
      type: object
      required: [queue, kind, key, until]
      properties: {queue: {type: string}, kind: {type: string}, key: {type: string}, until: {$ref: "#/components/schemas/Time"}}
    Ref: {type: object, required: [queue, kind, key], properties: {queue: {type: string}, kind: {type: string}, key: {type: string}}}
    ErrorSummary:
      type: object
      required: [id, kind, error, dead, retrying, key]
      properties: {
        id: {type: string, description: For the filter error_id}, kind: {type: string},
        error: {type: string, description: "With … for the numbers, ids and addresses that differ"},
        dead: {type: integer}, retrying: {type: integer}, put_off: {type: integer, description: Jobs that no worker can take},
        key: {type: string, description: That of one such job}}
    Errors:
      type: object
      required: [errors]
      properties: {
        errors: {type: array, items: {$ref: "#/components/schemas/ErrorSummary"}},
        others: {type: integer, description: Jobs whose errors found no room in the list},
        sampled: {type: boolean, description: The queue has more jobs than were read}}
    Gap: {type: object, required: [why], properties: {queues: {type: array, items: {type: string}}, why: {type: string}}}
    Step:
      type: object
      required: [count, dry_run, more]
      properties: {
        count: {type: integer}, dry_run: {type: boolean}, more: {type: boolean}, next: {type: string, description: Present while there is more},
        left: {type: integer, description: "How many selected jobs kept changing and were left. Start again for those"}}
    Cancelled:
      type: object
      required: [found, running]
      properties: {found: {type: boolean}, running: {type: boolean, description: A handler had begun}, was: {$ref: "#/components/schemas/State"}}
    Rescheduled: {type: object, required: [was, due], properties: {was: {$ref: "#/components/schemas/State"}, due: {$ref: "#/components/schemas/Time"}}}
    Removed: {type: object, required: [found], properties: {found: {type: boolean}}}
    Receipts: {type: object, required: [receipts], properties: {receipts: {type: array, items: {$ref: "#/components/schemas/Receipt"}}}}
    History: {type: object, required: [history], properties: {history: {type: array, items: {$ref: "#/components/schemas/Event"}}}}
    Queues: {type: object, required: [queues], properties: {queues: {type: array, items: {$ref: "#/components/schemas/Queue"}}}}
    Workers: {type: object, required: [workers], properties: {workers: {type: array, items: {$ref: "#/components/schemas/Worker"}}}}
    Crons: {type: object, required: [cron], properties: {cron: {type: array, items: {$ref: "#/components/schemas/Cron"}}, next: {type: string, description: Present while there is more}}}
    Problem:
      type: object
      required: [title, status, code, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        code:
          type: string
          description: After outcome_unknown the change may have been made, and after incomplete a part was. After any other, nothing was, except for the other jobs of a bulk after conflict.
          enum: [invalid, unauthorized, forbidden, wrong_host, cross_origin, read_only, no_route, not_found, wrong_method, conflict, changed, too_large, queue_full,
            unavailable, not_stored, outcome_unknown, incomplete]
        detail: {type: string, description: "The cause and the remedy, for people to read"}
        count: {type: integer, description: "With incomplete: how many changes were confirmed"}
        receipts: {type: array, items: {$ref: "#/components/schemas/Receipt"}, description: "With incomplete: those of the first jobs. With conflict: those of all that were not refused"}
        later_receipts: {type: object, additionalProperties: {$ref: "#/components/schemas/Receipt"}, description: "With incomplete, in a queue with parts: those of later jobs, by their index from 0"}
