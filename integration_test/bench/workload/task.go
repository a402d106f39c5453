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
	System, Addr string
	// Verb is schedule, cancel, work or shop, which schedules jobs and cancels nine in ten.
	Verb     string
	Jobs     int
	Parallel int // callers, or the concurrency of each queue

	// A job is due at DueAt (Unix ms) or else after Delay ms, plus a random part of Spread ms.
	DueAt, Delay, Spread int64
	Rate                 int  // jobs scheduled a second; 0 is as fast as possible
	Poisson              bool // calls come at random, and Rate is their average

	// Cancellable has the peers schedule jobs so that they can be cancelled later.
	Cancellable bool
	// ReceiptFile is where a system without keys leaves what a later task needs to cancel its jobs.
	ReceiptFile string

	SleepMin, SleepMax int64 // a handler takes a random time between these, in ms
	DefaultPolling     bool  // peers poll as often as they do out of the box
	AllLateness        bool  // report the lateness of every job

	// These are for dueq alone.
	FirstKey, Queues, Bytes int
	Bulk, Generated         bool
	Unconfirmed             bool // changes wait for no replica

	Profile string // the file for a CPU profile, if one is wanted
}

// A Result is what a child prints when it has finished. Before that it prints an empty line, once it is ready.
type Result struct {
	// Seconds is the time of all calls or, for work, from the first handler's start to the last's.
	Seconds  float64
	Lateness []float64 // ms, of the first 5,000 jobs unless the task asks for all
	Slowest  float64   // ms, of one call
}
