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
	askUser     = "ask"
	waitForThem = "wait"
	endThem     = "end"
	leaveThem   = "leave"
)

const (
	// lingerTime lets helpers that exit with the command do so.
	lingerTime = 500 * time.Millisecond
	// answerTime keeps a script on a terminal from hanging at the question.
	answerTime = 15 * time.Second
)

// settle deals with the processes that outlive a run's command.
func (o *runOptions) settle(run *launcher.Run) error {
	interrupted, stop := signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP)
	defer stop()
	linger, cancel := context.WithTimeout(interrupted, lingerTime)
	defer cancel()
	living, err := run.Wait(linger)
	if err != nil || len(living) == 0 {
		return nil // Finish reports a dead recorder
	}
	news, answer := "the command left "+nameProcesses(living)+" running", o.leftovers.value
	if answer == askUser {
		answer = leaveThem
		if !o.quiet && jobcontrol.Foreground(unix.Stdin) && jobcontrol.Foreground(unix.Stderr) {
			o.notice(news)
			news, answer = "", ask(interrupted)
		}
	}
	say := func(text string) { o.notice(strings.TrimPrefix(news+"; "+text, "; ")) }
	switch answer {
	case waitForThem:
		say("waiting, and recording; Ctrl-C stops that")
		_, _ = run.Wait(interrupted) // as above
	case endThem:
		say("ending what is left")
		return run.End()
	default:
		say("the recording ends here (see --leftovers)")
	}
	return nil
}

func nameProcesses(living []launcher.Process) string {
	const most = 3
	var names []string
	for _, p := range living[:min(len(living), most)] {
		names = append(names, fmt.Sprintf("%s (pid %d)", safetext.Line(filepath.Base(p.Program)), p.PID))
	}
	text := strings.Join(names, ", ")
	if len(living) > most {
		text += fmt.Sprintf(" and %d more", len(living)-most)
	}
	return text
}

// ask reads one key.
func ask(ctx context.Context) string {
	defer fmt.Fprintln(os.Stderr)
	modes, err := xterm.MakeRaw(unix.Stdin)
	if err != nil {
		return leaveThem
	}
	defer func() { _ = xterm.Restore(unix.Stdin, modes) }()
	// Keys that were meant for the command are no answer.
	_ = unix.IoctlSetInt(unix.Stdin, unix.TCFLSH, unix.TCIFLUSH)
	fmt.Fprintf(os.Stderr, "tattle: [w]ait and record, [e]nd, or [l]eave unrecorded? (leave, in %v) ", answerTime)
	for deadline := time.Now().Add(answerTime); ctx.Err() == nil && time.Now().Before(deadline); {
		if n, err := unix.Poll([]unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}}, 100); errors.Is(err, unix.EINTR) || n == 0 {
			continue
		}
		key := make([]byte, 1)
		_, _ = unix.Read(unix.Stdin, key) // a hang-up leaves them
		switch strings.ToLower(string(key)) {
		case "w":
			return waitForThem
		case "e":
			return endThem
		}
		break
	}
	return leaveThem
}
