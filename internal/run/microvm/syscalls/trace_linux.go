package syscalls

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// Trace writes the system calls of every task in the cgroups below parent to a stream, until stop
// is called. parent must be a child of the root cgroup. Trace is only for a guest, because its
// probes run on every system call of the machine.
func Trace(parent string, to io.Writer) (stop func() error, err error) {
	var t tracer
	if err := t.start(parent); err != nil {
		t.close()
		return nil, fmt.Errorf("trace system calls, which needs a kernel with BTF: %w", err)
	}
	done := make(chan error)
	go func() { done <- t.copy(bufio.NewWriterSize(to, 64<<10)) }()
	return func() error {
		defer t.close()
		return errors.Join(t.ring.Flush(), <-done)
	}, nil
}

type tracer struct {
	objects bpfObjects
	ring    *ringbuf.Reader
	closers []io.Closer
}

func (t *tracer) start(parent string) error {
	var group unix.Stat_t
	spec, err := loadBpf()
	if err := cmp.Or(err, unix.Stat(parent, &group)); err != nil {
		return err
	}
	err = cmp.Or(spec.Variables["parent_cgroup"].Set(group.Ino), spec.Variables["traits"].Set(table().traits), spec.LoadAndAssign(&t.objects, nil))
	if err != nil {
		return err
	}
	t.closers = append(t.closers, &t.objects)
	if t.ring, err = ringbuf.NewReader(t.objects.Ring); err != nil {
		return err
	}
	t.closers = append(t.closers, t.ring)
	for name, program := range map[string]*ebpf.Program{
		"sys_enter": t.objects.OnEnter, "sys_exit": t.objects.OnReturn, "sched_process_exit": t.objects.OnExit,
	} {
		l, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: name, Program: program})
		if err != nil {
			return err
		}
		t.closers = append(t.closers, l)
	}
	return nil
}

func (t *tracer) close() {
	for _, c := range t.closers {
		c.Close()
	}
}

// copy writes the ring buffer's records to out, until the ring is flushed. A bufio.Writer keeps
// its first error, so only the last Flush is checked.
func (t *tracer) copy(out *bufio.Writer) error {
	_ = binary.Write(out, binary.LittleEndian, record{Flags: clockOffset, Result: time.Now().UnixNano() - int64(event.Monotonic())})
	var sample ringbuf.Record
	for t.ring.SetDeadline(time.Now()); ; {
		switch err := t.ring.ReadInto(&sample); {
		case err == nil:
			_, _ = out.Write(sample.RawSample)
		case errors.Is(err, os.ErrDeadlineExceeded):
			_ = out.Flush()
			t.ring.SetDeadline(time.Now().Add(event.Heartbeat))
		case errors.Is(err, ringbuf.ErrFlushed):
			last := record{Flags: lostCount}
			return cmp.Or(t.objects.Lost.Get(&last.Result), binary.Write(out, binary.LittleEndian, last), out.Flush())
		default:
			return err
		}
	}
}
