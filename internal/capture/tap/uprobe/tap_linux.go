package uprobe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"

	sensor "tattle/internal/capture/sensor/ebpf"
	"tattle/internal/capture/tap/tlskeys"
	"tattle/internal/event"
	"tattle/internal/sys/cgroup"
)

const (
	// batchInterval is the time between batches.
	batchInterval = event.Heartbeat / 2
	// maxBatch is the number of bytes at which a batch is delivered early.
	maxBatch = 1 << 20
)

// Options say what to tap.
type Options struct {
	Scope sensor.Scope
	// Cgroup is the run's cgroup, or nil. Without one a ClientHello cannot be held, so a
	// process's first connection may be an unread gap.
	Cgroup *cgroup.Group
	// UID is the user who may read the run's journal. Processes with rights that this user
	// lacks are not tapped.
	UID int
	// Hosts are the servers whose connections the key tap decrypts, in a process that has no
	// uprobes. KeysOnly attaches none.
	Hosts    tlskeys.Hosts
	KeysOnly bool
	// CacheDir caches the results of searching large programs. It is used only if nobody
	// but the recorder's user can write it, and may be "".
	CacheDir string
	// MaxHold is the longest that a ClientHello is held while probes are attached to its
	// sender, or a request while its keys are searched for. The default is 10 s, after which many clients time out.
	MaxHold time.Duration
	// MaxStall replaces sensor.DefaultMaxStall, unless it is 0.
	MaxStall time.Duration
}

// A Tap is an event.Source of the run's traffic, and of gaps for what it could not read.
type Tap struct {
	objects  streamsObjects
	links    []link.Link
	ring     *ringbuf.Reader
	poller   *ringPoller
	cgroup   *cgroup.Group // nil if the run has none
	attacher *probeAttacher
	keys     tlskeys.Searcher
	keysOnly bool
	tracker  *tracker
	lost     uint64 // how many lost records have been reported

	// backpressure freezes the run while the ring is filling up. The egress program also
	// delays the packets of tapped connections, but it cannot slow a pipe, and TCP is slow
	// to resume after such a delay.
	backpressure *sensor.Backpressure
	heartbeat    *heartbeat

	// closing guards closed. The goroutines of attachProbes hold it for reading while they
	// use the BPF objects.
	closing sync.RWMutex
	closed  bool
}

// Load loads a Tap's BPF programs. The Tap captures nothing until Start. Close it before
// the sensor that Scope came from.
func Load(o Options) (*Tap, error) {
	o.MaxHold, o.MaxStall = cmp.Or(o.MaxHold, 10*time.Second), cmp.Or(o.MaxStall, sensor.DefaultMaxStall)
	t := &Tap{cgroup: o.Cgroup, keysOnly: o.KeysOnly}
	// Only the request is held, so the server's key should come from the same search.
	t.keys.ExtraBytes, t.keys.Timeout = 128<<20, o.MaxHold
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
	if err := spec.Variables["max_hold_ns"].Set(o.MaxHold); err != nil {
		return err
	}
	if err := loadObject(spec, o, nil, &t.objects); err != nil {
		return err
	}
	if t.ring, err = ringbuf.NewReader(t.objects.Records); err != nil {
		return err
	}
	t.backpressure = sensor.NewBackpressure(t.ring, o.Cgroup, 0, o.MaxStall)
	t.heartbeat = startHeartbeat(t.objects.DelayDeadline, t.backpressure, o.MaxStall/8)
	t.attacher = newProbeAttacher(o, &t.objects.streamsMaps)
	t.tracker = newTracker(t, o.Hosts)
	t.ring.SetDeadline(time.Unix(1, 0)) // reads never block: the poller does the waiting
	t.poller, err = newRingPoller(t.objects.Records.FD())
	return err
}

// Start attaches the programs. If it fails, it closes the Tap.
//
// Call it after the sensor has started, so that the Tap, which is closed first, is
// attached last. The two share a tracepoint, and the kernel takes tens of milliseconds to
// detach the earlier of two programs while the later one remains.
func (t *Tap) Start() error {
	for _, p := range []*ebpf.Program{t.objects.OnDestroy, t.objects.OnSyscall} {
		l, err := link.AttachTracing(link.TracingOptions{Program: p})
		if err != nil {
			return t.fail(err)
		}
		t.links = append(t.links, l)
	}
	if t.cgroup != nil {
		l, err := link.AttachCgroup(link.CgroupOptions{Path: t.cgroup.Path, Attach: ebpf.AttachCGroupInetEgress, Program: t.objects.OnPacket})
		if err != nil {
			return t.fail(err)
		}
		t.links = append(t.links, l)
	}
	slog.Debug("passive tap started", "holdsClientHello", t.cgroup != nil)
	return nil
}

// loadObject loads one of the two BPF objects into the kernel, with the maps in shared,
// and assigns its programs and maps to into.
func loadObject(spec *ebpf.CollectionSpec, o Options, shared map[string]*ebpf.Map, into any) error {
	if err := spec.Variables["run_uid"].Set(uint32(o.UID)); err != nil {
		return err
	}
	objects, err := o.Scope.Load(spec, shared)
	if err != nil {
		return err
	}
	defer objects.Close() // closes what Assign has not moved to into
	return objects.Assign(into)
}

// Run implements event.Source.
func (t *Tap) Run(ctx context.Context, deliver func(event.Batch)) error {
	defer context.AfterFunc(ctx, t.Flush)()
	defer t.backpressure.Stop()
	for {
		final, began := ctx.Err() != nil, event.Monotonic()
		drained, err := true, error(nil)
		if !final {
			t.poller.poll(batchInterval, func() bool {
				drained, err = t.read()
				return drained
			})
		}
		if drained {
			// A batch is complete up to a time only if the ring was found empty after it.
			began = event.Monotonic()
			drained, err = t.read()
		}
		if err != nil {
			return fmt.Errorf("passive tap: %w", err)
		}
		if drained {
			t.tracker.advance(began)
			t.backpressure.Adjust(0)
		}
		// Once ctx has ended, stop only when every earlier record has been read.
		final = final && (drained || t.tracker.now > began)
		t.reportLosses()
		t.attacher.detachExited()
		if final {
			t.tracker.finish()
		}
		batch := t.tracker.take()
		t.backpressure.During(func() { deliver(batch) })
		t.backpressure.Progress()
		t.heartbeat.resume()
		if final {
			return nil
		}
	}
}

// Flush implements event.Flusher.
func (t *Tap) Flush() { t.poller.interrupt() }

// read passes records to the tracker until the ring is empty, the batch is full, or a
// record is newer than one batchInterval from now. It reports whether the ring is empty.
func (t *Tap) read() (drained bool, err error) {
	end := event.Monotonic().Add(batchInterval)
	var raw ringbuf.Record
	for t.tracker.batchSize < maxBatch && t.tracker.now < end {
		err := t.ring.ReadInto(&raw)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return true, nil
		}
		if err != nil {
			return false, err
		}
		t.backpressure.Adjust(raw.Remaining)
		t.tracker.add(decodeRecord(raw.RawSample))
	}
	return false, nil
}

func (t *Tap) reportLosses() {
	var total uint64
	if err := t.objects.LostCount.Lookup(uint32(0), &total); err == nil && total > t.lost {
		t.tracker.report(&event.Raw{
			Kind: event.Gap, Op: event.Lost, Target: "traffic", Count: int64(total - t.lost),
			Reason: "the tap could not copy some reads and writes: they overran its buffer, or never passed through the program's memory",
			Remedy: usePtrace,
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
		t.heartbeat.stop()
		parts = append(parts, t.ring, t.attacher)
	}
	if t.poller != nil {
		parts = append(parts, t.poller)
	}
	return errors.Join(sensor.CloseAll(parts), t.objects.Close())
}
