//go:build linux

package recorder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"tattle/internal/capture/llm"
	"tattle/internal/capture/pipeline"
	"tattle/internal/capture/redact"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/policy"
	"tattle/internal/run/protocol"
	"tattle/internal/sandbox"
	"tattle/internal/sys/cgroup"
	"tattle/internal/sys/proc"
)

// A recording is one run, from its start event to its seal.
type recording struct {
	*watch
	started  protocol.Started
	attached bool
	enforced bool

	store    *store
	redactor *redact.Redactor
	writer   writer
	command  string // as the start event has it
	counter  *counter
	pipeline *pipeline.Pipeline

	stop    context.CancelFunc
	stopped chan struct{} // closed when the pipeline has drained
	exit    *int          // as the sensor saw it
	chores  sync.WaitGroup
}

func start(c caller, req *protocol.Request, stream io.Writer) (*recording, error) {
	if c.outranked() {
		if os.Geteuid() != 0 {
			return nil, errors.New("only a recorder that is root serves other users")
		}
		_ = cgroup.Shelter() // fails without cgroup v2, where nobody can freeze us either
	}
	// The command waits while the sensor loads, and collecting would add a tenth to that.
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

	var refuse []string
	if req.Enforce {
		refuse, first.Mode = cfg.Policy.Commands.Deny, event.ModeEnforce
	}
	if r.watch, err = startWatch(c, req, first.ID, refuse); err != nil {
		return nil, err
	}
	began := event.Monotonic()
	first.Time = event.At(time.Now())
	first.Sensor, first.Tap = r.sensor, r.tap
	rules := policy.New(cfg.Policy, policy.Roots{Home: first.Home, Workspace: first.Workspace})
	options := pipeline.Options{
		Decoder: func(emit func(*event.Raw)) pipeline.Decoder { return llm.NewDecoder(emit) },
		Redact:  r.redactor.Redact,
		Start:   first, Began: began, MaxSize: r.store.maxRunSize(),
		Keep: func(e *event.Event) bool { return rules.Read(e.Target) != nil }, // a forbidden read is never routine
	}
	if req.Enforce {
		options.Mark = sandbox.Marker(rules, req.Hidden)
	}
	redacted := r.redactor.Redact(first, nil)
	r.command = first.Target
	err = r.store.with(func() (err error) {
		r.writer, err = r.store.create(redacted)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, r.close())
	}
	r.counter = startCounter(r.writer, os.Stdout)
	options.Sink = r.counter
	if r.proxy.IsValid() {
		options.Proxy = r.proxy.String()
	}
	r.pipeline = pipeline.New(options)
	for _, e := range r.found {
		r.pipeline.Add(e) // its zero time puts it first
	}
	r.run()
	r.started = protocol.Started{
		ID: first.ID, Store: event.Escape(r.store.Dir), Sensor: r.sensor, Tap: r.tap,
		Enforced: req.Enforce, Steps: r.steps, Notices: r.notices,
	}
	if r.group != nil && r.group.Ours {
		r.started.Cgroup = r.group.Path
	}
	return r, nil
}

func startEvent(c caller, req *protocol.Request) *event.Event {
	machine, _ := os.Hostname()
	content := req.Content
	if content == "" {
		content = redact.Full
	}
	return &event.Event{
		Kind: event.Run, Op: event.Start, Target: strings.Join(req.Argv, " "),
		ID: journal.NewID(), Name: req.Name, Labels: req.Labels, Argv: req.Argv, UID: c.UID,
		Format: event.Format, Version: req.Release, Machine: machine, Content: content,
		Home: req.Home, Workspace: req.Workspace, Dirs: boundedDirs(req.Dirs), Config: req.Config,
	}
}

// The limits on a start event's Dirs. A real command stays far below them.
const (
	maxDirs      = 256
	maxDirLength = 4096 // of a key or a value: PATH_MAX
)

// boundedDirs returns the entries of a request's Dirs that are within the limits. Every
// reader of the run compares each path with each entry, so a caller must not be able to
// make the list long. The recorder only stores these paths, and never opens them.
func boundedDirs(dirs map[string]string) map[string]string {
	var kept map[string]string
	for _, key := range slices.Sorted(maps.Keys(dirs)) {
		if dir := dirs[key]; len(kept) < maxDirs && max(len(key), len(dir)) <= maxDirLength && strings.HasPrefix(dir, "/") {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = dir
		}
	}
	return kept
}

func newRedactor(s *store, req *protocol.Request, cfg *config.Config) (*redact.Redactor, error) {
	options := redact.Options{Env: req.Env, Content: req.Content}
	for _, pattern := range cfg.Redact.Patterns {
		options.Patterns = append(options.Patterns, string(pattern))
	}
	err := s.with(func() (err error) {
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
		// Even an open journal is written with the right rights, for the sake of quotas.
		record := func() error {
			r.exit = r.pipeline.Run(ctx, r.sources...)
			return nil
		}
		if r.store.with(record) != nil {
			_ = record() // nothing may leave the sources undrained
		}
	}()
	r.chores.Go(func() {
		if err := r.store.expire(); err != nil {
			fmt.Fprintln(os.Stderr, "tattle: remove expired runs:", err)
		}
	})
}

func (r *recording) lost(target, reason string) {
	r.pipeline.Add(&event.Raw{Time: event.Monotonic(), Kind: event.Gap, Op: event.Lost, Target: target, Reason: reason})
}

// living lists the run's processes that are alive now.
func (r *recording) living() []pipeline.Process {
	for {
		// A process that exits while we look may first have forked, so a list that
		// has lost any is taken again. One that stays the same had its exit lost.
		before := r.pipeline.Living(event.Monotonic())
		if alive := stillAlive(before); len(alive) > 0 || len(before) == 0 {
			return alive
		}
		if slices.Equal(before, r.pipeline.Living(event.Monotonic())) {
			return nil
		}
	}
}

func stillAlive(list []pipeline.Process) []pipeline.Process {
	return slices.DeleteFunc(slices.Clone(list), func(p pipeline.Process) bool { return !proc.Alive(p.PID) })
}

// finish seals the journal and leaves nothing behind.
func (r *recording) finish(exit *int) error {
	r.stop()
	<-r.stopped
	left := stillAlive(r.pipeline.Living(0))
	closed := make(chan error)
	go func() { closed <- r.close() }()

	if !r.attached {
		for _, p := range left {
			r.pipeline.Append(0, &event.Event{
				Kind: event.Gap, Op: event.Cut, Target: p.Program, PID: p.PID, Proc: p.Proc,
				Reason: "it was still running when the recording ended",
				Remedy: "run with --leftovers wait, or --leftovers end",
			})
		}
	}
	if exit == nil && !r.attached {
		exit = r.exit
	}
	r.pipeline.Append(event.Monotonic(), &event.Event{Kind: event.Run, Op: event.End, Target: r.command, Exit: exit})
	r.chores.Wait()
	defer r.counter.stop()
	return errors.Join(r.store.with(r.writer.Seal), <-closed)
}
