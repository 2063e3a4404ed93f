//go:build linux

package ebpf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
	"tattle/internal/sys/cgroup"
)

const (
	// The part of the ring above the high-water mark must hold what arrives
	// between the mark being passed and the run being frozen.
	defaultRingSize = 8 << 20

	// pollInterval is how often the ring is read. The programs do not wake the
	// reader for each record.
	pollInterval = event.Heartbeat / 2
	// skipCheckInterval is how often the kernel is asked whether it skipped a
	// program.
	skipCheckInterval = time.Second
	// timestampLag is the time allowed between a program reading the clock and its
	// record reaching the ring. A record that takes longer gets a later timestamp.
	timestampLag = 2 * time.Millisecond
	// maxBatch bounds the bytes of the records in one batch, so that its events
	// are still in the processor's cache when they are written.
	maxBatch = 64 << 10
)

// Options configure a Sensor. At least one of PID and Cgroup must be set.
type Options struct {
	// PID is recorded, with its descendants. Unless the sensor attaches to running
	// processes, PID waits at the exec gate and is recorded from its exec on.
	PID int
	// Cgroup is recorded, with the cgroups below it. If tattle created it, it is
	// frozen while the recorder is far behind.
	Cgroup *cgroup.Group
	// Attach means that the processes are already running, as with `tattle
	// attach`.
	Attach bool
	// MaxStall replaces DefaultMaxStall, unless it is 0.
	MaxStall time.Duration
	// LoadAlongside, if set, is called concurrently with the loading of the sensor's
	// programs, to load other programs in the same Scope. New waits for it to
	// return. If New fails, it may or may not have been called.
	LoadAlongside func(Scope)

	// These are for tests.
	ringSize uint32
	noCasts  bool
}

// A Sensor is an event.Source that reads a run's events from BPF programs. Only
// Flush may be called concurrently with Run.
type Sensor struct {
	objects       *ebpf.Collection
	links         []link.Link
	scope         Scope
	ring          *ringbuf.Reader
	backpressure  *Backpressure
	watcher       *ringWatcher
	decoder       *decoder
	types         *btf.Cache // keeps kernelTypes alive until Run, for other users of the Scope
	flushRequests chan struct{}

	raw              ringbuf.Record
	upTo             event.MonoTime
	nextTraffic      event.MonoTime
	dropped, skipped uint64 // the counts that have been reported as gaps
}

// New loads and attaches the programs. Events wait in the ring until Run is
// called. Its errors are written for users.
func New(o Options) (_ *Sensor, err error) {
	if err := Probe(); err != nil {
		return nil, err
	}
	pidNS, err := ownPIDNamespace()
	if err != nil {
		return nil, err
	}
	paths, err := newPathResolver(append(o.processes(), os.Getpid())[0])
	if err != nil {
		return nil, err
	}
	s := &Sensor{types: kernelTypes(), decoder: newDecoder(paths, pidNS), flushRequests: make(chan struct{}, 1)}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	s.scope.noCasts = o.noCasts
	if pidNS != initialPIDNamespace {
		s.scope.pidNS = pidNS
	}
	if err := s.start(o); err != nil {
		return nil, explain(err)
	}
	if err := s.fillScope(o); err != nil {
		return nil, err
	}
	slog.Debug("eBPF sensor attached", "programs", len(s.links), "command_pid", o.PID, "cgroup", o.Cgroup != nil, "attach", o.Attach, "nested_pid_namespace", s.scope.pidNS != 0)
	return s, nil
}

func (s *Sensor) start(o Options) (err error) {
	var loaders sync.WaitGroup
	defer loaders.Wait()
	loaders.Go(func() { _, _ = s.types.Kernel() }) // start parsing now; configure waits for the result
	spec, err := loadBpf()
	if err != nil {
		return err
	}
	if err := s.scope.open(spec); err != nil {
		return err
	}
	if o.LoadAlongside != nil {
		loaders.Go(func() { o.LoadAlongside(s.scope) })
	}
	if err := configure(spec, s.types, cmp.Or(o.ringSize, defaultRingSize), s.decoder.paths.namespace); err != nil {
		return err
	}
	if s.objects, err = s.scope.Load(spec, nil); err != nil {
		return err
	}
	if s.ring, err = ringbuf.NewReader(s.objects.Maps["ring"]); err != nil {
		return err
	}
	s.ring.SetDeadline(time.Unix(1, 0)) // Run does its own waiting
	s.backpressure = NewBackpressure(s.ring, o.Cgroup, s.ring.BufferSize()/highWaterDivisor/2, o.MaxStall)
	if s.watcher, err = watchRing(s.objects.Maps["ring"].FD(), s.backpressure); err != nil {
		return err
	}
	s.links, err = attach(s.objects)
	return err
}

// Run implements event.Source.
func (s *Sensor) Run(ctx context.Context, deliver func(event.Batch)) error {
	s.types = nil
	defer s.watcher.stop()
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	skipCheck := time.NewTicker(skipCheckInterval)
	defer skipCheck.Stop()
	for ctx.Err() == nil {
		if err := s.poll(deliver); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-skipCheck.C:
			s.countSkips()
		case <-tick.C:
		case <-s.watcher.filling:
		case <-s.flushRequests:
			time.Sleep(timestampLag)
		}
	}
	if err := cmp.Or(s.objects.Variables["final_sweep"].Set(true), s.poll(deliver)); err != nil {
		return err
	}
	s.countSkips()
	now := event.Monotonic()
	for id := range s.decoder.requests {
		s.decoder.abandon(id, uint64(now))
	}
	deliver(s.batch(now))
	return nil
}

// Flush implements event.Flusher.
func (s *Sensor) Flush() {
	select {
	case s.flushRequests <- struct{}{}:
	default:
	}
}

// poll delivers everything that has happened until now, in one or more batches.
func (s *Sensor) poll(deliver func(event.Batch)) error {
	began := event.Monotonic()
	err := s.drain(deliver)
	if err == nil && len(s.decoder.conns) > 0 {
		err = s.sweep(began, deliver)
	}
	if err = cmp.Or(err, s.countDrops()); err != nil {
		return fmt.Errorf("read the kernel's events: %w", err)
	}
	deliver(s.batch(began.Add(-timestampLag)))
	s.backpressure.Progress()
	return nil
}

// sweep reports the connections that have closed and, once in each
// sensor.TrafficInterval, the bytes of those that are open.
func (s *Sensor) sweep(now event.MonoTime, deliver func(event.Batch)) error {
	traffic := now >= s.nextTraffic
	if err := s.objects.Variables["traffic_sweep"].Set(traffic); err != nil {
		return err
	}
	if _, err := s.objects.Programs["sweep"].Run(nil); err != nil {
		return err
	}
	if err := s.drain(deliver); err != nil {
		return err
	}
	if traffic {
		s.nextTraffic = now + event.MonoTime(sensor.TrafficInterval)
		s.decoder.reportTraffic(event.Monotonic())
	}
	return nil
}

// drain decodes the records in the ring. It delivers a batch after every maxBatch
// bytes.
func (s *Sensor) drain(deliver func(event.Batch)) error {
	size := 0
	for left := s.ring.AvailableBytes(); left > 0; {
		err := s.ring.ReadInto(&s.raw)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			continue // left over from when the ring was last empty
		} else if err != nil {
			return err
		}
		s.decoder.decode(s.raw.RawSample)
		taken := ringSpace(len(s.raw.RawSample))
		if left, size = left-taken, size+taken; size >= maxBatch {
			deliver(s.batch(event.MonoTime(s.decoder.record.Time).Add(-timestampLag)))
			s.backpressure.Progress()
			size = 0
		}
	}
	return nil
}

// ringSpace returns the bytes that a record takes in the ring, with the ring's
// header and padding.
func ringSpace(size int) int { return 8 + (size+7)&^7 }

// batch returns the decoded events as a batch that is complete up to upTo. An
// event older than the previous batch's UpTo is given that time, as event.Source
// requires.
func (s *Sensor) batch(upTo event.MonoTime) event.Batch {
	events := s.decoder.events
	s.decoder.events = make([]*event.Raw, 0, len(events))
	for _, e := range events {
		e.Time = max(e.Time, s.upTo)
	}
	s.upTo = max(s.upTo, upTo)
	return event.Batch{Events: events, UpTo: s.upTo}
}

// countDrops turns the records that found the ring full into a gap.
func (s *Sensor) countDrops() error {
	var dropped uint64
	if err := s.objects.Variables["dropped"].Get(&dropped); err != nil {
		return err
	}
	if dropped > s.dropped {
		s.decoder.add(lost(event.Monotonic(), dropped-s.dropped, "the run acted faster than it could be recorded, or the recorder was stopped or stalled"))
		s.dropped = dropped
	}
	return nil
}

// countSkips turns the times that a program did not run into a gap. The kernel
// does not start a program on a CPU where it is already running, which can happen
// on a kernel that preempts BPF programs.
func (s *Sensor) countSkips() {
	var skipped uint64
	for name, program := range s.objects.Programs {
		// Each of the two on_tcp_state programs does the other's work when that is skipped.
		if stats, err := program.Stats(); err == nil && !strings.HasPrefix(name, "on_tcp_state") {
			skipped += stats.RecursionMisses
		}
	}
	if skipped > s.skipped {
		s.decoder.add(lost(event.Monotonic(), skipped-s.skipped, "the kernel skipped the sensor for some calls, which may have been the run's"))
		s.skipped = skipped
	}
}

// Close implements event.Source. It leaves the run thawed.
func (s *Sensor) Close() error {
	err := errors.Join(CloseAll(s.links), s.scope.close())
	if s.watcher != nil {
		s.watcher.stop()
	}
	if s.ring != nil {
		err = errors.Join(err, s.ring.Close())
	}
	if s.objects != nil {
		s.objects.Close()
	}
	s.decoder.paths.close()
	return err
}
