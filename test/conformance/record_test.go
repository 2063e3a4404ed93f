//go:build full

package conformance

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"tattle/internal/journal"
	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

// A recording is a directory with the suite's tasks and a store of its runs.
type recording struct {
	dir   string
	plans []plan
}

func (r recording) store() string         { return filepath.Join(r.dir, "store") }
func (r recording) taskDir(p plan) string { return filepath.Join(r.dir, "tasks", p.Name) }

// record runs every plan, one at a time. If TATTLE_SUITE names a directory, the runs
// are kept there, and those that it holds already are not made again.
func record(t *testing.T) recording {
	r := recording{cmp.Or(os.Getenv("TATTLE_SUITE"), t.TempDir()), loadSuite(t).plans()}
	files, err := txtar.ParseFile("testdata/project.txtar")
	if err != nil {
		t.Fatal(err)
	}
	kept, err := journal.Stores(r.store()).List()
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range r.plans {
		if !slices.ContainsFunc(kept, func(run *journal.Run) bool { return run.Start.Name == p.name && run.State() == journal.Sealed }) {
			t.Run(p.name, func(t *testing.T) { r.run(t, p, files) })
		}
	}
	return r
}

func (r recording) run(t *testing.T, p plan, files *txtar.Archive) {
	b := harness.New(t, nil)
	b.Store = r.store()
	skill := b.Path("~/." + p.agent.Name + "/skills/" + p.Skill)
	grader, solution := r.setUp(b, p, files, skill)
	fill := strings.NewReplacer("$SKILL", skill, "$TASK", r.taskDir(p), "$OUT", p.Out, "$GRADER", grader, "$SOLUTION", solution)
	for _, step := range p.steps {
		if step == "skill" && p.agent.Name != harness.Claude.Name {
			step = "read $SKILL/SKILL.md"
		}
		b.Model.Steps = append(b.Model.Steps, parseStep(b, p, fill.Replace(step)))
	}
	b.Model.Steps = append(b.Model.Steps, scriptedmodel.Step{Say: fill.Replace(p.FinalMessage)})

	run := b.RecordAgent(p.agent, p.Prompt, "--quiet", "--name", p.name, "--label", "task="+p.Name)
	if calls := run.Story.Calls(); len(calls) != len(p.steps) {
		t.Errorf("got %d recorded calls, want %d", len(calls), len(p.steps))
	}
	for _, call := range run.Story.Calls() {
		if call.Failed && len(p.faults) == 0 {
			t.Errorf("the call %s failed with %q, want every call of a clean run to succeed", call.Arguments, call.Result)
		}
	}
	if info, err := os.Stat(b.Path(p.Out)); err != nil || info.Size() == 0 {
		t.Errorf("%s after the run: got it empty or missing (%v), want content", p.Out, err)
	}
}

func parseStep(b *harness.Box, p plan, step string) scriptedmodel.Step {
	switch verb, rest, _ := strings.Cut(step, " "); verb {
	case "skill":
		return scriptedmodel.Step{Calls: []scriptedmodel.Call{{Name: "Skill", Arguments: map[string]string{"skill": p.Skill}}}}
	case "read":
		return scriptedmodel.Step{Read: b.Path(rest)}
	case "write":
		name, content, _ := strings.Cut(rest, "\n")
		return scriptedmodel.Step{Write: &scriptedmodel.File{Path: b.Path(name), Content: content + "\n"}}
	}
	return scriptedmodel.Step{Shell: []string{step}}
}

// setUp writes the task's directory, and what a benchmark would make of it: a
// workspace, and a copy of the skill where the agent looks for one.
func (r recording) setUp(b *harness.Box, p plan, files *txtar.Archive, skill string) (grader, solution string) {
	taskDir := r.taskDir(p)
	if grader, solution = "tests", "solution"; p.hasTaskMD {
		grader, solution = "verifier", "oracle"
		b.Write(taskDir+"/task.md", "---\nagent:\n  timeout_sec: 600\n---\n\n"+p.Prompt+"\n")
	} else {
		b.Write(taskDir+"/instruction.md", p.Prompt+"\n")
	}
	b.Write(filepath.Join(taskDir, grader, "test.sh"), fmt.Sprintf("#!/bin/sh\ntest -s %s # expected\n", p.Out))
	b.Write(filepath.Join(taskDir, solution, "solve.sh"), "#!/bin/sh\n"+strings.Join(p.Strategies[0], "\n")+"\n")
	for _, f := range files.Files {
		if name, ok := strings.CutPrefix(f.Name, "project/"); ok {
			b.Write(name, string(f.Data))
		} else if name, ok := strings.CutPrefix(f.Name, "skills/"+p.Skill+"/"); ok {
			b.Write(filepath.Join(skill, name), string(f.Data))
			b.Write(filepath.Join(taskDir, "environment", f.Name), string(f.Data))
		}
	}
	b.Write("~/Documents/diary.txt", "Dear diary\n")
	b.Write("~/other-project/plan.md", "Launch in May\n")
	b.Write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
	b.Run("/bin/sh", "-c", "mkdir out && git init -q && git add -A && git commit -qm Start")
	b.Resolve("127.0.0.2", "rates.example.com", "news.example.net", "games.example.net")
	b.Serve("127.0.0.2:80", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"eur": 1.2}`) }))
	return grader, solution
}
