//go:build full

package overhead

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/internal/sys/reexec"
	"tattle/test/harness"
)

const floodFiles = 1_000_000

func floodPath(dir string, i int) string {
	return dir + "/package" + strconv.Itoa(i/100) + "/file" + strconv.Itoa(i) + ".go"
}

var opener = reexec.Register("opener", func(args []string) error {
	n, err := strconv.Atoi(args[1])
	for i := 0; i < n && err == nil; i++ {
		var fd int
		if fd, err = unix.Open(floodPath(args[0], i), unix.O_RDONLY, 0); err == nil {
			err = unix.Close(fd)
		}
	}
	return err
})

// flood makes a Box with a tree of files, and workloads that open the first n of them.
func flood(b *testing.B) (*harness.Box, func(n int) workload) {
	box := harness.New(b, nil)
	tree := box.Path("tree")
	box.Inside(func() error {
		// Hard links in memory are the cheapest distinct paths.
		err := errors.Join(os.Mkdir(tree, 0o755), unix.Mount("tmpfs", tree, "tmpfs", 0, "nr_inodes=0"), os.WriteFile(tree+"/file", nil, 0o644))
		for i := 0; i < floodFiles && err == nil; i++ {
			path := floodPath(tree, i)
			err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.Link(tree+"/file", path))
		}
		return err
	})
	return box, func(n int) workload {
		return workload{
			argv:       helper(b, opener, tree, strconv.Itoa(n)),
			wantEvents: int64(n),
			matches:    func(e *event.Event) bool { return e.Op == event.Read && strings.HasPrefix(e.Target, tree+"/") },
		}
	}
}

func helper(b *testing.B, h reexec.Helper, args ...string) []string {
	self, err := os.Executable()
	must(b, err)
	return append([]string{self}, h.Args(args...)...)
}

// All of tattle's processes share the first core, and the flood has the second.
// Where the flood is the slower of the two, the last rate is what that core could sustain.
func BenchmarkSustained(b *testing.B) {
	box, opens := flood(b)
	w := opens(floodFiles)
	w.argv = append([]string{"taskset", "-c", "1"}, w.argv...)
	flagSets := [][]string{nil, {"--quiet"}}
	var alone sample
	binaries := builds(b)
	rate, capacity, size := make([]comparison, len(flagSets)), make([]comparison, len(flagSets)), make([]comparison, len(flagSets))
	interleave(8, len(flagSets)*len(binaries)+1, func(n int) {
		i, build := n/len(binaries), n%len(binaries)
		if i == len(flagSets) {
			alone = append(alone, floodFiles/bare.run(b, box, w).work)
			return
		}
		t := timed(b, box, w, append([]string{"taskset", "-c", "0"}, runCommand(binaries[build], box, flagSets[i])...))
		events, bytes := checkRecord(b, box, w)
		rate[i][build] = append(rate[i][build], float64(events)/t.work)
		capacity[i][build] = append(capacity[i][build], float64(events)/t.watcherCPU)
		size[i][build] = append(size[i][build], float64(bytes)/float64(events))
	})
	heading(fmt.Sprintf("A flood of 1,000,000 opens, at %s a second bare", alone.mean("%.0f")),
		"On one core", "Events a second", "Events a second of tattle's CPU time", "Bytes an event")
	for i, doing := range []string{"Recording, and judging live", "Recording alone (`--quiet`)"} {
		row(doing, rate[i].format("%.0f"), capacity[i].format("%.0f"), size[i].format("%.1f"))
	}
}

func BenchmarkReading(b *testing.B) {
	box, opens := flood(b)
	seconds := func(command string) float64 {
		began := time.Now()
		out := box.Tattle(strings.Fields(command)...)
		if out.Exit != 0 || out.Stdout == "" {
			b.Fatalf("tattle %s printed %q and %q", command, out.Stdout, out.Stderr)
		}
		return time.Since(began).Seconds()
	}
	var indexing sample
	interleave(3, 1, func(int) {
		withUprobes.run(b, box, opens(floodFiles))
		indexing = append(indexing, 1000*seconds("query --op exec"))
	})
	commands := []string{"view", "query --op exit", "query --kind process", "query --target **/package9876/*", "query --contains file987654"}
	took := make([]sample, len(commands))
	interleave(10, len(commands), func(i int) { took[i] = append(took[i], 1000*seconds(commands[i])) })
	heading("Reading a run of 1,000,000 opens", "Command", "Milliseconds")
	row("The first, which builds the index", indexing.mean("%.0f"))
	for i, command := range commands {
		row(fmt.Sprintf("`tattle %s`", command), took[i].mean("%.0f"))
	}
}
