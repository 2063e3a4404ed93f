//go:build linux

package guest

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/run/launcher"
	"tattle/internal/run/microvm/channel"
	"tattle/internal/sys/debuglog"
	"tattle/internal/sys/inherited"
	"tattle/internal/sys/reexec"
	"tattle/internal/sys/safetext"
	"tattle/internal/sys/signals"
)

// launcherHelper reads its options from descriptor 3. Given an argument, it writes its debug
// log to descriptor 4, because its standard error belongs to the command.
var launcherHelper = reexec.Register("vm-launcher", func(args []string) error {
	if len(args) > 0 {
		debuglog.StartFile("vm-launcher", os.NewFile(4, "console"))
	}
	var l channel.LauncherOptions
	options := os.NewFile(3, "supervisor")
	if err := errors.Join(gob.NewDecoder(options).Decode(&l), options.Close()); err != nil {
		return err
	}
	status, err := launch(l)
	exit, _ := event.ExitOf(status)
	if refused, ok := errors.AsType[*launcher.CommandError](err); ok {
		*exit = refused.Status
	} else if err != nil && *exit == 0 {
		*exit = 125
	}
	if err != nil {
		printNotice("in the guest: " + err.Error())
	}
	if status.Signaled() {
		signals.Die(status.Signal())
	}
	os.Exit(*exit)
	return nil
})

func printNotice(text string) { fmt.Fprintln(os.Stderr, "tattle:", safetext.Text(text)) }

// launch is `tattle run` without the parts that the host does: findings, and the network filter.
func launch(l channel.LauncherOptions) (unix.WaitStatus, error) {
	cfg, err := config.Stored(&event.Event{Config: l.Config})
	if err != nil {
		return 0, err
	}
	o := launcher.Options{Config: cfg, Sensor: l.Sensor, Tap: l.Tap, Content: l.Content, Enforce: l.Enforce, Guest: true, Host: l.Description, Notice: printNotice}
	if l.Quiet {
		o.Notice = func(string) {}
	}
	inherited.AtStart = inherited.State{Ignored: signals.Set(l.Ignored), Blocked: signals.Set(l.Blocked), Closed: l.Closed}
	run, err := launcher.Start(l.Argv, o)
	if err != nil {
		return 0, err
	}
	status, err := run.Execute()
	if l.Wait {
		_, _ = run.Wait(context.Background()) // End reports a dead recorder
	}
	return status, errors.Join(err, run.End(), run.Finish())
}
