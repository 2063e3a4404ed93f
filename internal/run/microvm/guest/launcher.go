//go:build linux

package guest

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/run/launcher"
	"tattle/internal/run/microvm/channel"
	"tattle/internal/sys/reexec"
	"tattle/internal/sys/safetext"
)

var launcherHelper = reexec.Register("vm-launcher", func([]string) error {
	var l channel.Launch
	orders := os.NewFile(3, "steward")
	if err := errors.Join(gob.NewDecoder(orders).Decode(&l), orders.Close()); err != nil {
		return err
	}
	status, err := launch(l)
	if refused, ok := errors.AsType[*launcher.CommandError](err); ok {
		status = refused.Status
	} else if err != nil && status == 0 {
		status = 125
	}
	if err != nil {
		say("in the guest: " + err.Error())
	}
	os.Exit(status)
	return nil
})

func say(text string) { fmt.Fprintln(os.Stderr, "tattle:", safetext.Text(text)) }

// launch is `tattle run` without all that the host does: judging, and the network.
func launch(l channel.Launch) (int, error) {
	cfg, err := config.Stored(&event.Event{Config: l.Config})
	if err != nil {
		return 0, err
	}
	o := launcher.Options{Config: cfg, Sensor: l.Sensor, Tap: l.Tap, Content: l.Content, Enforce: l.Enforce, Guest: true, Notice: say}
	if l.Quiet {
		o.Notice = func(string) {}
	}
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
