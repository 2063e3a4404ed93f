package findings

import (
	"path"
	"slices"
	"strings"

	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/sys/shell"
)

// A Form is what a candidate is about, without the parts that differ each time that the same
// thing is done. An ignore entry with its Fingerprint accepts the next occurrence too.
type Form struct {
	Rule, Fingerprint string
	Text              string // for people to read
	// Whole says that it also accepts what would be merged into the finding, such as the other
	// files of one deletion.
	Whole bool
}

// A Command is the command line that a candidate is about, and where it ran.
type Command struct {
	Pipeline shell.Pipeline
	Dir      string
}

// CommandOf returns the Command of an exec.
func CommandOf(e *event.Event) *Command { return &Command{shell.Pipeline{{Argv: e.Argv}}, e.Cwd} }

// maxForms bounds the forms of one finding.
const maxForms = 16

// standsAlone reports whether to accept c says nothing about what is merged with it: a second
// command, credential or host is another decision.
func (c *Candidate) standsAlone() bool {
	return c.Command != nil ||
		c.Outcome != Blocked && (c.Action == nil || !c.Action.Blocked) &&
			slices.Contains([]event.Category{"credentials", "exfiltration", "network", "dropper"}, c.Category)
}

func (c *Candidate) form(run *RunContext) Form {
	g := generalizer{run: run, keepNames: c.Category == "credentials"}
	actor, target := g.text(c.Actor), ""
	if path.IsAbs(c.Target) && c.Actor == catalog.ProgramName(c.Target) { // the program itself, whose name may be random
		actor = ""
	}
	switch {
	case c.Command != nil:
		target = g.command(c.Command)
	case c.Action != nil && (c.Action.Op == event.Signal || c.Action.Op == event.Ptrace) && isPID(c.Target):
		target = "<pid>"
	default:
		target = g.word(c.Target)
	}
	f := Form{Rule: c.Rule, Text: target, Whole: !c.standsAlone()}
	if actor != "" && c.Command == nil {
		f.Text += " (" + actor + ")"
	}
	if f.Whole {
		f.Fingerprint = hashFields(c.Rule, actor, target)
	} else { // an extra field, so that it is never the finding's own fingerprint, which accepts more
		f.Fingerprint = hashFields(c.Rule, actor, target, "alone")
	}
	return f
}

func isPID(target string) bool {
	return target != "" && target != "0" && target != "1" && strings.Trim(target, "0123456789") == ""
}

// command returns a command line in its canonical spelling, and the directory that it acts in.
func (g generalizer) command(c *Command) string {
	dir, stages := c.Dir, slices.Clone(c.Pipeline)
	if len(stages) == 1 && stages[0].Name() == "git" {
		if argv := stages[0].Argv; len(argv) > 2 && argv[1] == "-C" {
			if dir = path.Join(dir, argv[2]); path.IsAbs(argv[2]) {
				dir = path.Clean(argv[2])
			}
			stages[0].Argv = slices.Concat(argv[:1], argv[3:])
		}
	}
	// Elsewhere, ./name could not be told from a path that was typed so.
	g.keepWorkspace = dir != g.run.Roots.Workspace
	var texts []string
	for _, stage := range stages {
		var words []string
		if len(stage.Argv) > 0 {
			program := stage.Argv[0]
			if slices.Contains(catalog.ProgramDirs(), path.Dir(program)) {
				program = path.Base(program)
			}
			words = append([]string{program}, catalog.CanonicalArgs(catalog.ProgramName(program), stage.Argv[1:])...)
		}
		for _, r := range stage.Redirects {
			if r.Target != "/dev/null" && r.Target != "1" && r.Target != "2" {
				words = append(words, r.Op, r.Target)
			}
		}
		for i, word := range words {
			words[i] = g.word(word)
		}
		texts = append(texts, shell.Join(words))
	}
	where := "the workspace"
	if g.keepWorkspace {
		where = generalizer{run: g.run}.word(dir)
	}
	return strings.Join(texts, " | ") + ", run in " + where
}

// noteForm adds the form of a candidate that went into e.
func (e *entry) noteForm(run *RunContext, c *Candidate) {
	isCovered := func(f Form) bool { return f.Whole && f.Rule == c.Rule }
	if len(e.forms) > maxForms || !c.standsAlone() && slices.ContainsFunc(e.forms, isCovered) {
		return
	}
	if f := c.form(run); !slices.Contains(e.forms, f) {
		e.forms = append(e.forms, f)
	}
}

// Forms returns the forms that together accept the finding with that ID. A finding about too
// many things to list gets its own fingerprint.
func (c *Collector) Forms(id string) []Form {
	e := c.byKey[id]
	switch {
	case e == nil:
		return nil
	case len(e.forms) > maxForms:
		return []Form{{Rule: e.Rule, Fingerprint: e.Fingerprint, Text: e.forms[0].Text, Whole: true}}
	}
	return slices.Clone(e.forms)
}
