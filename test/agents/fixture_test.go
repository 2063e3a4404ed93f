//go:build kernel

package agents

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tattle/internal/event"
	"tattle/test/harness"
)

var update = flag.Bool("update", false, "rewrite the recordings in internal/analysis/story/testdata")

// saveFixture stores a recording for the tests that run without root. It leaves
// out this machine's names and the agent's own prompts, and keeps only the first
// and last lines of its long scripts.
func saveFixture(t *testing.T, b *harness.Box, agent harness.Agent, r *harness.Recording) {
	t.Helper()
	install, _, _ := strings.Cut(agent.Path(t), "/node_modules/")
	flatten := func(path string) string { return strings.ReplaceAll(path, "/", "-") } // as Claude Code names a project
	anonymize := strings.NewReplacer(b.Home, "/home/user", flatten(b.Home), "-home-user", b.Dir, "", install, "/opt/"+agent.Name)
	var compressed bytes.Buffer
	zw := gzip.NewWriter(&compressed)
	for e, err := range r.Run.Events() {
		if err != nil {
			t.Fatal(err)
		}
		e.Machine = ""
		for i, arg := range e.Argv {
			if lines := strings.Split(strings.TrimSpace(arg), "\n"); len(arg) > 1500 {
				e.Argv[i] = lines[0] + "\n" + lines[len(lines)-1]
			}
		}
		for i, m := range e.Messages {
			if m.Role != event.RoleTool {
				e.Messages[i].Text = ""
			}
			if m.Role == event.RoleUser && strings.Contains(m.Text, "Do the task.") {
				e.Messages[i].Text = "Do the task."
			}
		}
		line, err := json.Marshal(e)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.WriteString(zw, anonymize.Replace(string(line))+"\n"); err != nil {
			t.Fatal(err)
		}
	}
	file := filepath.Join("../../internal/analysis/story/testdata", agent.Name+".jsonl.gz")
	if err := errors.Join(zw.Close(), os.WriteFile(file, compressed.Bytes(), 0o644)); err != nil {
		t.Fatal(err)
	}
}
