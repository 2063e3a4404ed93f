//go:build linux && kernel

package ebpf

import (
	"os/exec"
	"slices"
	"testing"

	"tattle/internal/event"
)

var offline = registerHelper("offline", func(args []string) {
	unshareNetwork()
	check(exec.Command(args[0]).Run())
})

func TestCompiledFor32Bits(t *testing.T) {
	dir, program := scratch(t, "a"), t.TempDir()+"/i386"
	if out, err := exec.Command("gcc", "-m32", "-o", program, "testdata/i386.c").CombinedOutput(); err != nil {
		t.Fatalf("gcc: %v\n%s", err, out)
	}
	events := recordHelper(t, dir, offline, program)
	expect(t, sorted(summarize(dir, events)), "chown a", "close 127.0.0.1:8000 3/0", "connect 127.0.0.1:8000", "send 127.0.0.1:8000 4/0")
	if !slices.ContainsFunc(events, func(e *event.Raw) bool { return e.Mode == "-1:7" }) {
		t.Error("got no chown to -1:7, want one")
	}
	if !slices.ContainsFunc(events, func(e *event.Raw) bool {
		return e.Target == dir+"/missing" && e.Error == "ENOENT" && slices.Equal(e.Argv, []string{"first", "second"})
	}) {
		t.Error("got no failed exec with its arguments, want one")
	}
}
