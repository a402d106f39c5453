// Package topology holds the tests of failovers and slot migrations, on real
// Sentinel groups and clusters with passwords and TLS.
package topology
