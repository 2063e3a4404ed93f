package cli

import (
	"bufio"
	"context"
	"os/exec"
	"strings"
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/test/harness"
	"tattle/test/sample"
)

func TestLiveRun(t *testing.T) {
	tattle, store := harness.Tattle(t), t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	command := func(args ...string) *exec.Cmd {
		return exec.CommandContext(ctx, tattle, append(args, "--store", store)...)
	}
	run := sample.Begin(t, store, "live", time.Now().Add(-time.Minute))
	run.Prompt("Look around")
	run.Flush()

	follow := command("view", "--follow")
	pipe, err := follow.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := follow.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(pipe)
	await := func(text string) {
		t.Helper()
		for lines.Scan() {
			if strings.Contains(lines.Text(), text) {
				return
			}
		}
		t.Fatalf("view --follow ended without %q", text)
	}
	await("run " + run.ID)

	run.Shell("", "cat /srv/private/ledger", func(proc int) string {
		run.File(proc, event.Read, "/srv/private/ledger")
		return "figures"
	})
	run.Flush()
	await("Bash  cat /srv/private/ledger")
	await("F1 ")
	for want, args := range map[string][]string{
		`"state":"live"`:  {"view", "--json"},
		`"call":"call_1"`: {"query", "--target", "ledger", "--json"},
		`{"n":1}`:         {"sql", "SELECT count(*) AS n FROM calls", "--json"},
	} {
		t.Run(args[0], func(t *testing.T) {
			if out, err := command(args...).CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
				t.Errorf("tattle %q on a live run: got %s and the error %v, want %s in it", args, out, err, want)
			}
		})
	}

	run.End("Nothing here.")
	await("Nothing here.")
	await("exit 0")
	for lines.Scan() {
	}
	if err := follow.Wait(); err != nil {
		t.Error(err)
	}
}
