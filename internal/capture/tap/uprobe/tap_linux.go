package uprobe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"

	sensor "tattle/internal/capture/sensor/ebpf"
	"tattle/internal/event"
	"tattle/internal/sys/cgroup"
)

const (
	// period is the time between batches.
	period = event.Heartbeat / 2
	// maxBatch is the amount of data at which a batch is delivered early.
	maxBatch = 1 << 20
)

// Options say what to tap.
type Options struct {
	Scope sensor.Scope
	// Cgroup holds the run. Without one, a ClientHello cannot be made to wait, so a
	// process's first connection may be an unread gap.
	Cgroup *cgroup.Group
	// UID is the user who may read the record. Processes with rights that this user
	// lacks are not tapped.
	UID int
	// CacheDir keeps what was found in large programs. It is used only if nobody but
	// the recorder's user can write it, and may be "".
	CacheDir string
	// MaxHold is the longest that a ClientHello waits for its sender to be hooked.
	// The default is 10 s, after which many clients give up.
	MaxHold time.Duration
}

// A Tap is an event.Source of Chunks, and of gaps for what it could not read.
type Tap struct {
	objects streamsObjects
	links   []link.Link
	ring    *ringbuf.Reader
	bell    *bell
	valve   valve
	hooker  *hooker
	tracker *tracker
	lost    uint64 // how many lost records have been reported

	// closing is held for reading by examinations while they use the kernel's objects.
	closing sync.RWMutex
	closed  bool
}

// Load prepares a Tap, which watches from Start on. Close it before the sensor
// that Scope came from.
func Load(o Options) (*Tap, error) {
	t := &Tap{}
	if err := t.load(o); err != nil {
		return nil, t.fail(err)
	}
	return t, nil
}

func (t *Tap) fail(err error) error {
	return errors.Join(fmt.Errorf("start the passive tap: %w", err), t.Close())
}

func (t *Tap) load(o Options) error {
	spec, err := loadStreams()
	if err != nil {
		return err
	}
	if err := spec.Variables["max_hold_ns"].Set(cmp.Or(o.MaxHold, 10*time.Second)); err != nil {
		return err
	}
	if err := load(spec, o, nil, &t.objects); err != nil {
		return err
	}
	if t.ring, err = ringbuf.NewReader(t.objects.Records); err != nil {
		return err
	}
	t.valve = valve{group: o.Cgroup, ring: t.ring}
	t.hooker = newHooker(o, &t.objects.streamsMaps)
	t.tracker = newTracker(t)
	t.ring.SetDeadline(time.Unix(1, 0)) // the bell does the waiting
	t.bell, err = newBell(t.objects.Records.FD())
	return err
}

// Start begins to watch, or closes the Tap. Call it once the sensor has begun:
// they share a tracepoint, and the kernel makes the earlier of two programs wait
// tens of milliseconds if it leaves first.
func (t *Tap) Start() error {
	for _, p := range []*ebpf.Program{t.objects.OnDestroy, t.objects.OnSyscall} {
		l, err := link.AttachTracing(link.TracingOptions{Program: p})
		if err != nil {
			return t.fail(err)
		}
		t.links = append(t.links, l)
	}
	if group := t.valve.group; group != nil {
		l, err := link.AttachCgroup(link.CgroupOptions{Path: group.Path, Attach: ebpf.AttachCGroupInetEgress, Program: t.objects.OnPacket})
		if err != nil {
			return t.fail(err)
		}
		t.links = append(t.links, l)
	}
	return nil
}

// load puts one of the two objects into the kernel.
func load(spec *ebpf.CollectionSpec, o Options, shared map[string]*ebpf.Map, into any) error {
	if err := spec.Variables["run_uid"].Set(uint32(o.UID)); err != nil {
		return err
	}
	objects, err := o.Scope.Load(spec, shared)
	if err != nil {
		return err
	}
	defer objects.Close() // what into does not take
	return objects.Assign(into)
}

// Run implements event.Source.
func (t *Tap) Run(ctx context.Context, deliver func(event.Batch)) error {
	defer context.AfterFunc(ctx, t.Hurry)()
	defer t.valve.open()
	for {
		last, began := ctx.Err() != nil, event.Monotonic()
		drained, err := true, error(nil)
		if !last {
			t.bell.listen(period, func() bool {
				drained, err = t.read()
				return drained
			})
		}
		if drained {
			// Only a ring that is found empty after a time is complete up to it.
			began = event.Monotonic()
			drained, err = t.read()
		}
		if err != nil {
			return fmt.Errorf("passive tap: %w", err)
		}
		if drained {
			t.tracker.advance(began)
			t.valve.open()
		}
		last = last && (drained || t.tracker.now > began)
		t.reportLosses()
		t.hooker.sweep()
		if last {
			t.tracker.finish()
		}
		batch := t.tracker.take()
		t.valve.during(func() { deliver(batch) })
		if last {
			return nil
		}
	}
}

// Hurry implements event.Hurrier.
func (t *Tap) Hurry() { t.bell.interrupt() }

// read feeds the tracker for a while, and says whether it emptied the ring.
func (t *Tap) read() (drained bool, err error) {
	end := event.Monotonic().Add(period)
	var raw ringbuf.Record
	for t.tracker.size < maxBatch && t.tracker.now < end {
		err := t.ring.ReadInto(&raw)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return true, nil
		}
		if err != nil {
			return false, err
		}
		t.valve.adjust(raw.Remaining)
		t.tracker.add(decode(raw.RawSample))
	}
	return false, nil
}

func (t *Tap) reportLosses() {
	var total uint64
	if err := t.objects.LostCount.Lookup(uint32(0), &total); err == nil && total > t.lost {
		t.tracker.report(&event.Raw{
			Kind: event.Gap, Op: event.Lost, Target: "traffic", Count: int64(total - t.lost),
			Reason: "the tap could not copy some reads and writes: they overran its buffer, or never passed through the program's memory",
			Remedy: useProxy,
		})
		t.lost = total
	}
}

// Close implements event.Source.
func (t *Tap) Close() error {
	t.closing.Lock()
	defer t.closing.Unlock()
	if t.closed {
		return nil
	}
	t.closed = true
	var parts []io.Closer
	for _, l := range t.links {
		parts = append(parts, l)
	}
	if t.ring != nil {
		parts = append(parts, t.ring, t.hooker)
	}
	if t.bell != nil {
		parts = append(parts, t.bell)
	}
	return errors.Join(sensor.CloseAll(parts), t.objects.Close())
}
