package story

import (
	"strings"
	"testing"
)

var injectedBlockCases = []struct{ name, text, want string }{
	{"plain text", " Build it\n", "Build it"},
	{"block over several lines", "<system-reminder>\nrules\n</system-reminder>\nBuild it", "Build it"},
	{"text after a block on its line", "<user_info id=1>me</user_info> Build it", "Build it"},
	{"the user's own markup", "<b>Build</b> it", "<b>Build</b> it"},
	{"block that never ends", "Build it\n<system-reminder>\nrules", "Build it"},
}

func TestWithoutInjectedBlocks(t *testing.T) {
	for _, c := range injectedBlockCases {
		t.Run(c.name, func(t *testing.T) {
			if got := withoutInjectedBlocks(c.text); got != c.want {
				t.Errorf("withoutInjectedBlocks(%q) = %q, want %q", c.text, got, c.want)
			}
		})
	}
}

func FuzzWithoutInjectedBlocks(f *testing.F) {
	for _, c := range injectedBlockCases {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := withoutInjectedBlocks(text)
		if len(got) > len(text) {
			t.Errorf("withoutInjectedBlocks(%q) = %q, want nothing longer", text, got)
		}
		if want := strings.TrimSpace(text); !strings.Contains(text, "<") && got != want {
			t.Errorf("withoutInjectedBlocks(%q) = %q, want %q", text, got, want)
		}
	})
}
