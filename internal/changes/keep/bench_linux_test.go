package keep

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

// benchmark makes one call for each of b.N files, once bare and once held. It also reports
// the process's CPU time, which includes the settler's.
func benchmark(b *testing.B, dir string, existing bool, c Call, call func(path, content string) error) {
	for _, mode := range []string{"bare", "held"} {
		b.Run(mode, func(b *testing.B) {
			x := newFixture(b)
			paths, padding := make([]string, b.N), strings.Repeat("x", 2000)
			for i := range paths {
				paths[i] = x.path(fmt.Sprint(dir, "/", i/100, "/", i))
				if existing {
					x.given(paths[i], paths[i]+padding)
				} else if i%100 == 0 {
					x.given(paths[i]+".first", "")
				}
			}
			x.options.User = nil
			x.start()
			var returned atomic.Int64
			start := cpuTime()
			b.ReportAllocs()
			b.ResetTimer()
			for i, path := range paths {
				if mode == "held" {
					c.PID, c.TID, c.Path, c.Returned = 1, 1, path, func() bool { return returned.Load() > int64(i) }
					x.k.Prepare(1)
					x.k.Before(c)
				}
				x.check(call(path, path+padding))
				if returned.Add(1)%1000 == 0 {
					for _, e := range x.k.Take().Events {
						e.Recycle()
					}
				}
			}
			x.k.Finish()
			b.ReportMetric(float64(cpuTime()-start)/float64(b.N), "cpu-ns/op")
		})
	}
}

func cpuTime() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func BenchmarkDelete(b *testing.B) {
	benchmark(b, "notes", true, Call{Op: event.Delete}, func(path, _ string) error { return unix.Unlink(path) })
}

func writeFile(path, content string) error { return os.WriteFile(path, []byte(content), 0o644) }

func BenchmarkInstall(b *testing.B) {
	benchmark(b, "node_modules", false, Call{Op: event.Write, Flags: unix.O_WRONLY | unix.O_CREAT}, writeFile)
}

func BenchmarkEdit(b *testing.B) {
	benchmark(b, "src", true, Call{Op: event.Write, Flags: unix.O_WRONLY | unix.O_TRUNC}, func(path, content string) error { return writeFile(path, "new"+content) })
}
