//go:build !linux

package main

import "errors"

// runAsInit is never called here: only in a Linux container is dueq process 1.
func runAsInit() (int, error) { return 0, errors.ErrUnsupported }
