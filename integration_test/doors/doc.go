// Package doors tests that every field of a job survives each way in and out of dueq.
package doors
