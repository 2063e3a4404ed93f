package early

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// look prints the signal state of its shell, and which standard descriptors are open.
const look = `for fd in 0 1 2; do [ -e /proc/$$/fd/$fd ] && open="$open $fd"; done; echo $open >&3; exec grep '^Sig[BI]' /proc/self/status >&3`

func TestAProgramPassesOnTheStateThatItStartedWith(t *testing.T) {
	for build, cgo := range map[string]string{"assembly": "0", "C": "1"} {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			program := filepath.Join(t.TempDir(), "passon")
			cmd := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./testdata/passon")
			cmd.Env = append(os.Environ(), "CGO_ENABLED="+cgo)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			for _, c := range []struct{ name, signals, redirections string }{
				{"plain", "", ""},
				{"all ignored", "--ignore-signal", ""},
				{"all blocked", "--block-signal", ""},
				{"some of each", "--ignore-signal=HUP,PIPE,CHLD,RTMAX --block-signal=TERM,URG,RTMIN", ""},
				{"input closed", "", "<&-"},
				{"output and error closed", "", ">&- 2>&-"},
				{"/dev/null as the runtime opens it", "", "0<>/dev/null 1<>/dev/null 2<>/dev/null"},
			} {
				run := func(wrapper string) string {
					out, err := exec.Command("sh", "-c", `exec env `+c.signals+` `+wrapper+` /bin/bash -c "$0" 3>&1 `+c.redirections, look).Output()
					if err != nil {
						t.Fatalf("%s: %v", c.name, err)
					}
					return string(out)
				}
				if got, want := run(program), run(""); got != want {
					t.Errorf("%s: got\n%swant, as alone:\n%s", c.name, got, want)
				}
			}
		})
	}
}
