// Package workload is what the benchmark's child processes do: schedule, cancel
// and work on jobs, with any of the systems that are written in Go.
//
// It is also built against the released commit, so it may use only the part of
// dueq's public API that both have.
package workload

// TaskVariable is the environment variable that gives a child its Task, as JSON.
const TaskVariable = "DUEQ_BENCH_TASK"

// A Task is what a child process does. bullmq/child.mjs reads it too.
type Task struct {
	System, Verb, Addr string // the verbs are schedule, cancel and work
	Jobs               int
	Parallel           int // callers, or the concurrency of each queue

	// A job is due at DueAt (Unix ms) or else after Delay ms, plus a random part of Spread ms.
	DueAt, Delay, Spread int64
	Rate                 int // jobs scheduled a second; 0 is as fast as possible

	// These are for dueq alone.
	FirstKey, Queues, Bytes  int
	Bulk, Generated, Sleeper bool

	Profile string
}

// A Result is what a child prints when it has finished. Before that it prints an empty line, once it is ready.
type Result struct {
	// Seconds is the time of all calls or, for work, from the first handler's start to the last's.
	Seconds  float64
	Lateness []float64 // ms, of the first jobs
	Slowest  float64   // ms, of one call
}
