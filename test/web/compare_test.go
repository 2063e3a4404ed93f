package web

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFromTheMatrixToADifferenceAndAChecklist(t *testing.T) {
	store, skill := t.TempDir(), t.TempDir()
	check(t, os.WriteFile(filepath.Join(skill, "SKILL.md"), []byte("---\nname: tidy\n---\nRun `sort`. Never use `sed`."), 0o644))
	for name, script := range map[string]string{"one": "sort /dev/null", "two": "sort /dev/null", "odd": "sed p /dev/null"} {
		tattle(t, store, "run", "--sensor", "ptrace", "--tap", "off", "--name", name, "--task", skill, "--", "sh", "-c", script)
	}
	p := open(t, serve(t, store))
	p.click("nav a", "compare")
	p.waitFor(".readout", "1 cluster, 1 outlier")
	p.waitFor(".matrix .outlier", "odd")
	p.click(`.matrix a[aria-label^="odd and one"]`, "0.")
	p.waitFor(".spoke.first", "sed")
	p.waitFor(".spoke.second", "sort")
	p.click("nav a", "skills")
	p.waitFor(".checklist header", "0% covered")
	p.waitFor(".checklist .unmet", "run sort")
	p.click(".checklist .unmet a", "event")
	p.waitFor(".panel", "sed")
}
