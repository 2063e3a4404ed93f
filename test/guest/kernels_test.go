//go:build linux && full

package guest

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"time"
)

// A suite is the kernel's tests of one package, or those of them that fit in a guest.
type suite struct {
	pkg       string
	run, skip string   // patterns, as for go test
	programs  []string // that the tests start
	passes    string   // a test that has to be among those run
}

// suites says what runs in a guest. One of another architecture has none of this
// machine's programs.
func suites(native bool) map[string]suite {
	sensor := suite{pkg: "tattle/internal/capture/sensor/ebpf", skip: "Compiled|WithoutCasts|Bubblewrap", passes: "TestSuite"}
	tap := suite{pkg: "tattle/internal/capture/tap/uprobe", run: "TestProgramsLoad", passes: "TestProgramsLoad"}
	all := map[string]suite{}
	if native {
		sensor.skip, sensor.programs = "Compiled|WithoutCasts", []string{"bwrap"}
		tap.run, tap.programs = tap.run+"|TestShortLivedProcesses", []string{"sh", "seq", "curl"}
	} else { // it has assembly
		all["job"] = suite{pkg: "tattle/internal/run/jobcontrol", passes: "TestAKeysSignalComesOnce"}
	}
	all["sensor"], all["tap"] = sensor, tap
	return all
}

// TestKernels puts the BPF programs before each kernel's verifier and data structures.
func TestKernels(t *testing.T) {
	for name, kernel := range map[string]Kernel{"6.1": Linux61, "6.12": Linux612, "arm64": Linux61OnARM} {
		for part, s := range suites(kernel.Arch == runtime.GOARCH) {
			t.Run(name+"/"+part, func(t *testing.T) { s.runUnder(t, kernel) })
		}
	}
}

func (s suite) runUnder(t *testing.T, kernel Kernel) {
	var files Initramfs
	if err := files.AddGo("/bin/test", kernel.Arch, "test", "-c", "-tags=kernel", s.pkg); err != nil {
		t.Fatal(err)
	}
	for _, program := range s.programs {
		if err := files.AddInstalled(program); err != nil {
			t.Fatal(err)
		}
	}
	// The harness mounts its own over these.
	files.Add("/etc/hosts", nil)
	files.Add("/etc/ssl/certs/ca-certificates.crt", nil)

	ctx, cancel := context.WithTimeout(t.Context(), 25*time.Minute)
	defer cancel()
	console, err := Run(ctx, kernel, &files, t.Output(),
		"/bin/test", "-test.v", "-test.short", "-test.timeout=20m", "-test.run="+s.run, "-test.skip="+s.skip)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(console, "--- PASS: "+s.passes+" ") {
		t.Errorf("%s did not run", s.passes)
	}
}
