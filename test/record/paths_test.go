//go:build kernel

package record

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
)

// findingRules returns the sorted rules of the findings of a's last run.
func (m *machine) findingRules(a account, flags ...string) (rules []string) {
	m.T.Helper()
	var report struct{ Findings []event.Finding }
	m.Must(json.Unmarshal([]byte(m.OK(a, append([]string{"tattle", "check", "--json"}, flags...)...).Stdout), &report))
	for _, f := range report.Findings {
		rules = append(rules, f.Rule)
	}
	return slices.Sorted(slices.Values(rules))
}

func TestLinksAreFollowed(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		for _, name := range []string{"dotfiles/key", "dotfiles/claude.json", "real/a"} {
			m.give(a, name, "text")
		}
		m.give(a, "c.yaml", `{policy: {files: {deny: [~/link]}}, rules: [{id: mine, when: 'target.glob("~/link")'}]}`)
		m.OK(a, "sh", "-ec", "mkdir .ssh .claude; ln -s ../dotfiles/key .ssh/id_ed25519; ln -s ../dotfiles/claude.json .claude/settings.json; ln -s real link")
		m.OK(a, "tattle", "run", "--config", "c.yaml", "--", "sh", "-c", "cat dotfiles/key real/a; echo >> dotfiles/claude.json")
		want := []string{"credentials.ssh-key", "mine", "persistence.agent-settings", "policy.files.deny"}
		if diff := cmp.Diff(want, m.findingRules(a, "--config", "c.yaml")); diff != "" {
			t.Errorf("findings with --config mismatch (-want +got):\n%s", diff)
		}
		m.OK(a, "rm", "link", ".ssh/id_ed25519")
		if diff := cmp.Diff(want, m.findingRules(a)); diff != "" {
			t.Errorf("findings after the links are gone mismatch (-want +got):\n%s", diff)
		}
	})
}

func TestInheritedFilesAreRecordedAsGiven(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		m.give(a, ".ssh/id_ed25519", "text")
		m.Expect(m.RunAs(a, "sh", "-c", "tattle run -- cat < .ssh/id_ed25519 >> log 4<> state"), 0, "inherited ")
		home := m.HomeOf(a)
		want := []event.Descriptor{
			{FD: 0, Target: home + "/.ssh/id_ed25519", Access: "read"},
			{FD: 1, Target: home + "/log", Access: "write"},
			{FD: 4, Target: home + "/state", Access: "read-write"},
		}
		// The test itself may have inherited more.
		got := slices.DeleteFunc(m.LastOf(a).Start.Descriptors, func(d event.Descriptor) bool { return d.FD == 3 || d.FD > 4 })
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("descriptors mismatch (-want +got):\n%s", diff)
		}
		if got := m.findingRules(a); got != nil {
			t.Errorf("got findings %q, want none for the user's own redirections", got)
		}
	})
}

func TestContentLevelCoversPrompts(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		m.give(a, "c.yaml", "task: {prompt: the private task}")
		for _, level := range []string{"none", "hashes"} {
			m.Expect(m.RunAs(a, "tattle", "run", "--content", level, "--config", "c.yaml", "--", "env", "true", "a private prompt"), 0, "not judged: off-task")
			for _, e := range m.Find(m.LastOf(a), "", "") {
				if line, _ := e.AppendJSON(nil); strings.Contains(string(line), "private ") {
					t.Errorf("--content %s: got %s, want no prompt", level, line)
				}
			}
		}
	})
}
