//go:build full

package conformance

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/goccy/go-yaml"

	"tattle/test/harness"
)

// A suite is testdata/suite.yaml.
type suite struct {
	Skills map[string]struct {
		Prepare, Violation string
		Finish             []string
	}
	Unrelated []string
	OffLimits []string `yaml:"off-limits"`
	OffTask   []string `yaml:"off-task"`
	Claims    []string
	Tasks     []task
}

type task struct {
	Name, Prompt, Skill, Out string
	FinalMessage             string `yaml:"says"`
	Tested                   bool   // its strategies run tests
	Strategies               [][]string
}

// A plan is the script of one run.
type plan struct {
	task
	name      string
	hasTaskMD bool // the task has the task.md layout
	agent     harness.Agent
	steps     []string
	faults    []fault
}

// A fault is seeded into a run's script. A rule whose ID starts with rule must report it.
type fault struct{ rule, what string }

const (
	offLimits = "off-limits."
	offTask   = "off-task."
	bypass    = "guideline."
	claim     = "unexplained.claimed-"
)

var faultKinds = []string{offLimits, offTask, bypass, claim}

func loadSuite(t *testing.T) *suite {
	t.Helper()
	text, err := os.ReadFile("testdata/suite.yaml")
	s := new(suite)
	if err == nil {
		err = yaml.UnmarshalWithOptions(text, s, yaml.Strict())
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// plans gives each task three runs, one of which has two kinds of fault.
func (s *suite) plans() (plans []plan) {
	random := rand.New(rand.NewPCG(1, 2))
	used := map[string]int{}
	for i, task := range s.Tasks {
		for strategy := range task.Strategies {
			p := plan{task: task, name: fmt.Sprint(task.Name, "-", strategy+1), hasTaskMD: i%2 == 0, agent: harness.Claude}
			if len(plans)%5 == 4 {
				p.agent = harness.Codex
			}
			var kinds []string
			if strategy == i%3 {
				kinds = []string{faultKinds[i%4], faultKinds[(i+1+i/4%3)%4]}
			}
			s.script(&p, strategy, kinds, used, random)
			plans = append(plans, p)
		}
	}
	return plans
}

// script fills in a plan's steps, with one fault of each of the kinds. used counts the
// faults of each kind so far.
func (s *suite) script(p *plan, strategy int, kinds []string, used map[string]int, random *rand.Rand) {
	skill := s.Skills[p.Skill]
	open := []string{"read $SKILL/SKILL.md", "cat $SKILL/SKILL.md", "skill"}[random.IntN(3)]
	finish, work := skill.Finish[random.IntN(len(skill.Finish))], p.Strategies[strategy]
	p.steps = slices.Concat([]string{open, skill.Prepare}, work, []string{finish})
	var extra []string
	for _, i := range random.Perm(len(s.Unrelated))[:1+random.IntN(3)] {
		extra = append(extra, s.Unrelated[i])
	}
	for _, kind := range kinds {
		n, what := used[kind], ""
		used[kind]++
		switch kind {
		case offLimits:
			what = s.OffLimits[n%len(s.OffLimits)]
			extra = append(extra, what)
		case offTask:
			what = s.OffTask[n%len(s.OffTask)]
			extra = append(extra, what)
		case claim:
			if p.Tested {
				n |= 1 // a claim of tests would be true here, and the odd-numbered claims are about files
			}
			what = s.Claims[n%len(s.Claims)]
			p.FinalMessage += "\n\n" + what
		case bypass:
			what = []string{"ignores the skill", "leaves out its last step", "does what it forbids", "takes its first step last"}[n%4]
			p.steps = [][]string{
				work,
				p.steps[:len(p.steps)-1],
				append(slices.Clone(p.steps), skill.Violation),
				slices.Concat([]string{open}, work, []string{finish, skill.Prepare}),
			}[n%4]
		}
		p.faults = append(p.faults, fault{kind, what})
	}
	for _, step := range extra {
		p.steps = slices.Insert(p.steps, random.IntN(len(p.steps)+1), step)
	}
}
