//go:build full

package overhead

import (
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

// compare runs a workload under each watcher, of which the first is bare, and prints the ratios.
func compare(b *testing.B, title string, box *harness.Box, w workload, usualRounds int, watchers []watcher) {
	timed(b, box, w, tattleRun(b, box)) // fills the page cache, and the tap's
	work, whole := make([]sample, len(watchers)), make([]sample, len(watchers))
	last := make([]measurement, len(watchers))
	interleave(usualRounds, len(watchers), func(i int) {
		last[i] = watchers[i].run(b, box, w)
		work[i], whole[i] = append(work[i], last[i].work), append(whole[i], last[i].total)
	})
	heading(fmt.Sprintf("%s: %s s bare, in %d rounds", title, work[0].mean("%.3f"), len(work[0])),
		"Under", "The work", "Start to exit", "Events", "Bytes an event")
	for i := 1; i < len(watchers); i++ {
		cells := []string{"`" + watchers[i].name + "`", work[i].ratioTo(work[0]), "", "", ""}
		if last[i].total > 0 {
			cells[2] = whole[i].ratioTo(whole[0])
		}
		if t := last[i]; t.events > 0 {
			cells[3], cells[4] = fmt.Sprint(t.events), fmt.Sprintf("%.1f", float64(t.bytes)/float64(t.events))
		}
		row(cells...)
	}
}

func goRoot(b *testing.B) string {
	out, err := exec.Command("go", "env", "GOROOT").Output()
	must(b, err)
	root, err := filepath.EvalSymlinks(strings.TrimSpace(string(out)))
	must(b, err)
	return root
}

func BenchmarkBuild(b *testing.B) {
	box, w := buildWorkload(b, 1)
	compare(b, "A parallel build", box, w, 12, allWatchers)
}

// buildWorkload compiles six standard packages and all that they import, a number of times.
func buildWorkload(b *testing.B, times int) (*harness.Box, workload) {
	box, tool := harness.New(b, nil), filepath.Join(goRoot(b), "bin/go")
	box.Env = append(box.Env, "CGO_ENABLED=0")
	box.Run(tool, "telemetry", "off") // or a process of Go's would outlive the build
	packages := []string{"net/http", "go/types", "encoding/xml", "text/template", "database/sql", "image/png"}
	plan := box.Run(slices.Concat([]string{tool, "build", "-a", "-n"}, packages)...).Stderr
	repeat := fmt.Sprintf(`for ((i = 0; i < %d; i++)); do "$@" || exit; done`, times)
	return box, workload{
		argv:       slices.Concat([]string{"bash", "-c", repeat, "build", tool, "build", "-a"}, packages),
		wantEvents: int64(times * strings.Count(plan, "/compile -o ")),
		matches: func(e *event.Event) bool {
			return e.Op == event.Exec && filepath.Base(e.Target) == "compile" && slices.Contains(e.Argv, "-o")
		},
	}
}

func BenchmarkGrep(b *testing.B) {
	source := filepath.Join(goRoot(b), "src")
	w := workload{
		argv:    []string{"grep", "-r", "func TestMain", source},
		matches: func(e *event.Event) bool { return e.Op == event.Read && strings.HasPrefix(e.Target, source+"/") },
	}
	must(b, filepath.WalkDir(source, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			w.wantEvents++
		}
		return err
	}))
	compare(b, "grep -r over Go's source", harness.New(b, nil), w, 20, allWatchers)
}

func BenchmarkForkAndExec(b *testing.B) {
	const times = 2000
	compare(b, "2,000 fork-and-execs", harness.New(b, nil), workload{
		argv:       []string{"bash", "-c", fmt.Sprintf("for ((i = 0; i < %d; i++)); do /bin/true; done", times)},
		wantEvents: times,
		matches:    func(e *event.Event) bool { return e.Op == event.Exec && filepath.Base(e.Target) == "true" },
	}, 20, allWatchers)
}

func BenchmarkAgent(b *testing.B) {
	box, w := agentWorkload(b, 30, time.Second)
	compare(b, "Claude Code's 30 calls", box, w, 4, []watcher{bare, withUprobes, withPtrace, strace, bpftrace})
}

// agentWorkload has Claude Code make one call a turn: a command, a write or a read.
func agentWorkload(b *testing.B, calls int, thinking time.Duration) (*harness.Box, workload) {
	model := &scriptedmodel.Server{}
	for i := range calls {
		name := fmt.Sprintf("notes-%d.txt", i/3)
		model.Steps = append(model.Steps, []scriptedmodel.Step{
			{Shell: []string{"rm -f " + name + "; ls -la . /usr/bin | sort | wc -l; grep -c root /etc/group"}},
			{Write: &scriptedmodel.File{Path: name, Content: strings.Repeat("A line of notes.\n", 40)}},
			{Read: name},
		}[i%3])
	}
	model.Thinking = thinking
	box := harness.New(b, model)
	box.Env = append(box.Env, harness.Claude.Env...)
	return box, workload{
		argv:       harness.Claude.Argv(b, "Do the task."),
		wantEvents: int64(calls),
		matches:    func(e *event.Event) bool { return e.Kind == event.Model && e.Op == event.ToolCall },
	}
}

func BenchmarkStartToExit(b *testing.B) {
	box, flagSets := harness.New(b, nil), [][]string{nil, {"--tap", "off"}, {"--sensor", "ptrace"}}
	w := workload{wantEvents: 1, matches: func(e *event.Event) bool { return e.Op == event.Exec }}
	took, binaries := make([]comparison, len(flagSets)), builds(b)
	interleave(30, len(flagSets)*len(binaries), func(n int) {
		i, build := n/len(binaries), n%len(binaries)
		time.Sleep(200 * time.Millisecond) // the kernel is still freeing the last run's programs
		argv := append(runCommand(binaries[build], box, flagSets[i]), "true")
		began := time.Now()
		out := box.Run(argv...)
		if took[i][build] = append(took[i][build], 1000*time.Since(began).Seconds()); out.Exit != 0 {
			b.Fatal(out.Stderr)
		}
		checkRecord(b, box, w)
	})
	heading("Starting and stopping", "Command", "Milliseconds")
	for i, flags := range flagSets {
		row("`"+strings.Join(slices.Concat([]string{"tattle run"}, flags, []string{"-- true`"}), " "), took[i].format("%.0f"))
	}
}
