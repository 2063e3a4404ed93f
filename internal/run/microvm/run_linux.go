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

	"golang.org/x/sys/unix"

	"tattle/internal/capture/redact"
	"tattle/internal/catalog"
	"tattle/internal/changes/overlay"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/policy"
	"tattle/internal/run/launcher"
	"tattle/internal/run/microvm/channel"
	"tattle/internal/run/microvm/pcap"
	"tattle/internal/run/microvm/syscalls"
	"tattle/internal/run/recorder"
	"tattle/internal/sandbox"
	"tattle/internal/sys/realpath"
)

// Options says how to record. The machine is in the config's VM section.
type Options struct {
	launcher.Options
	Wait bool // wait for processes that outlive the command, instead of ending them
	// OnStart is called once the run is in the store, and can be followed.
	OnStart func(*journal.Run)
}

// A Run is one recording in a guest, from boot to seal.
type Run struct {
	// Changes holds the changes to the overlays. It is nil if the guest did not send them.
	Changes *overlay.Set

	options      *Options
	layout       *layout
	machine      *machine
	session      *session
	terminal     *terminal
	journal      *journalWriter
	checkpoints  *overlay.Checkpoints
	capture      *pcap.Link
	rawFiles     []*os.File
	lostSyscalls int64
	workers      sync.WaitGroup

	mu           sync.Mutex
	redactor     *redact.Redactor
	stopReason   string   // why the command was told to stop
	blockedHosts []string // only the first few
	earlySignal  int      // the signal that aborted the boot, if any
}

// Execute boots a guest, runs a command in it, and returns how the command ended once the
// journal is sealed and QEMU has exited. Meanwhile this process forwards signals and the terminal
// to the command. If the guest fails, the journal is sealed with the events so far.
func (r *Run) Execute(argv []string, o Options) (status unix.WaitStatus, err error) {
	r.options, r.terminal = &o, findTerminal()
	if err := r.prepare(argv); err != nil {
		return 0, err
	}
	base := overlay.TakeSnapshot(r.layout.overlays())
	r.checkpoints = base.NewCheckpoints(r.journal.store.Dir, int64(o.Config.VM.Memory))
	defer r.checkpoints.Close()
	if r.machine, err = boot(o.Config.VM, r.layout, o.Notice); err != nil {
		return 0, err
	}
	defer func() {
		for _, f := range r.rawFiles {
			f.Close()
			os.Remove(f.Name()) // fails if it was moved into the run's directory
		}
	}()
	ctx, cancel := context.WithCancel(context.Background())
	if err = cmp.Or(r.startNetwork(), r.newSession(base)); err == nil {
		r.workers.Go(func() { r.forwardSignals(ctx) })
		r.workers.Go(func() { r.afterStart(ctx) })
		status, err = r.session.serve()
	}
	if errors.Is(err, errGuestGone) {
		// QEMU is exiting: wait for its last console output.
		select {
		case <-r.machine.exited:
		case <-time.After(time.Second):
		}
	}
	cancel()
	r.machine.kill()
	r.workers.Wait()
	r.machine.console.logDebugLines()
	r.terminal.restore()
	return r.finish(status, err)
}

// prepare does the set-up that needs no guest: the config, the layout, the store and the start event.
func (r *Run) prepare(argv []string) (err error) {
	o := r.options
	if err := launcher.DropSudo(); err != nil {
		return err
	}
	home, _ := os.UserHomeDir()
	workspace, err := os.Getwd()
	if err != nil || !filepath.IsAbs(home) {
		return cmp.Or(err, errors.New("a guest needs a home directory: set HOME"))
	}
	roots := policy.Roots{Home: realpath.Resolve(home), Workspace: realpath.Resolve(workspace)}
	if o.Enforce {
		if o.Config.Policy, err = o.EffectivePolicy(roots, argv); err != nil {
			return err
		}
	}
	o.Config = sandbox.FollowLinks(o.Config, roots)
	if o.Config.VM, err = withDefaults(o.Config.VM); err != nil {
		return err
	}
	if o.Config.VM.Network == noNetwork && o.Config.VM.Hosts != nil {
		return errors.New("--allow-host: this guest has no network")
	}
	store := journal.OpenStore(cmp.Or(o.Store, journal.DefaultDir()))
	key, err := store.SecretKey() // which also makes the store
	if err != nil {
		return err
	}
	if r.layout, err = newLayout(argv, o, roots, store.Dir); err != nil {
		return err
	}
	r.layout.Terminal = r.terminal.TerminalSpec
	secrets := redact.Options{Key: key, Env: append(os.Environ(), r.layout.Env...), Content: o.Content, Patterns: o.Config.Redact.Texts()}
	if r.redactor, err = redact.New(secrets); err != nil {
		return err
	}
	machine, _ := os.Hostname()
	start := &event.Event{
		Kind: event.Run, Op: event.Start, Target: event.Escape(strings.Join(argv, " ")), Argv: event.EscapeAll(argv),
		ID: journal.NewID(), Name: o.Name, Labels: map[string]string{"vm": o.Config.VM.Kind}, UID: r.layout.User.UID,
		Version: o.Release, Machine: machine, Content: cmp.Or(o.Content, redact.Full), CountsDatagrams: true,
		Home: event.Escape(roots.Home), Workspace: event.Escape(roots.Workspace), Config: r.layout.Launcher.Config,
		Dirs: catalog.Dirs(r.layout.Env, roots.Home, roots.Workspace), Descriptors: launcher.Descriptors(nil),
	}
	maps.Copy(start.Labels, o.Labels)
	if o.Enforce {
		start.Mode = event.ModeEnforce
	}
	// The limit is twice the cap, because at the cap the guest's recorder drops only routine reads.
	r.journal = &journalWriter{store: store, start: r.redact(start), limit: 2 * r.maxSize(), started: make(chan struct{}), lastTime: event.At(time.Now())}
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

// redactPath removes the secrets from a path, as for the target of a file event.
func (r *Run) redactPath(path string) string {
	return r.redact(&event.Event{Kind: event.File, Target: path}).Event().Target
}

// createRawFile creates a file for packets or system calls in the store. afterStart moves it
// into the run's directory, which does not exist yet.
func (r *Run) createRawFile(name string) (*os.File, error) {
	f, err := os.OpenFile(filepath.Join(r.journal.store.Dir, "."+r.journal.start.Event().ID+"-"+name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		r.rawFiles = append(r.rawFiles, f)
	}
	return f, err
}

// newSession sets up r.session, with a destination for each of the guest's streams.
func (r *Run) newSession(base *overlay.Snapshot) error {
	s := newSession(r.machine.port, &r.layout.Plan)
	s.outputs = map[channel.Kind]io.Writer{channel.Stdout: os.Stdout, channel.Stderr: os.Stderr, channel.Terminal: r.terminal.out}
	s.readers = map[channel.Kind]func(io.Reader) error{channel.Events: r.journal.readEvents}
	s.onSuspend = r.suspend
	if len(r.layout.overlays()) > 0 {
		s.readers[channel.Changes] = func(from io.Reader) error { return r.receiveChanges(base, from) }
		s.outputs[channel.Checkpoint], s.onCheckpointEnd = r.checkpoints, r.checkpoints.End
	}
	r.session = s
	if !r.layout.Syscalls {
		return nil
	}
	f, err := r.createRawFile(syscalls.File)
	s.readers[channel.Syscalls] = func(from io.Reader) (err error) {
		if r.lostSyscalls, err = syscalls.Store(from, f, 2*r.maxSize(), r.redactPath); err != nil {
			return fmt.Errorf("keep the system calls: %w", err)
		}
		return nil
	}
	return err
}

func (r *Run) receiveChanges(base *overlay.Snapshot, from io.Reader) (err error) {
	stream := bufio.NewReader(from)
	if _, err := stream.Peek(1); err != nil || r.journal.run() == nil {
		return nil // the guest did not get that far
	}
	if r.Changes, err = base.Receive(stream, r.journal.run().Dir, int64(r.options.Config.VM.Memory)); err != nil {
		return fmt.Errorf("keep the overlay's changes: %w", err)
	}
	return nil
}

// finish seals the journal, with a gap for each kind of data that was lost.
func (r *Run) finish(status unix.WaitStatus, failure error) (unix.WaitStatus, error) {
	run := r.journal.run()
	if lines := r.machine.console.lastLines(); lines != "" && failure != nil {
		failure = fmt.Errorf("%w\nThe last lines of its console:\n%s", failure, lines)
	}
	r.reportBlockedHosts()
	if r.stopReason != "" {
		r.options.Notice("the run was ended: " + r.stopReason)
	}
	switch {
	case run == nil && r.earlySignal != 0:
		return unix.WaitStatus(r.earlySignal), nil
	case run == nil:
		return status, failure
	case failure == nil && !r.journal.sawEnd:
		failure = errors.New("the guest's recorder stopped before the run did")
	}
	var gaps []event.Redacted
	if r.capture != nil && r.capture.Missed() > 0 {
		gaps = append(gaps, r.redact(newGap("packets", "the capture reached store.max_run_size, or could not be written", r.capture.Missed())))
	}
	if r.lostSyscalls > 0 {
		gaps = append(gaps, r.redact(newGap("system calls", "they came faster than the guest could send them, or passed twice store.max_run_size", r.lostSyscalls)))
	}
	if failure != nil && r.Changes == nil {
		var err error
		if r.Changes, err = r.checkpoints.Restore(run.Dir); err != nil {
			failure = errors.Join(failure, fmt.Errorf("keep the overlay's last checkpoint: %w", err))
		} else if r.Changes != nil {
			r.options.Notice(r.Changes.Caveat())
		}
	}
	ended := &status
	if failure != nil {
		reason, _, _ := strings.Cut(failure.Error(), "\n")
		gaps, ended = append(gaps, r.redact(newGap("the rest of the run", reason, 1))), nil
	}
	digests, err := r.closeRawFiles(run)
	return status, errors.Join(failure, err, r.journal.seal(ended, digests, gaps...), r.prune())
}

// closeRawFiles closes the files of packets and system calls, and returns their digests by name.
func (r *Run) closeRawFiles(run *journal.Run) (digests map[string]string, err error) {
	digests = map[string]string{}
	for _, f := range r.rawFiles {
		f.Close() // the network stack may still write a frame
		name := rawFileName(f)
		if digests[name], err = run.Digest(name); err != nil {
			return nil, err
		}
	}
	return digests, nil
}

// rawFileName returns the name that a file from createRawFile has in the run's directory.
func rawFileName(f *os.File) string {
	_, name, _ := strings.Cut(filepath.Base(f.Name()), "-")
	return name
}

// prune applies the store's retention limits to every run but this one.
func (r *Run) prune() error {
	limits := r.options.Config.Store
	_, err := r.journal.store.Prune(journal.Retention{
		MaxAge: time.Duration(limits.MaxAge), MaxSize: int64(limits.MaxSize),
		Keep: func(run *journal.Run) bool { return run.ID == r.journal.start.Event().ID },
	}, time.Now())
	return err
}
