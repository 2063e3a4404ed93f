package web

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"tattle/internal/event"
	"tattle/test/sample"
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

func TestADifferenceDrawsWhatDiffersHoweverMuchIsShared(t *testing.T) {
	store := t.TempDir()
	var ids []string
	for _, own := range []string{"left", "right"} {
		run := sample.Begin(t, store, "nightly-pricing-check-"+own+"-of-the-long-regression-suite", sample.Start)
		run.Prompt("Build")
		run.Shell("", "make", func(proc int) string {
			for i := range 60 { // a write weighs more than a read
				run.File(proc, event.Write, fmt.Sprintf("%s/out%d.txt", sample.Workspace, i))
			}
			run.File(proc, event.Read, sample.Workspace+"/"+own+".txt")
			return "built"
		})
		ids = append(ids, run.End("Done.").ID)
	}
	p := open(t, serve(t, store))
	p.visit("#/compare")
	p.waitFor(".matrix .name", "left")
	p.waitFor(".matrix .name", "right")
	p.visit("#/run/%s/graph?against=%s", ids[0], ids[1])
	p.waitFor(".spoke.first", "left.txt")
	p.waitFor(".spoke.second", "right.txt")
	if drawn := eval[int](p, `document.querySelectorAll(".spoke").length`); drawn != 2 {
		t.Errorf("got %d edges drawn, want the 2 that differ", drawn)
	}
	p.waitFor(".edges", "out59.txt")
}
