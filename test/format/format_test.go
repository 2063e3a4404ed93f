// Package format tests that the built binary keeps the compatibility promise in docs/record.md.
//
// testdata/1/store has two runs, as the recorder left them. They are never
// recorded again or edited: a later format gets a directory of its own.
//
//   - "report" is sealed, and has a review beside it. Under eBPF and --enforce, a
//     small agent followed a scripted model through every kind and op of event
//     but a gap's "lost", and so has every stored field.
//   - "unfinished" is the plain journal of a run under ptrace, copied while it was live.
package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"tattle/test/harness"
)

const (
	reportID     = "zo6gkz5doie5"
	unfinishedID = "ge7voie6vfxv"
)

type object = map[string]any

// A store is a scratch copy of the fixture, since reading a run adds an index to it.
type store struct {
	t    *testing.T
	home string
}

func newStore(t *testing.T) store {
	s := store{t, t.TempDir()}
	s.must(os.CopyFS(s.path(), os.DirFS("testdata/1/store")))
	return s
}

func (s store) path(names ...string) string {
	return filepath.Join(s.home, "store", filepath.Join(names...))
}

func (s store) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s store) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), harness.Tattle(s.t), args...)
	cmd.Dir, cmd.Env = s.home, []string{"HOME=" + s.home, "TATTLE_STORE=" + s.path()}
	return cmd
}

// try runs tattle, whatever its exit status.
func (s store) try(args ...string) harness.Output {
	s.t.Helper()
	var stdout, stderr strings.Builder
	cmd := s.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		s.must(err)
	}
	return harness.Output{Exit: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// json runs tattle, which must succeed, and returns the objects that it prints.
func (s store) json(args ...string) []object {
	s.t.Helper()
	out := s.try(append(args, "--json")...)
	if out.Exit != 0 {
		s.t.Fatalf("tattle %v: got exit status %d, want 0: %s", args, out.Exit, out.Stderr)
	}
	return decode[object](s, []byte(out.Stdout))
}

func decode[T any](s store, text []byte) (values []T) {
	s.t.Helper()
	for d := json.NewDecoder(bytes.NewReader(text)); ; {
		var value T
		err := d.Decode(&value)
		if errors.Is(err, io.EOF) {
			return values
		}
		s.must(err)
		values = append(values, value)
	}
}

// journal returns a run's journal, without the help of tattle's own reader.
func (s store) journal(id string) []byte {
	s.t.Helper()
	if text, err := os.ReadFile(s.path("runs", id, "journal.jsonl")); err == nil {
		return text
	}
	compressed, err := os.ReadFile(s.path("runs", id, "journal.jsonl.zst"))
	s.must(err)
	z, err := zstd.NewReader(nil)
	s.must(err)
	defer z.Close()
	text, err := z.DecodeAll(compressed, nil)
	s.must(err)
	return text
}

// in returns s for use in a subtest.
func (s store) in(t *testing.T) store { return store{t, s.home} }
