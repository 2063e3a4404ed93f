//go:build linux

package ebpf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"

	"tattle/internal/event"
	"tattle/internal/sys/cgroup"
)

const (
	// The ring's room above the high-water mark has to last from the mark being
	// passed until the run is frozen.
	defaultRingSize = 8 << 20

	// The programs do not wake the reader for each record: it comes by this often.
	pollInterval = event.Heartbeat / 2
	// auditInterval is how often the kernel is asked whether it skipped a program.
	auditInterval = time.Second
	// stampLag is allowed between a program's reading the clock and its record
	// being in the ring. One that takes longer has its time moved up.
	stampLag = 2 * time.Millisecond
	// maxBatch bounds the bytes of the records in one batch, so that its events
	// are still in the processor's cache when they are written.
	maxBatch = 64 << 10
)

// Options say what to watch. At least one of PID and Cgroup is set.
type Options struct {
	// PID is watched, with its descendants. Unless Running, it waits at the gate
	// and is reported from its exec on.
	PID int
	// Cgroup is watched, with those below it. If it is Ours, it is frozen while
	// the recorder is far behind.
	Cgroup *cgroup.Group
	// Running says that the processes are already at work.
	Running bool
	// Beside, if set, loads other programs in the same Scope while the sensor loads
	// its own. New waits for it. If New fails, it may or may not have been called.
	Beside func(Scope)

	// These are for tests.
	ringSize uint32
	noCasts  bool
}

// A Sensor is an event.Source.
type Sensor struct {
	objects      *ebpf.Collection
	links        []link.Link
	scope        Scope
	ring         *ringbuf.Reader
	backpressure *Backpressure
	watcher      *ringWatcher
	decoder      *decoder
	types        *btf.Cache // kept until Run, for those who load with the Scope
	hurried      chan struct{}

	raw              ringbuf.Record
	upTo             event.MonoTime
	dropped, skipped uint64 // those already reported
}

// New starts watching. Its errors are fit to show to a user.
func New(o Options) (_ *Sensor, err error) {
	if err := Probe(); err != nil {
		return nil, err
	}
	pidNS, err := ownPIDNamespace()
	if err != nil {
		return nil, err
	}
	home, err := openView(append(o.processes(), os.Getpid())[0])
	if err != nil {
		return nil, err
	}
	s := &Sensor{types: kernelTypes(), decoder: newDecoder(home, pidNS), hurried: make(chan struct{}, 1)}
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
	if err := s.enrol(o); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Sensor) start(o Options) (err error) {
	var others sync.WaitGroup
	defer others.Wait()
	others.Go(func() { _, _ = s.types.Kernel() }) // configure asks again, and waits
	spec, err := loadBpf()
	if err != nil {
		return err
	}
	if err := s.scope.open(spec); err != nil {
		return err
	}
	if o.Beside != nil {
		others.Go(func() { o.Beside(s.scope) })
	}
	if err := configure(spec, s.types, cmp.Or(o.ringSize, defaultRingSize), s.decoder.view.namespace); err != nil {
		return err
	}
	if s.objects, err = s.scope.Load(spec, nil); err != nil {
		return err
	}
	if s.ring, err = ringbuf.NewReader(s.objects.Maps["ring"]); err != nil {
		return err
	}
	s.ring.SetDeadline(time.Unix(1, 0)) // Run does its own waiting
	s.backpressure = NewBackpressure(s.ring, o.Cgroup, s.ring.BufferSize()/highWaterDivisor/2)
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
	audit := time.NewTicker(auditInterval)
	defer audit.Stop()
	for ctx.Err() == nil {
		if err := s.poll(deliver); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-audit.C:
			s.countSkips()
		case <-tick.C:
		case <-s.watcher.filling:
		case <-s.hurried:
			time.Sleep(stampLag)
		}
	}
	if err := cmp.Or(s.objects.Variables["ending"].Set(true), s.poll(deliver)); err != nil {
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

// Hurry implements event.Hurrier.
func (s *Sensor) Hurry() {
	select {
	case s.hurried <- struct{}{}:
	default:
	}
}

// poll delivers all that has happened until now, in one batch or more.
func (s *Sensor) poll(deliver func(event.Batch)) error {
	began := event.Monotonic()
	err := s.drain(deliver)
	if err == nil && len(s.decoder.conns) > 0 {
		if _, err = s.objects.Programs["sweep"].Run(nil); err == nil {
			err = s.drain(deliver)
		}
	}
	if err = cmp.Or(err, s.countDrops()); err != nil {
		return fmt.Errorf("read the kernel's events: %w", err)
	}
	deliver(s.batch(began.Add(-stampLag)))
	s.backpressure.Check()
	return nil
}

// drain decodes what the ring holds, and delivers it early if that is much.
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
			deliver(s.batch(event.MonoTime(s.decoder.record.Time).Add(-stampLag)))
			s.backpressure.Check()
			size = 0
		}
	}
	return nil
}

// ringSpace is what a record takes in the ring, with the ring's header and padding.
func ringSpace(size int) int { return 8 + (size+7)&^7 }

// batch takes the decoded events, keeping the last batch's promise and making the next.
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
		s.decoder.add(lost(event.Monotonic(), dropped-s.dropped, "the run acted faster than it could be recorded"))
		s.dropped = dropped
	}
	return nil
}

// countSkips turns the times that a program did not run into a gap. The kernel
// does not start one on a processor where it is already running, which can
// happen if it preempts them.
func (s *Sensor) countSkips() {
	var skipped uint64
	for name, program := range s.objects.Programs {
		// Interrupts re-enter on_tcp_state, and it only explains a failure.
		if stats, err := program.Stats(); err == nil && name != "on_tcp_state" {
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
	s.decoder.view.close()
	return err
}
