//go:build linux

package ebpf

import (
	"bytes"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/sensor"
	"tattle/internal/event"
)

// These bound what a run can make the decoder remember.
const (
	maxRequests = 4096
	maxDeparted = 4096
	maxConns    = 1 << 15 // twice what the programs count the bytes of
)

// A decoder turns records into events. It remembers what one record leaves for
// a later one, and forgets it with the process, request or connection.
type decoder struct {
	view      *view
	pidNS     uint32 // the recorder's
	processes map[uint32]*process
	aliases   map[alias]uint32 // the pids of processes in inner namespaces
	departed  []departed       // oldest first
	requests  map[uint64]*record
	conns     map[uint64]*conn

	record record
	events []*event.Raw
}

func newDecoder(v *view, pidNS uint32) *decoder {
	return &decoder{
		view: v, pidNS: pidNS,
		processes: map[uint32]*process{},
		aliases:   map[alias]uint32{},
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
	case r.action() == bpfACTION_MOUNTED:
		d.view.learn(r)
	case stage == bpfSTAGE_WHOLE:
		d.translate(r)
	case stage == bpfSTAGE_COMPLETED:
		d.complete(r)
	default:
		d.abandon(r.Extra, r.Time) // the request's memory has been reused
		d.requests[r.Extra] = new(record)
		d.requests[r.Extra].parse(bytes.Clone(raw))
		if stage == bpfSTAGE_SILENT || len(d.requests) > maxRequests {
			d.abandon(r.Extra, r.Time)
		}
	}
}

// complete joins the halves of an io_uring request.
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
	d.translate(r)
}

// abandon reports an io_uring request whose completion will never be seen.
func (d *decoder) abandon(id, now uint64) {
	r := d.requests[id]
	if r == nil {
		return
	}
	delete(d.requests, id)
	r.Time = now
	first := len(d.events)
	d.translate(r)
	for _, e := range d.events[first:] {
		e.Detail = "outcome unknown"
	}
}

func (d *decoder) translate(r *record) {
	switch action := r.action(); {
	case action == bpfACTION_UNSEEN:
		d.unseen(r)
	case action == bpfACTION_CLOSE, action == bpfACTION_DNS, action >= bpfACTION_CONNECT:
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

// newEvent begins the event for a record.
func newEvent(r *record, kind event.Kind, op event.Op) *event.Raw {
	e := event.NewRaw()
	e.Time, e.PID, e.Kind, e.Op, e.Error = event.MonoTime(r.Time), int(r.Pid), kind, op, sensor.Errno(int64(r.Result))
	return e
}

func lost(at event.MonoTime, count uint64, reason string) *event.Raw {
	return &event.Raw{Time: at, Kind: event.Gap, Op: event.Lost, Target: "events", Count: int64(count), Reason: reason}
}

var unseenReasons = map[bpfUnseen]string{
	bpfUNSEEN_X32:        "a process used the x32 interface, which the sensor does not read",
	bpfUNSEEN_REQUEST:    "an io_uring request was made in a way that hides its outcome from the sensor",
	bpfUNSEEN_BYTES:      "io_uring moved bytes in a way that the sensor cannot count",
	bpfUNSEEN_MEMBER:     "the run has more processes than the sensor can follow",
	bpfUNSEEN_CONNECTION: "the run has more open connections than the sensor can count the bytes of",
}

func (d *decoder) unseen(r *record) {
	what := bpfUnseen(r.Values[0])
	e := lost(event.MonoTime(r.Time), 1, unseenReasons[what])
	e.PID = int(r.Pid)
	if what == bpfUNSEEN_BYTES {
		e.Op, e.Target = event.Cut, "byte counts"
	}
	d.add(e)
}
