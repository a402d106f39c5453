// Package outbox tests `dueq relay outbox` as real processes, on real databases, through faults.
package outbox
