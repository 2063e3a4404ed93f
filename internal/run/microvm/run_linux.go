package microvm

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"tattle/internal/capture/redact"
	"tattle/internal/changes"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/policy"
	"tattle/internal/run/launcher"
	"tattle/internal/run/microvm/channel"
	"tattle/internal/run/microvm/pcap"
	"tattle/internal/run/microvm/syscalls"
	"tattle/internal/run/recorder"
	"tattle/internal/sandbox"
)

// Options says how to record. The machine is in the config's VM section.
type Options struct {
	launcher.Options
	Quiet bool // the guest gives no notices
	Wait  bool // for the processes that outlive the command, rather than end them
	// Begun is called once the run is in the store, and can be followed.
	Begun func(*journal.Run)
}

// A Run is one guest's life.
type Run struct {
	// Changes holds what was done to the overlays, if the guest lived to tell.
	Changes *changes.Set

	options  *Options
	layout   *layout
	machine  *machine
	session  *session
	terminal *terminal
	scribe   *scribe
	capture  *pcap.Link
	attached []*os.File
	missed   int64 // system calls
	chores   sync.WaitGroup

	mu       sync.Mutex
	redactor *redact.Redactor
	ended    string   // why the command was told to stop
	refused  []string // the first few hosts
	signal   int      // that ended the guest before its command began
}

// Execute boots a guest, runs a command in it, and returns its exit status once the
// journal is sealed and QEMU has gone. Meanwhile this process stands in for the
// command. If the guest fails, the record is sealed as far as it goes.
func (r *Run) Execute(argv []string, o Options) (status int, err error) {
	r.options, r.terminal = &o, findTerminal()
	if err := r.prepare(argv); err != nil {
		return 0, err
	}
	base := changes.Survey(r.layout.overlays())
	if r.machine, err = boot(o.Config.VM, r.layout, o.Notice); err != nil {
		return 0, err
	}
	defer func() {
		for _, f := range r.attached {
			f.Close()
			os.Remove(f.Name()) // unless it has moved into the run
		}
	}()
	ctx, cancel := context.WithCancel(context.Background())
	if err = cmp.Or(r.connect(), r.listen(base)); err == nil {
		r.chores.Go(func() { r.standIn(ctx) })
		r.chores.Go(func() { r.follow(ctx) })
		status, err = r.session.serve()
	}
	if errors.Is(err, errGuestGone) {
		// QEMU is on its way out, and may have something to say.
		select {
		case <-r.machine.ended:
		case <-time.After(time.Second):
		}
	}
	cancel()
	r.machine.switchOff()
	r.chores.Wait()
	r.terminal.release()
	return r.conclude(status, err)
}

// prepare does all that can fail before there is a guest.
func (r *Run) prepare(argv []string) (err error) {
	o := r.options
	if err := launcher.LeaveSudo(); err != nil {
		return err
	}
	home, _ := os.UserHomeDir()
	workspace, err := os.Getwd()
	if err != nil || !filepath.IsAbs(home) {
		return cmp.Or(err, errors.New("a guest needs a home folder: set HOME"))
	}
	roots := policy.Roots{Home: resolved(home), Workspace: resolved(workspace)}
	o.Config = new(*o.Config)
	if o.Config.VM, err = Complete(o.Config.VM); err != nil {
		return err
	}
	if o.Enforce {
		o.Config.Policy = sandbox.WithBuiltin(o.Config.Policy, roots, argv)
	}
	store := journal.OpenStore(cmp.Or(o.Store, journal.UserDir(home, os.Getenv("XDG_DATA_HOME"))))
	key, err := store.SecretKey() // which also makes the store
	if err != nil {
		return err
	}
	if r.layout, err = newLayout(argv, o, roots, store.Dir); err != nil {
		return err
	}
	r.layout.Terminal = r.terminal.Screen
	secrets := redact.Options{Key: key, Env: append(os.Environ(), r.layout.Env...), Content: o.Content}
	for _, pattern := range o.Config.Redact.Patterns {
		secrets.Patterns = append(secrets.Patterns, string(pattern))
	}
	if r.redactor, err = redact.New(secrets); err != nil {
		return err
	}
	machine, _ := os.Hostname()
	start := &event.Event{
		Kind: event.Run, Op: event.Start, Target: event.Escape(strings.Join(argv, " ")), Argv: event.EscapeAll(argv),
		ID: journal.NewID(), Name: o.Name, Labels: map[string]string{"vm": o.Config.VM.Kind}, UID: r.layout.User.UID,
		Version: o.Release, Machine: machine, Content: cmp.Or(o.Content, redact.Full),
		Home: event.Escape(roots.Home), Workspace: event.Escape(roots.Workspace), Config: r.layout.Launch.Config,
	}
	maps.Copy(start.Labels, o.Labels)
	if o.Enforce {
		start.Mode = event.ModeEnforce
	}
	// At its cap the guest's recorder drops routine reads, and goes on with the rest.
	r.scribe = &scribe{store: store, start: r.redact(start), limit: 2 * r.maxSize(), begun: make(chan struct{}), last: event.At(time.Now())}
	return nil
}

func (r *Run) maxSize() int64 {
	return cmp.Or(int64(r.options.Config.Store.MaxRunSize), recorder.DefaultMaxRunSize)
}

// redact removes the secrets from one of the host's own events.
func (r *Run) redact(e *event.Event) event.Redacted {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.redactor.Redact(e, nil)
}

// attach makes a file that moves into the run's folder once there is one.
func (r *Run) attach(name string) (*os.File, error) {
	f, err := os.OpenFile(filepath.Join(r.scribe.store.Dir, "."+r.scribe.start.Event().ID+"-"+name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		r.attached = append(r.attached, f)
	}
	return f, err
}

// listen says where each of the guest's streams goes.
func (r *Run) listen(base *changes.Base) error {
	s := newSession(r.machine.port, &r.layout.Plan)
	s.outputs = map[channel.Kind]io.Writer{channel.Stdout: os.Stdout, channel.Stderr: os.Stderr, channel.Terminal: r.terminal.out}
	s.readers = map[channel.Kind]func(io.Reader) error{channel.Events: r.scribe.read}
	s.stopped = r.suspend
	if len(r.layout.overlays()) > 0 {
		s.readers[channel.Changes] = func(from io.Reader) error { return r.keepChanges(base, from) }
	}
	r.session = s
	if !r.layout.Syscalls {
		return nil
	}
	f, err := r.attach(syscalls.File)
	s.readers[channel.Syscalls] = func(from io.Reader) (err error) {
		if r.missed, err = syscalls.Keep(from, f, 2*r.maxSize()); err != nil {
			return fmt.Errorf("keep the system calls: %w", err)
		}
		return nil
	}
	return err
}

func (r *Run) keepChanges(base *changes.Base, from io.Reader) (err error) {
	stream := bufio.NewReader(from)
	if _, err := stream.Peek(1); err != nil || r.scribe.run() == nil {
		return nil // the guest did not get that far
	}
	if r.Changes, err = base.Receive(stream, r.scribe.run().Dir, int64(r.options.Config.VM.Memory)); err != nil {
		return fmt.Errorf("keep the overlay's changes: %w", err)
	}
	return nil
}

// conclude seals the record, with a gap for each thing that it lacks.
func (r *Run) conclude(status int, failure error) (int, error) {
	run := r.scribe.run()
	if words := r.machine.console.lastWords(); words != "" && failure != nil {
		failure = fmt.Errorf("%w\nThe last words of its console:\n%s", failure, words)
	}
	r.mentionRefusals()
	if r.ended != "" {
		r.options.Notice("the run was ended: " + r.ended)
	}
	switch {
	case run == nil && r.signal != 0:
		return 128 + r.signal, nil
	case run == nil:
		return status, failure
	case failure == nil && !r.scribe.whole:
		failure = errors.New("the guest's recorder stopped before the run did")
	}
	var gaps []event.Redacted
	if r.capture != nil && r.capture.Missed() > 0 {
		gaps = append(gaps, r.redact(lost("packets", "the capture reached store.max_run_size, or could not be written", r.capture.Missed())))
	}
	if r.missed > 0 {
		gaps = append(gaps, r.redact(lost("system calls", "they came faster than the guest could send them, or passed twice store.max_run_size", r.missed)))
	}
	exit := &status
	if failure != nil {
		reason, _, _ := strings.Cut(failure.Error(), "\n")
		gaps, exit = append(gaps, r.redact(lost("the rest of the run", reason, 1))), nil
	}
	return status, errors.Join(failure, r.scribe.seal(exit, gaps...), r.expire())
}

func (r *Run) expire() error {
	limits := r.options.Config.Store
	_, err := r.scribe.store.Prune(journal.Retention{
		MaxAge: time.Duration(limits.MaxAge), MaxSize: int64(limits.MaxSize),
		Keep: func(run *journal.Run) bool { return run.ID == r.scribe.start.Event().ID },
	}, time.Now())
	return err
}
