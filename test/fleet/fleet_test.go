//go:build full

// Package fleet tests shipping and --fleet against real ClickHouse engines.
package fleet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tattle/test/harness"
)

// A user runs the built tattle, with a store of their own.
type user struct {
	t     *testing.T
	store string
	env   []string
}

func newUser(t *testing.T, env ...string) *user {
	home := t.TempDir()
	return &user{t, home + "/store", append(env, "HOME="+home, "TZ=UTC", "TATTLE_STORE="+home+"/store")}
}

func (u *user) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.t.Context(), harness.Tattle(u.t), args...)
	cmd.Env = u.env
	return cmd
}

// exits returns what tattle printed on standard output, and checks that its
// standard error holds wantStderr.
func (u *user) exits(status int, wantStderr string, args ...string) string {
	u.t.Helper()
	var stderr bytes.Buffer
	cmd := u.command(args...)
	cmd.Stderr = &stderr
	out, _ := cmd.Output()
	if got := cmd.ProcessState.ExitCode(); got != status || !strings.Contains(stderr.String(), wantStderr) {
		u.t.Errorf("tattle %q: got status %d, want %d and %q:\n%s", args, got, status, wantStderr, &stderr)
	}
	return string(out)
}

func (u *user) ok(args ...string) string {
	u.t.Helper()
	return u.exits(0, "", args...)
}

// checkSameFromFleet checks that a command gives the same from the fleet as from the journals.
func (u *user) checkSameFromFleet(url string, args ...string) {
	u.t.Helper()
	here, there := u.ok(args...), u.ok(append(args, "--fleet", url)...)
	if here == "" {
		u.t.Errorf("tattle %q: got no output, want some to compare", args)
	} else if here != there {
		u.t.Errorf("tattle %q (-journal +fleet):\n%.3000s", args, cmp.Diff(strings.Split(here, "\n"), strings.Split(there, "\n")))
	}
}

// sql returns the first value of a query's result.
func (u *user) sql(url, query string) string {
	u.t.Helper()
	_, value, _ := strings.Cut(u.ok("sql", "--fleet", url, query), "\n")
	return strings.TrimSpace(value)
}

// jsonFields gives the named fields of JSON Lines, a line of words for each.
func jsonFields(t *testing.T, text string, names ...string) (lines []string) {
	t.Helper()
	for line := range strings.Lines(text) {
		var object map[string]any
		if err := json.Unmarshal([]byte(line), &object); err != nil {
			t.Fatal(err)
		}
		var words []string
		for _, name := range names {
			words = append(words, fmt.Sprint(object[name]))
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

func checkEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s mismatch (-want +got):\n%.3000s", what, diff)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}
