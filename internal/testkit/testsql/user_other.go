//go:build !linux

package testsql

import "syscall"

func processAttr(string) (*syscall.SysProcAttr, error) { return nil, nil }
