//go:build kernel

package asuser

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func init() { runtime.LockOSThread() }

// credentials returns what /proc says about the calling thread's.
func credentials(t *testing.T) (lines []string) {
	status, err := os.ReadFile("/proc/thread-self/status")
	if err != nil {
		t.Error(err)
	}
	for line := range strings.Lines(string(status)) {
		if key, _, _ := strings.Cut(line, ":"); strings.Contains(" Uid Gid Groups CapEff ", " "+key+" ") {
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
	}
	return lines
}

func TestSwitch(t *testing.T) {
	u := &User{UID: 61001, GID: 61002, Groups: []uint32{61004, 61003}}
	users := []string{"Uid: 0 61001 0 61001", "Gid: 0 61002 0 61002", "Groups: 61003 61004", "CapEff: 0000000000000000"}
	expect := func(when string, want []string) {
		if diff := cmp.Diff(want, credentials(t)); diff != "" {
			t.Errorf("%s: mismatch (-want +got):\n%s", when, diff)
		}
	}
	runtime.LockOSThread() // the thread ends with the test
	for _, takeGroups := range []bool{false, true} {
		if takeGroups && u.TakeGroups() != nil {
			t.Fatal("TakeGroups failed")
		}
		own := credentials(t)
		restore, err := u.Switch()
		if err != nil {
			t.Fatal(err)
		}
		euid := -1
		if u.AsRoot(func() { euid = os.Geteuid() }); euid != 0 {
			t.Errorf("in AsRoot, the effective uid is %d", euid)
		}
		expect("after Switch", users)
		restore()
		expect("after restore", own)
	}
	if err := u.Do(func() error { expect("in Do", users); return nil }); err != nil {
		t.Error(err)
	}
}
