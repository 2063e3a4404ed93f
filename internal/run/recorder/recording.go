//go:build linux

package recorder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"tattle/internal/capture/llm"
	"tattle/internal/capture/pipeline"
	"tattle/internal/capture/redact"
	"tattle/internal/capture/secretfile"
	"tattle/internal/capture/tap/tlskeys"
	"tattle/internal/changes/keep"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/run/backend"
	"tattle/internal/run/protocol"
	"tattle/internal/sandbox"
	"tattle/internal/sys/cgroup"
	"tattle/internal/sys/proc"
)

// A recording is one run, from its start event to its seal.
type recording struct {
	session  *backend.Session
	started  protocol.Started
	attached bool
	enforced bool
	broker   *os.File // the launcher's end of the call checker's connection, until it has been sent

	store     *store
	redactor  *redact.Redactor
	inspector *secretfile.Inspector
	writer    writer
	command   string // as the start event has it
	stats     *statsSink
	pipeline  *pipeline.Pipeline

	stop       context.CancelFunc
	stopped    chan struct{} // closed when the pipeline has drained
	exit       *int          // as the sensor saw it
	signal     string        // likewise
	background sync.WaitGroup
}

func start(c caller, req *protocol.Request, stream io.Writer) (*recording, error) {
	if c.lessPrivileged() {
		if os.Geteuid() != 0 {
			return nil, errors.New("only a recorder that is root serves other users")
		}
		_ = cgroup.LeaveDelegated() // fails without cgroup v2, where no user can freeze the recorder either
	}
	// The command waits while the sensor loads, and garbage collection would add a tenth
	// to that time.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	r := &recording{attached: req.Attach, enforced: req.Enforce, stopped: make(chan struct{})}
	first := startEvent(c, req)
	cfg, err := config.Stored(first)
	if err != nil {
		return nil, err
	}
	if r.store, err = openStore(c, req, cfg, stream); err != nil {
		return nil, err
	}
	if r.redactor, err = newRedactor(r.store, req, cfg); err != nil {
		return nil, err
	}

	keeping := keepOptions(c, req, cfg, first)
	observing := backendOptions(c, req, cfg, first.ID, keeping)
	if observing.Description.Privileged = os.Geteuid() == 0; !req.Guest {
		observing.Description.ID, observing.Description.Store = first.ID, event.Escape(r.store.Dir)
	}
	if req.Enforce {
		first.Mode = event.ModeEnforce
		if r.broker, err = enforce(&observing, c, req, cfg.Policy); err != nil {
			return nil, err
		}
		defer observing.Broker.Close()
	}
	if first.Sensor, err = r.observe(c, req, observing); err != nil {
		return nil, err
	}
	describeUndo(first, req, cmp.Or(r.session.CannotHold, r.session.CannotKeep))
	if first.Undo == event.UndoOn {
		savePatterns(c, keeping, cfg.Redact.Texts())
	}
	began := event.Monotonic()
	first.Time = event.At(time.Now())
	first.Tap = r.session.Tap
	rules := policy.New(cfg.Policy, policy.Roots{Home: first.Home, Workspace: first.Workspace})
	options := pipeline.Options{
		Decoder: func(emit func(*event.Raw)) pipeline.Decoder { return llm.NewDecoder(emit) },
		Redact:  savingNames(r.redactor.Redact, c, keeping),
		Start:   first, Began: began, MaxSize: r.store.maxRunSize(),
		Keep: func(e *event.Event) bool { return rules.Read(e.Target) != nil }, // a forbidden read is never routine
	}
	if req.Enforce {
		options.MarkBlocked = markingMissing(c, sandbox.BlockedMarker(rules, req.Hidden, req.Protected))
	}
	redacted := r.redactor.Redact(first, nil)
	r.command = first.Target
	err = r.store.access(func() (err error) {
		r.writer, err = r.store.create(redacted)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, r.session.Close())
	}
	r.stats = newStatsSink(r.writer, os.Stdout)
	options.Sink = r.stats
	r.inspector = secretfile.New(secretfile.Options{
		Redactor: r.redactor, Start: first, PID: r.firstPID(req), AsUser: c.impersonate, Privileged: c.lessPrivileged(),
	})
	options.Inspector = r.inspector
	r.pipeline = pipeline.New(options)
	for _, e := range existingProcessEvents(r.session.Existing) {
		r.pipeline.Add(e) // its zero time puts it first
	}
	if why := r.session.CannotHold; why != nil && req.Enforce {
		r.reportUnchecked(why)
	}
	r.run()
	r.started = protocol.Started{
		Version: protocol.Version, ID: first.ID, Store: event.Escape(r.store.Dir), Sensor: first.Sensor,
		Tap: r.session.Tap, Cgroup: r.session.Cgroup, Steps: r.session.Steps, Notices: r.session.Notices, Fallback: r.session.Fallback,
	}
	slog.Debug("recording started", "run", first.ID, "sensor", first.Sensor, "tap", r.session.Tap)
	return r, nil
}

func backendOptions(c caller, req *protocol.Request, cfg *config.Config, id string, keeping *keep.Options) backend.Options {
	options := backend.Options{
		RunID: id, PID: req.PID, Attach: req.Attach, Cgroup: event.Unescape(req.Cgroup), UID: c.UID,
		Guest: req.Guest, Tap: cmp.Or(req.Tap, protocol.Auto), TapHosts: tlskeys.ListHosts(cfg.Tap, req.Env),
		Keep: keeping, Description: req.Description,
	}
	if req.Attach {
		options.MemoryDenied = c.checkMemoryAccess()
	}
	return options
}

// observe starts a backend on the request's target, if the caller may record that, and
// returns the backend's name.
func (r *recording) observe(c caller, req *protocol.Request, options backend.Options) (sensor string, err error) {
	authorize := func() error { return nil }
	if req.Cgroup == "" {
		p, err := proc.Open(req.PID)
		if err != nil {
			return "", err
		}
		defer p.Close()
		authorize = func() error { return c.checkChild(p) }
		if req.Attach {
			authorize = func() error { return c.checkAttach(p) }
		} else if req.Enforce {
			authorize = func() error { return cmp.Or(c.checkSandboxed(p.PID), c.checkChild(p)) }
		}
	} else if c.lessPrivileged() || !req.Attach {
		return "", errors.New("a cgroup may hold anyone's processes: only root may attach to one")
	}
	if err := authorize(); err != nil {
		return "", err
	}
	if sensor, r.session, err = startBackend(backends, cmp.Or(req.Sensor, protocol.Auto), options); err != nil {
		return "", err
	}
	if err = installFilter(c, req.PID, authorize, r.session); err == nil {
		// Meanwhile the pid may have been reused, or the process may have changed its user.
		err = authorize()
	}
	if err != nil {
		return "", errors.Join(err, r.session.Close())
	}
	return sensor, nil
}

// firstPID returns one of the processes that the run begins with, or 0 for an empty cgroup.
func (r *recording) firstPID(req *protocol.Request) int {
	if req.Cgroup != "" && len(r.session.Existing) > 0 {
		return r.session.Existing[0]
	}
	return req.PID
}

func newRedactor(s *store, req *protocol.Request, cfg *config.Config) (*redact.Redactor, error) {
	options := redact.Options{Env: req.Env, Content: req.Content, Patterns: cfg.Redact.Texts()}
	err := s.access(func() (err error) {
		options.Key, err = s.SecretKey()
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%w; --store puts the run elsewhere", err)
	}
	return redact.New(options)
}

func (r *recording) run() {
	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	go func() {
		defer close(r.stopped)
		// Even the open journal is written with the store's privileges, so that the user's
		// disk quota applies.
		record := func() error {
			r.exit, r.signal = r.pipeline.Run(ctx, r.session.Sources...)
			return nil
		}
		if r.store.access(record) != nil {
			_ = record() // the sources must be drained in any case
		}
	}()
	r.background.Go(func() {
		if err := r.store.expire(); err != nil {
			fmt.Fprintln(os.Stderr, "tattle: remove expired runs:", err)
		}
	})
}

func (r *recording) addGap(target, reason string) {
	r.pipeline.Add(&event.Raw{Time: event.Monotonic(), Kind: event.Gap, Op: event.Lost, Target: target, Reason: reason})
}

// liveProcesses lists the run's processes that are alive now.
func (r *recording) liveProcesses() []pipeline.Process {
	for {
		// A process that has exited since the list was taken may have forked first, so the
		// list is taken again. If it has not changed, the exit events were lost.
		before := r.pipeline.LiveProcesses(event.Monotonic())
		if alive := stillAlive(before); len(alive) > 0 || len(before) == 0 {
			return alive
		}
		if slices.Equal(before, r.pipeline.LiveProcesses(event.Monotonic())) {
			return nil
		}
	}
}

func stillAlive(list []pipeline.Process) []pipeline.Process {
	return slices.DeleteFunc(slices.Clone(list), func(p pipeline.Process) bool { return !proc.Alive(p.PID) })
}

// stopObserving ends the sources, and waits for their last events.
func (r *recording) stopObserving() {
	r.stop()
	<-r.stopped
}

// appendTakeBacks records what the launcher has taken back. The launcher may be less privileged,
// so it can add no other kind of event to the journal.
func (r *recording) appendTakeBacks(events []event.Event) {
	for i := range events {
		e := &events[i]
		own := event.Event{Kind: e.Kind, Op: e.Op, Target: e.Target, Detail: e.Detail, FileState: e.FileState, MovedFrom: e.MovedFrom, Reverts: e.Reverts}
		switch {
		case !r.enforced:
			return
		case e.Kind == event.Note && e.Op == event.TakeBack:
			own.Keys, own.Text, own.Error, own.Reason, own.Cut, own.Count = e.Keys, e.Text, e.Error, e.Reason, e.Cut, e.Count
			own.ID, own.PID, own.Proc = e.ID, e.PID, e.Proc
		case e.Kind != event.Change || e.Op != event.Before && e.Op != event.After || e.Detail != event.DetailTakeBack:
			continue
		}
		r.pipeline.Append(event.Monotonic(), &own)
	}
}

// finish stops the backend and seals the journal.
func (r *recording) finish(last protocol.Finish) error {
	exit := last.Exit
	r.stopObserving()
	r.appendTakeBacks(last.TakeBacks)
	r.inspector.Close()
	left := stillAlive(r.pipeline.LiveProcesses(0))
	closed := make(chan error)
	go func() { closed <- r.session.Close() }()

	if !r.attached {
		for _, p := range left {
			r.pipeline.Append(0, &event.Event{
				Kind: event.Gap, Op: event.Cut, Target: p.Program, PID: p.PID, Proc: p.Proc,
				Reason: event.LeftRunning,
				Remedy: "run with --leftovers wait, or --leftovers end",
			})
		}
	} else if len(left) > 0 {
		r.pipeline.Append(0, &event.Event{
			Kind: event.Gap, Op: event.Cut, Target: left[0].Program, PID: left[0].PID, Proc: left[0].Proc, Count: int64(len(left)),
			Reason: "the attachment ended while its processes were still running",
		})
	}
	if exit == nil && !r.attached {
		exit = r.exit
	}
	end := &event.Event{Kind: event.Run, Op: event.End, Target: r.command, Exit: exit}
	if exit != nil && r.exit != nil && *exit == *r.exit {
		end.Signal = r.signal
	}
	r.pipeline.Append(event.Monotonic(), end)
	r.background.Wait()
	defer r.stats.stop()
	sealErr, closeErr := r.store.access(r.writer.Seal), <-closed
	slog.Debug("recording finished", "run", r.started.ID, "sealed", sealErr == nil, "cleaned_up", closeErr == nil, "left_running", len(left))
	return errors.Join(sealErr, closeErr)
}
