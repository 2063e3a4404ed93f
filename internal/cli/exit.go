package cli

import (
	"fmt"
)

// The exit statuses of tattle itself. `tattle run` otherwise passes on its command's.
const (
	statusFailure = 1
	statusUsage   = 2 // wrong usage, or a bad config
	statusFinding = 3 // a finding reached --fail-on
)

// An exitError makes tattle exit with its status. If err is nil, no message is printed.
type exitError struct {
	status int
	err    error
}

func (e *exitError) Error() string { return fmt.Sprint(e.err) }

func (e *exitError) Unwrap() error { return e.err }

// usageError marks wrong usage or a bad config.
func usageError(err error) error { return &exitError{statusUsage, err} }
