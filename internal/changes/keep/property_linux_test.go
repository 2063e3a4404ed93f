package keep

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

var seeds = flag.Int("seeds", 8, "how many runs TestRandomOperations makes")

// The names are few, so that the threads often meet.
var randomNames = []string{"a", "b", "d", "e", "caf\xe9", strings.Repeat("n", 255)}

func TestRandomOperations(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			x := newFixture(t).given("a", "first a", "b", "first b", "d/a", "first d/a", "d/b", "", "d/d/a", "first d/d/a", "e/caf\xe9", "first café")
			x.outside(func() error { return os.Link(x.path("a"), x.path("e/a")) })
			x.outside(func() error { return os.Symlink(x.path("d/b"), x.path("e/b")) })
			x.outside(func() error { return os.Chmod(x.path("d/d/a"), 0) })
			first := x.readTree()
			x.start()
			var threads sync.WaitGroup
			for tid := range 1 + int(seed%4) {
				r := &randomThread{thread: x.thread(tid + 1), Rand: rand.New(rand.NewPCG(seed, uint64(tid)))}
				threads.Go(func() { r.run(150) })
			}
			threads.Wait()
			events := x.finish()
			if faults := x.checkExact(first, x.readTree(), events); len(faults) > 0 {
				var record strings.Builder
				for i, line := range x.describe(events) {
					fmt.Fprintf(&record, "%d: [%d] %s %s\n", i, events[i].PID&0xff, line, events[i].Perm)
				}
				t.Errorf("%s\n%s", strings.Join(faults, "\n"), record.String())
			}
		})
	}
}

// A randomThread makes random calls, of which many fail.
type randomThread struct {
	*thread
	*rand.Rand
	files    []*os.File
	mappings [][]byte
}

func (r *randomThread) run(calls int) {
	for range calls {
		_ = r.call()
		r.take(r.k.Take)
	}
	for len(r.files)+len(r.mappings) > 0 {
		r.writeAndClose()
	}
}

func (r *randomThread) name() string {
	name := randomNames[r.IntN(len(randomNames))]
	for r.IntN(5) < 2 {
		name = []string{"d", "e"}[r.IntN(2)] + "/" + name
	}
	return name
}

func (r *randomThread) content() string { return fmt.Sprint(r.Int64N(1 << r.IntN(40))) }

func (r *randomThread) keepOpen(f *os.File, err error) error {
	if err == nil {
		r.files = append(r.files, f)
	}
	return err
}

func (r *randomThread) call() error {
	switch r.IntN(22) {
	case 0, 1:
		return r.write(r.name(), r.content())
	case 2:
		return r.put(r.name(), r.content(), os.O_APPEND)
	case 3:
		return r.keepOpen(r.open(r.name(), os.O_RDWR|os.O_CREATE))
	case 4:
		return r.keepOpen(r.linkNameless(r.name()))
	case 5:
		return r.mapFile()
	case 6, 7, 8:
		r.writeAndClose()
		return nil
	case 9, 10, 11:
		return r.remove(r.name())
	case 12:
		return r.mkdir(r.name())
	case 13:
		return r.chmod(r.name(), []uint32{0, 0o200, 0o444, 0o500, 0o644, 0o700, 0o755, 0o755, 0o755}[r.IntN(9)])
	case 14:
		return r.link(r.name(), r.name())
	case 15:
		if r.IntN(3) == 0 {
			return r.mkfifo(r.name())
		}
		return r.symlink(r.path(r.name()), r.name())
	case 16:
		return r.rename(r.name(), r.name(), unix.RENAME_EXCHANGE)
	case 17:
		return r.throughTemp()
	}
	return r.rename(r.name(), r.name(), r.IntN(4)/3*unix.RENAME_NOREPLACE)
}

// throughTemp moves a file or a directory out of the workspace, and perhaps back.
func (r *randomThread) throughTemp() error {
	temp := fmt.Sprint(r.tmp, "/", r.Int64())
	if err := r.rename(r.name(), temp, 0); err != nil || r.IntN(3) == 0 {
		return err
	}
	if info, err := os.Lstat(temp); err == nil && info.Mode().IsRegular() {
		_ = r.put(temp, r.content(), os.O_APPEND)
	}
	return r.rename(temp, r.name(), 0)
}

// mapFile leaves a file writable through a mapping alone.
func (r *randomThread) mapFile() error {
	f, err := r.open(r.name(), os.O_RDWR)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := unix.Mmap(int(f.Fd()), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED)
	if err == nil {
		r.mappings = append(r.mappings, data)
	}
	return err
}

func (r *randomThread) writeAndClose() {
	if n := len(r.files); n > 0 {
		_, _ = r.files[n-1].WriteString(r.content())
		r.files[n-1].Close()
		r.files = r.files[:n-1]
	} else if n := len(r.mappings); n > 0 {
		increment(r.mappings[n-1])
		_ = unix.Munmap(r.mappings[n-1])
		r.mappings = r.mappings[:n-1]
	}
}

// increment changes a mapped byte, unless the file has become empty.
func increment(mapping []byte) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { _ = recover() }()
	mapping[0]++
}
