package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// writeWhole writes a file atomically. It writes a temporary file beside path and renames it, so
// that path has either the complete output or its old content.
func writeWhole(path string, write func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() { // a pipe or a device must not be replaced
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(buffered(file, write), file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.partial")
	if err == nil {
		defer os.Remove(file.Name())
		if old != nil {
			_ = file.Chmod(old.Mode().Perm()) // where there are no modes, there is none to keep
		}
		err = cmp.Or(buffered(file, write), file.Sync(), file.Close())
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return fmt.Errorf("%s was not written: %w", path, err)
	}
	return nil
}
