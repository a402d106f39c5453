//go:build !unix

package child

import (
	"errors"
	"os"
)

// Suspend needs SIGSTOP.
func Suspend(*os.Process) error { return errors.ErrUnsupported }

// Resume needs SIGCONT.
func Resume(*os.Process) error { return errors.ErrUnsupported }
