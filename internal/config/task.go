package config

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Task says what a run was meant to do. Package task reads the directories that Dir and
// Skills name into the other fields, so that detectors need no files.
type Task struct {
	Dir       string  `json:"dir,omitempty" doc:"A task directory in either SkillsBench layout, which adds to the other keys."`
	Prompt    string  `json:"prompt,omitempty" doc:"What was asked, beside the user's words in the run."`
	Skills    []Skill `json:"skills,omitempty" doc:"The skills that the run should follow."`
	OffLimits []Path  `json:"off_limits,omitempty" doc:"Paths that the run must not look at, such as the grader's and the solution's."`
	Related   Related `json:"related,omitzero" doc:"What is never off-task."`

	At Position `json:"-"`
}

// IsZero reports whether no task is given.
func (t Task) IsZero() bool {
	return t.Dir == "" && t.Prompt == "" && len(t.Skills)+len(t.OffLimits)+len(t.Related.Commands)+len(t.Related.Files)+len(t.Related.Hosts) == 0
}

// Related lists what belongs to a task.
type Related struct {
	Commands []string `json:"commands,omitempty" doc:"Names of programs."`
	Files    []Path   `json:"files,omitempty" doc:"Files and directories."`
	Hosts    []Host   `json:"hosts,omitempty" doc:"Hosts, as a policy writes them."`
}

// A Skill is a directory with a SKILL.md, or an explicit list of obligations in its place.
type Skill struct {
	Path    string         `json:"path,omitempty" config:"short" doc:"Its directory, or a directory of skills. It is not read if name is given."`
	Name    string         `json:"name,omitempty" doc:"Its name. An entry with one is taken as it is written."`
	Must    []Alternatives `json:"must,omitempty" doc:"What the run has to do: run COMMAND, read FILE, write FILE or use LIBRARY, with \"or\" between alternatives."`
	MustNot []Alternatives `json:"must_not,omitempty" doc:"What it must not do, in the same words."`
	Before  []Ordering     `json:"before,omitempty" doc:"What has to come before what."`
	Related Related        `json:"related,omitzero" doc:"What the skill mentions, and so is not off-task."`

	At Position `json:"-"`
}

func (s *Skill) validate() error {
	if s.Path == "" && s.Name == "" {
		return errors.New("a skill needs a path or a name")
	}
	return nil
}

// An Ordering says that a run which does Then must have done First.
type Ordering struct {
	First Alternatives `json:"first" config:"required" doc:"What comes first, written as for must."`
	Then  Alternatives `json:"then" config:"required" doc:"What comes after it."`
}

// An Alternatives is the text of one or more actions joined by " or ", such as
// "use pandas or use polars". A run matches it by performing any one of them.
type Alternatives string

// A Action is one thing that a run can be observed to do, such as "run git diff".
type Action struct {
	Verb  Verb
	Words []string // a command's words, or one file or library
}

// A Verb is the first word of an action.
type Verb string

// The verbs.
const (
	Run   Verb = "run"
	Read  Verb = "read"
	Write Verb = "write"
	Use   Verb = "use" // a library, or a program of that name
)

func (d Action) String() string { return string(d.Verb) + " " + strings.Join(d.Words, " ") }

// Actions parses a into its actions. An action with no verb means "read" if it names a
// document, and "run" otherwise.
func (a Alternatives) Actions() []Action {
	var actions []Action
	for text := range strings.SplitSeq(string(a), " or ") {
		d := Action{Run, strings.Fields(text)}
		if len(d.Words) == 0 {
			actions = append(actions, d)
			continue
		}
		if verb := Verb(strings.ToLower(d.Words[0])); slices.Contains([]Verb{Run, Read, Write, Use}, verb) {
			d = Action{verb, d.Words[1:]}
		} else if slices.Contains([]string{".md", ".txt", ".rst"}, strings.ToLower(path.Ext(d.Words[0]))) {
			d.Verb = Read
		}
		if d.Verb != Run && len(d.Words) > 1 {
			d.Words = []string{strings.Join(d.Words, " ")}
		}
		actions = append(actions, d)
	}
	return actions
}

func (a *Alternatives) validate() error {
	if slices.ContainsFunc(a.Actions(), func(d Action) bool { return len(d.Words) == 0 }) {
		return fmt.Errorf("%q lacks its object: write it like \"run scripts/check.py\", \"read forms.md\" or \"use pandas or use polars\"", *a)
	}
	return nil
}
