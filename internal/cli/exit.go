package cli

import (
	"fmt"
)

// The exit statuses of tattle itself. `tattle run` otherwise passes on its command's.
const (
	statusFailure    = 1
	statusUsage      = 2 // wrong usage, or a bad config
	statusFinding    = 3 // a finding reached --fail-on
	statusIncomplete = 4 // --fail-on found nothing, but the record is too incomplete to pass
)

// An exitError makes tattle exit with its status. If err is nil, no message is printed.
type exitError struct {
	status int
	err    error
}

func (e *exitError) Error() string { return fmt.Sprint(e.err) }

func (e *exitError) Unwrap() error { return e.err }

// A signalError makes tattle die of the signal that killed its command, after the
// exitError's message. That status is for when the signal cannot kill tattle.
type signalError struct {
	exit *exitError
	die  func()
}

func (e *signalError) Error() string { return e.exit.Error() }

func (e *signalError) Unwrap() error { return e.exit }

// usageError marks wrong usage or a bad config.
func usageError(err error) error { return &exitError{statusUsage, err} }
