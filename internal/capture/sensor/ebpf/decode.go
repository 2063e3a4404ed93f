//go:build linux

package ebpf

import (
	"bytes"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

// These bound the memory that a run can make the decoder use.
const (
	maxRequests = 4096
	maxConns    = 1 << 15 // twice the size of the BPF map connections
)

// A decoder turns records into events. It keeps the state that later records need
// until the process, io_uring request or connection ends. It is not safe for
// concurrent use.
type decoder struct {
	paths     *pathResolver
	pidNS     uint32 // the recorder's
	processes map[uint32]*process
	innerPIDs innerPIDs
	requests  map[uint64]*record // io_uring requests that await their completion
	conns     map[uint64]*conn

	record record
	events []*event.Raw
}

func newDecoder(paths *pathResolver, pidNS uint32) *decoder {
	return &decoder{
		paths: paths, pidNS: pidNS,
		processes: map[uint32]*process{},
		innerPIDs: newInnerPIDs(),
		requests:  map[uint64]*record{},
		conns:     map[uint64]*conn{},
	}
}

// decode appends the events of one record to d.events. It does not keep raw.
func (d *decoder) decode(raw []byte) {
	r := &d.record
	if !r.parse(raw) {
		d.add(lost(event.Monotonic(), 1, "the kernel sent a record that could not be read"))
		return
	}
	switch stage := bpfStage(r.Stage); {
	case r.action() == bpfACTION_FOREIGN_MOUNT:
		d.paths.addForeignMount(r)
	case stage == bpfSTAGE_SINGLE:
		d.dispatch(r)
	case stage == bpfSTAGE_COMPLETED:
		d.complete(r)
	default:
		d.abandon(r.Extra, r.Time) // the kernel has reused an earlier request's address, which is its id
		d.requests[r.Extra] = new(record)
		d.requests[r.Extra].parse(bytes.Clone(raw))
		if stage == bpfSTAGE_SKIP_SUCCESS || len(d.requests) > maxRequests {
			d.abandon(r.Extra, r.Time)
		}
	}
}

// complete merges an io_uring request's completion with its submission, and
// reports it.
func (d *decoder) complete(completion *record) {
	r := d.requests[completion.Extra]
	if r == nil {
		return
	}
	delete(d.requests, r.Extra)
	r.Time, r.Result = completion.Time, completion.Result
	if opened := completion.operands[0]; opened.known {
		opened.name = r.operands[0].name
		r.operands[0] = opened
		r.Values[0] = r.Values[0]&^(unix.O_PATH|unix.O_ACCMODE) | completion.Values[0]
	}
	d.dispatchRequest(r)
}

// dispatchRequest reports an io_uring request, and returns its events.
func (d *decoder) dispatchRequest(r *record) []*event.Raw {
	first := len(d.events)
	d.dispatch(r)
	for _, e := range d.events[first:] {
		e.IOUring = e.Kind == event.File
	}
	return d.events[first:]
}

// abandon reports an io_uring request whose completion will never be seen.
func (d *decoder) abandon(id, now uint64) {
	r := d.requests[id]
	if r == nil {
		return
	}
	delete(d.requests, id)
	r.Time = now
	for _, e := range d.dispatchRequest(r) {
		e.Detail = "outcome unknown"
	}
}

// dispatch relies on the order of enum action in bpf/record.h, which lists the actions on
// processes, files, the system and sockets in turn.
func (d *decoder) dispatch(r *record) {
	switch action := r.action(); {
	case action == bpfACTION_GAP:
		d.gap(r)
	case action == bpfACTION_CLOSE, action == bpfACTION_TRAFFIC, action == bpfACTION_DNS, action >= bpfACTION_CONNECT:
		d.net(r)
	case action <= bpfACTION_EXIT, action == bpfACTION_FAILED_EXEC:
		d.process(r)
	case action < bpfACTION_SIGNAL:
		d.file(r)
	default:
		d.system(r)
	}
}

func (d *decoder) add(e *event.Raw) { d.events = append(d.events, e) }

// newEvent returns an event with a record's time, pid and error.
func newEvent(r *record, kind event.Kind, op event.Op) *event.Raw {
	e := event.NewRaw()
	e.Time, e.PID, e.Kind, e.Op, e.Error = event.MonoTime(r.Time), int(r.Pid), kind, op, sensor.Errno(int64(r.Result))
	return e
}

func lost(at event.MonoTime, count uint64, reason string) *event.Raw {
	return &event.Raw{Time: at, Kind: event.Gap, Op: event.Lost, Target: "events", Count: int64(count), Reason: reason}
}

var gapReasons = map[bpfGap]string{
	bpfGAP_X32:                  "a process used the x32 interface, which the sensor does not read",
	bpfGAP_URING_REQUEST:        "an io_uring request was made in a way that hides its outcome from the sensor",
	bpfGAP_URING_BYTES:          "io_uring moved bytes in a way that the sensor cannot count",
	bpfGAP_TOO_MANY_PROCESSES:   "the run has more processes than the sensor can follow",
	bpfGAP_TOO_MANY_CONNECTIONS: "the run has more open connections than the sensor can count the bytes of",
}

func (d *decoder) gap(r *record) {
	cause := bpfGap(r.Values[0])
	e := lost(event.MonoTime(r.Time), 1, gapReasons[cause])
	e.PID = int(r.Pid)
	if cause == bpfGAP_URING_BYTES {
		e.Op, e.Target = event.Cut, event.UncountedBytes
	}
	d.add(e)
}
