// Package syscalls records every system call of a run in a guest. The guest sends the BPF
// program's binary records unchanged, and the host stores them as JSON Lines beside the journal.
// They are not analysed, because there are too many.
package syscalls

//go:generate ../../../../scripts/bpf2go bpf bpf/calls.c

import (
	"bufio"
	_ "embed"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/journal"
)

// File is the name of the stored calls in a run's directory.
const File = "syscalls.jsonl.zst"

// These must match bpf/calls.c.
const (
	maxNumber = 1024
	maxText   = 1024

	readEarly = 0x40
	noReturn  = 0x80

	compat   = 1
	returned = 2
)

// These flags mark records that are not calls, which Trace adds to the stream.
const (
	clockOffset = 4 // Result is the wall time at which the kernel's clock was 0
	lostCount   = 8 // Result is how many calls were lost
)

// A record is one call in the stream. Its two strings follow it.
type record struct {
	Time, Duration          int64
	Args                    [6]uint64
	Result                  int64
	PID, TID, Number, Flags uint32
	Lengths                 [2]uint32
}

// A Call is one line of the file.
type Call struct {
	Time     event.Time `json:"time"`
	PID      uint32     `json:"pid"`
	TID      uint32     `json:"tid"`
	Name     string     `json:"name,omitempty"`
	Number   uint32     `json:"number"`
	Compat   bool       `json:"compat,omitempty"` // made through the 32-bit ABI, whose numbers differ
	Args     [6]string  `json:"args"`             // the registers, in hex
	Paths    []string   `json:"paths,omitempty"`  // the strings that its path arguments point to
	Result   *int64     `json:"result,omitempty"` // nil if it did not return
	Error    string     `json:"error,omitempty"`
	Duration int64      `json:"duration_ns,omitempty"`
}

//go:embed calls.txt
var tableText string

// table holds each call's name and traits by number, for this architecture. Traits are a
// bit for each argument that is a string, with readEarly and noReturn.
var table = sync.OnceValue(func() (t struct {
	names  [maxNumber]string
	traits [maxNumber]uint8
}) {
	column := map[string]int{"amd64": 1, "arm64": 2}[runtime.GOARCH]
	for line := range strings.Lines(tableText) {
		fields := strings.Fields(line)
		if len(fields) < 3 || fields[0] == "#" {
			continue
		}
		number, err := strconv.Atoi(fields[column])
		if err != nil {
			continue
		}
		t.names[number] = fields[0]
		for _, trait := range fields[3:] {
			index, err := strconv.Atoi(trait)
			if err == nil {
				t.traits[number] |= 1 << index
			}
			t.traits[number] |= map[string]uint8{"early": readEarly, "final": noReturn}[trait]
		}
	}
	return t
})

// Store reads a guest's stream to its end, and writes it as compressed JSON Lines, of at most
// limit bytes before compression. It passes each path through redact. It returns how many
// calls the guest lost or the limit cut off.
func Store(from io.Reader, to io.Writer, limit int64, redact func(path string) string) (missed int64, err error) {
	z, err := zstd.NewWriter(to, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, z.Close()) }()
	in, names := bufio.NewReader(from), table().names
	var bootTime int64
	execSeen := false
	for {
		var r record
		if err := binary.Read(in, binary.LittleEndian, &r); errors.Is(err, io.EOF) {
			return missed, nil
		} else if err != nil {
			return missed, err
		}
		c := r.call(bootTime, &names)
		for _, length := range r.Lengths {
			if length > maxText {
				return missed, fmt.Errorf("a string of %d bytes is too long", length)
			}
			text := make([]byte, length)
			if _, err := io.ReadFull(in, text); err != nil {
				return missed, err
			}
			if r.Lengths[1] > 0 || length > 0 {
				c.Paths = append(c.Paths, event.Escape(string(text)))
			}
		}
		switch execSeen = execSeen || c.Name == "execve"; {
		case r.Flags&clockOffset != 0:
			bootTime = r.Result
		case r.Flags&lostCount != 0:
			missed += int64(uint32(r.Result))
		case !execSeen: // the process is still the execgate stub
		case limit <= 0:
			missed++
		default:
			for i, path := range c.Paths {
				c.Paths[i] = redact(path)
			}
			line, _ := json.Marshal(c) // none of its fields can fail
			limit -= int64(len(line)) + 1
			if _, err := z.Write(append(line, '\n')); err != nil {
				return missed, err
			}
		}
	}
}

func (r *record) call(bootTime int64, names *[maxNumber]string) *Call {
	const maxErrno = 4095
	c := &Call{Time: event.Time(bootTime + r.Time), PID: r.PID, TID: r.TID, Number: r.Number, Compat: r.Flags&compat != 0, Duration: r.Duration}
	if !c.Compat && r.Number < maxNumber {
		c.Name = names[r.Number]
	}
	for i, arg := range r.Args {
		c.Args[i] = "0x" + strconv.FormatUint(arg, 16)
	}
	if r.Flags&returned != 0 {
		if c.Result = &r.Result; r.Result < 0 && r.Result >= -maxErrno {
			c.Error = unix.ErrnoName(syscall.Errno(-r.Result))
		}
	}
	return c
}

// Export writes out a run's system calls, as JSON Lines.
func Export(w io.Writer, run *journal.Run) error {
	f, err := os.Open(filepath.Join(run.Dir, File))
	if run.Dir == "" || errors.Is(err, fs.ErrNotExist) {
		return errors.New("this run kept no system calls: that takes `run --vm --syscalls all`")
	} else if err != nil {
		return err
	}
	defer f.Close()
	z, err := zstd.NewReader(f, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer z.Close()
	_, err = io.Copy(w, z)
	return err
}
