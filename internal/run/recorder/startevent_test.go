//go:build linux

package recorder

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestBoundedDirs(t *testing.T) {
	long := "/" + strings.Repeat("x", maxDirLength)
	many, first := map[string]string{}, map[string]string{}
	for i := range 2 * maxDirs {
		key := fmt.Sprintf("%04d", i)
		if many[key] = "/dir"; i < maxDirs {
			first[key] = "/dir"
		}
	}
	for _, c := range []struct {
		name       string
		dirs, want map[string]string
	}{
		{"none", nil, nil},
		{"ordinary", map[string]string{"TMPDIR": "/scratch"}, map[string]string{"TMPDIR": "/scratch"}},
		{"relative path", map[string]string{"TMPDIR": "scratch"}, nil},
		{"long path", map[string]string{"TMPDIR": long, "CODEX_HOME": "/c"}, map[string]string{"CODEX_HOME": "/c"}},
		{"long key", map[string]string{long: "/scratch"}, nil},
		{"too many", many, first},
	} {
		t.Run(c.name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, boundedDirs(c.dirs)); diff != "" {
				t.Errorf("boundedDirs mismatch (-want +got):\n%s", diff)
			}
		})
	}
}
