// Package child has what differs between systems in running a test's child processes.
package child
