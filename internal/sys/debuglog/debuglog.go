// Package debuglog turns on the debug log, which other packages write with
// slog.Debug. The variable TATTLE_DEBUG chooses where it goes:
//
//	unset, empty or 0   nowhere
//	1                   standard error
//	FILE                the end of that file, which is created with mode 0600
//
// A process that has privileges on another user's behalf, as under sudo, never
// opens FILE: it logs to standard error. A process passes on to its helpers only
// the destination that it uses itself, so they never open such a FILE either.
//
// Users attach the log to bug reports, so callers must log no secret: no command
// lines, environment values, headers, bodies or prompts.
//
// The functions here are for a process's start-up, and are not safe for concurrent
// use. slog.Debug is.
package debuglog

import (
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

const (
	variable = "TATTLE_DEBUG"
	toStderr = "1"
)

// A destination is where the log goes. The zero value means that the log is off.
type destination struct {
	io.Writer
	setting string // the value of the variable that sends a helper's log to the same place
}

var current destination

// Start turns the log on if TATTLE_DEBUG asks for it, and labels each line with
// role and the pid. If FILE cannot be opened, Start says so on standard error and
// the log stays off. If the log is on already, Start only changes the role.
//
// Start removes the variable from the environment. Otherwise a recorded command
// would inherit it, and the log of a `tattle hook` inside the run would be recorded
// as the agent's own writes. Helper processes get the variable from Env.
func Start(role string) {
	setting := os.Getenv(variable)
	os.Unsetenv(variable)
	if current.Writer == nil {
		current = open(setting)
	}
	if current.Writer == nil {
		return
	}
	handler := slog.NewTextHandler(current, &slog.HandlerOptions{Level: slog.LevelDebug})
	setDefault(slog.New(handler).With("role", role, "pid", os.Getpid()))
	slog.Debug("debug log started", "ppid", os.Getppid(), "euid", os.Geteuid())
}

// StartFile turns the log on, writing to a file that the parent process opened. It is for
// a process that can open no such file itself. Its own helpers do not log.
func StartFile(role string, file *os.File) {
	syscall.CloseOnExec(int(file.Fd()))
	current = destination{file, "0"}
	Start(role)
}

// Stop turns the log off and closes its file.
func Stop() {
	if current.Writer == nil {
		return
	}
	setDefault(slog.New(slog.DiscardHandler))
	if file, ok := current.Writer.(io.Closer); ok {
		file.Close()
	}
	current = destination{}
}

// Enabled reports whether the log is on.
func Enabled() bool { return current.Writer != nil }

// Env returns the environment entries that make another tattle process log to the
// same place as this one. The result is never nil, so as an exec.Cmd's Env it means
// an otherwise empty environment.
func Env() []string {
	if !Enabled() {
		return []string{}
	}
	return []string{variable + "=" + current.setting}
}

// StderrEnv is Env for a process that runs as another user, and so cannot open this
// process's FILE. That process logs to its standard error.
func StderrEnv() []string {
	if !Enabled() {
		return []string{}
	}
	return []string{variable + "=" + toStderr}
}

// setDefault is slog.SetDefault without its redirection of package log, to which
// libraries print text that can quote a peer's data.
func setDefault(logger *slog.Logger) {
	output, flags := log.Writer(), log.Flags()
	slog.SetDefault(logger)
	log.SetOutput(output)
	log.SetFlags(flags)
}

func open(setting string) destination {
	on, err := strconv.ParseBool(setting)
	switch isPath := err != nil && setting != ""; {
	case on:
		return destination{stderr{}, toStderr}
	case !isPath:
		return destination{}
	case actsForAnotherUser():
		fmt.Fprintf(stderr{}, "tattle: %s: root does not open a file for another user, so the debug log goes to standard error\n", variable)
		return destination{stderr{}, toStderr}
	}
	file, err := openFile(setting)
	if err != nil {
		fmt.Fprintf(stderr{}, "tattle: %s: cannot open %q, so there is no debug log: %v\n", variable, setting, err)
		return destination{}
	}
	return destination{file, file.Name()}
}

// actsForAnotherUser reports whether this process's environment may have been
// chosen by a user who has fewer privileges than the process.
func actsForAnotherUser() bool {
	if os.Getuid() != os.Geteuid() || os.Getgid() != os.Getegid() {
		return true
	}
	sudoUID, doasUser := os.Getenv("SUDO_UID"), os.Getenv("DOAS_USER")
	return os.Geteuid() == 0 && (sudoUID != "" && sudoUID != "0" || doasUser != "" && doasUser != "root")
}

// openFile opens the log under an absolute name, because helpers have other working
// directories.
func openFile(name string) (*os.File, error) {
	if !filepath.IsAbs(name) {
		dir, err := syscall.Getwd()
		if err != nil {
			return nil, err
		}
		name = dir + "/" + name // filepath.Join would misread ".." after a symbolic link
	}
	// O_NOFOLLOW: /dev/stdout and /dev/fd/N name other files in a helper, and an agent
	// could replace the log with a link before a helper opens it.
	// O_NOCTTY: a helper in its own session must not acquire a terminal.
	// O_NONBLOCK: a FIFO with no reader must not hang the run.
	const flags = os.O_WRONLY | os.O_APPEND | os.O_CREATE | syscall.O_NOFOLLOW | syscall.O_NOCTTY | syscall.O_NONBLOCK
	file, err := os.OpenFile(name, flags, 0o600)
	if errors.Is(err, syscall.ELOOP) {
		return nil, errors.New("it is a symbolic link; name the file itself, or 1 for standard error")
	}
	return file, errors.Unwrap(err)
}

// stderr writes to descriptor 2. Unlike os.Stderr, it does not kill the process with
// SIGPIPE when the reader has gone.
type stderr struct{}

func (stderr) Write(line []byte) (int, error) {
	n, err := syscall.Write(syscall.Stderr, line)
	return max(n, 0), err
}
