//go:build linux

package launcher

import (
	"strings"
	"testing"
)

func TestContainersAreKnownByTheirCgroupsName(t *testing.T) {
	id := strings.Repeat("ab12", 16)
	for name, want := range map[string]bool{
		id:                                      true,
		"docker-" + id + ".scope":               true,
		"libpod-" + id + ".scope":               true,
		"cri-containerd-" + id + ".scope":       true,
		"kubepods.slice:cri-containerd:" + id:   true,
		"libpod-conmon-" + id + ".scope":        false,
		"ab12.service":                          false,
		"docker-00" + id[:len(id)-2] + ".scope": false,
	} {
		t.Run(strings.Replace(name, id, "ID", 1), func(t *testing.T) {
			if got := isContainerCgroup(name, "AB12ab"); got != want {
				t.Errorf("isContainerCgroup(%q): got %v, want %v", name, got, want)
			}
		})
	}
}
