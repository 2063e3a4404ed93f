//go:build linux && full

package microvm

import (
	"os"
	"testing"

	"tattle/internal/event"
	"tattle/test/guest"
	"tattle/test/harness"
)

func TestARunInsideAGuestJoinsIt(t *testing.T) {
	f := newFixture(t, guest.Linux61, nil)
	program, err := os.ReadFile(harness.Tattle(t))
	f.must(err)
	f.must(os.WriteFile(f.Path("tattle"), program, 0o755))
	out := f.Run(f.command(`
./tattle run --name outer --enforce sh -c 'touch joined; exit 7'; echo "status $?"
./tattle run --fail-on high touch refused; echo "status $?"`, "--name", "outer", "--enforce", "--sensor", "ebpf")...)
	f.wantExit(out, 0)
	f.wantContains(out.Stdout+out.Stderr, "joining a microVM's run", "status 7", "--fail-on cannot be honoured", "status 125")
	f.wantEvent(f.Last(), "the joined command's write", func(e *event.Attributed) bool { return e.Op == event.Write && e.Target == f.Path("joined") })
}
