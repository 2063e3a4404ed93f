package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	xterm "golang.org/x/term"

	"tattle/internal/run/jobcontrol"
	"tattle/internal/run/launcher"
	"tattle/internal/sys/safetext"
)

// The values of --leftovers.
const (
	leftoversAsk   = "ask"
	leftoversWait  = "wait"
	leftoversEnd   = "end"
	leftoversLeave = "leave"
)

const (
	// gracePeriod gives helper processes that exit along with the command the time to do
	// so.
	gracePeriod = 500 * time.Millisecond
	// promptTimeout keeps a script that runs on a terminal from hanging at the prompt.
	promptTimeout = 15 * time.Second
)

// handleLeftovers applies --leftovers to the processes that outlive a run's command.
func (o *runOptions) handleLeftovers(run *launcher.Run) error {
	interrupted, stop := signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP)
	defer stop()
	grace, cancel := context.WithTimeout(interrupted, gracePeriod)
	defer cancel()
	leftovers, err := run.Wait(grace)
	if err != nil || len(leftovers) == 0 {
		return nil // Finish reports a dead recorder
	}
	message, answer := "the command left "+describeProcesses(leftovers)+" running", o.leftovers.value
	if answer == leftoversAsk {
		answer = leftoversLeave
		if !o.quiet && jobcontrol.Foreground(unix.Stdin) && jobcontrol.Foreground(unix.Stderr) {
			o.notice(message)
			message, answer = "", askAboutLeftovers(interrupted)
		}
	}
	say := func(text string) { o.notice(strings.TrimPrefix(message+"; "+text, "; ")) }
	switch answer {
	case leftoversWait:
		say("waiting, and recording; Ctrl-C stops that")
		_, _ = run.Wait(interrupted) // as above
	case leftoversEnd:
		say("ending what is left")
		return run.End()
	default:
		say("the recording ends here (see --leftovers)")
	}
	return nil
}

func describeProcesses(leftovers []launcher.Process) string {
	const maxNamed = 3
	var names []string
	for _, p := range leftovers[:min(len(leftovers), maxNamed)] {
		names = append(names, fmt.Sprintf("%s (pid %d)", safetext.Line(filepath.Base(p.Program)), p.PID))
	}
	text := strings.Join(names, ", ")
	if len(leftovers) > maxNamed {
		text += fmt.Sprintf(" and %d more", len(leftovers)-maxNamed)
	}
	return text
}

// askAboutLeftovers prompts on the terminal, reads one key, and returns the value of
// --leftovers that it stands for.
func askAboutLeftovers(ctx context.Context) string {
	defer fmt.Fprintln(os.Stderr)
	modes, err := xterm.MakeRaw(unix.Stdin)
	if err != nil {
		return leftoversLeave
	}
	defer func() { _ = xterm.Restore(unix.Stdin, modes) }()
	// Discard pending input, which was typed for the command.
	_ = unix.IoctlSetInt(unix.Stdin, unix.TCFLSH, unix.TCIFLUSH)
	fmt.Fprintf(os.Stderr, "tattle: [w]ait and record, [e]nd, or [l]eave unrecorded? (leave, in %v) ", promptTimeout)
	for deadline := time.Now().Add(promptTimeout); ctx.Err() == nil && time.Now().Before(deadline); {
		if n, err := unix.Poll([]unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}}, 100); errors.Is(err, unix.EINTR) || n == 0 {
			continue
		}
		key := make([]byte, 1)
		_, _ = unix.Read(unix.Stdin, key) // after a hang-up key is 0, which means leave
		switch strings.ToLower(string(key)) {
		case "w":
			return leftoversWait
		case "e":
			return leftoversEnd
		}
		break
	}
	return leftoversLeave
}
