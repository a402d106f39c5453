// Package faults tests that nothing is lost when processes, the network and
// Redis fail. Each test has a redis-server of its own, runs movers and workers
// as real processes, and checks that its fault did happen.
package faults
