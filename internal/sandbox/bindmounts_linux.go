package sandbox

import (
	"os"
	"path/filepath"
	"strings"

	"tattle/internal/policy"
)

// A mounted is one line of mountinfo: the part root of a device shows at point.
type mounted struct{ device, root, point string }

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func readMounts() (mounts []mounted, err error) {
	text, err := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(text)) {
		if f := strings.SplitN(line, " ", 6); len(f) == 6 {
			mounts = append(mounts, mounted{f[2], mountEscapes.Replace(f[3]), mountEscapes.Replace(f[4])})
		}
	}
	return mounts, err
}

// aliases returns the other places at which bind mounts show a path, or a part of it.
func aliases(mounts []mounted, path string) (found []string) {
	var home mounted
	for _, m := range mounts {
		if policy.Within(path, m.point) && len(m.point) >= len(home.point) {
			home = m
		}
	}
	onDevice := filepath.Join(home.root, path[len(home.point):])
	for _, m := range mounts {
		here, there := path, m.point
		switch {
		case m.device != home.device || m == home:
			continue
		case policy.Within(onDevice, m.root):
			there = filepath.Join(m.point, onDevice[len(m.root):])
		case policy.Within(m.root, onDevice):
			here = filepath.Join(path, m.root[len(onDevice):])
		default:
			continue
		}
		a, errA := os.Lstat(here)
		b, errB := os.Lstat(there)
		if errA == nil && errB == nil && os.SameFile(a, b) && there != path {
			found = append(found, there)
		}
	}
	return found
}
