// Package legacy tests that dueq takes over the hand-made delay queues of
// docs/migrating.md, with real producers, servers and processes.
package legacy
