package terminal

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"tattle/internal/catalog"
	"tattle/internal/changes/undo"
	"tattle/internal/query/summary"
	"tattle/internal/sys/glob"
)

// The limits of a plan's lists, unless it is shown in full.
const (
	maxPlanLines = 8 // for each action
	maxLeftLines = 20
	// minFolded is the number of paths in a directory from which it takes one line.
	minFolded = 4
)

// planActions orders a plan: first what touches the user's own edits, then what comes back.
var planActions = []struct {
	action undo.Action
	style  Style
	done   string
}{
	{undo.Overwrite, Alarm, "overwritten"}, {undo.Merge, Yellow, "merged"}, {undo.Restore, Green, "restored"},
	{undo.Revert, Plain, "reverted"}, {undo.Move, Plain, "moved back"}, {undo.Chmod, Plain, "with the old mode"}, {undo.Remove, Red, "removed"},
}

// UndoPlan writes what an undo or a redo will do, and what it leaves. Unless full is set,
// directories are folded and long lists are cut.
func UndoPlan(p *Printer, sum *summary.Run, r *undo.Report, full bool) {
	paths := catalog.NewPaths(sum.Home, sum.Workspace, nil)
	lines := foldPlan(paths, r.Items, full)
	for _, a := range planActions {
		ofAction := slices.DeleteFunc(slices.Clone(lines), func(l *planLine) bool { return l.Action != a.action })
		label := string(a.action)
		if r.Redo && a.action == undo.Revert {
			label = "reapply"
		}
		lead := a.style.Of(fmt.Sprintf("  %-10s", label))
		// The user's own edits are always named.
		shown := len(ofAction)
		if !full && a.action != undo.Overwrite && shown > maxPlanLines+1 {
			shown = maxPlanLines
			weight := func(l *planLine) int { // the most files first, and among equals the workspace
				if paths.InWorkspace(l.Path) {
					return 2*l.files + 1
				}
				return 2 * l.files
			}
			slices.SortStableFunc(ofAction, func(a, b *planLine) int { return cmp.Compare(weight(b), weight(a)) })
		}
		for _, l := range ofAction[:shown] {
			p.Line(lead, Plain.Of(l.name(sum)), Dim.Of(l.note()))
		}
		if rest := ofAction[shown:]; len(rest) > 0 {
			files := 0
			for _, l := range rest {
				files += max(l.files, 1)
			}
			p.Line(lead, Dim.Of("and "+number(files)+" more (--full lists them)"))
		}
	}
	UndoLeft(p, sum, r.Left, full)
}

// A planLine is one item of a plan, or a directory that stands for those below it.
type planLine struct {
	undo.Item
	files  int // how many of the items are not directories
	folded bool
}

func (l *planLine) name(sum *summary.Run) string {
	short := func(name string) string {
		if name = sum.Short(name); l.Dir {
			return name + "/"
		}
		return name
	}
	if l.From != "" {
		return short(l.From) + " → " + short(l.Path)
	}
	return short(l.Path)
}

func (l *planLine) note() string {
	switch {
	case l.folded && l.files > 0:
		return " (" + count(l.files, "file") + ")"
	case l.Action == undo.Overwrite:
		return " (replaces later edits; redo brings them back)"
	case l.Action == undo.Merge:
		return " (keeps later edits)"
	}
	return ""
}

// foldPlan gives one line to a directory that comes or goes with all that is in it, and to a
// generated directory such as .git. items are sorted by path.
func foldPlan(paths *catalog.Paths, items []undo.Item, full bool) (lines []*planLine) {
	type group struct {
		dir  string
		kind undo.Action
	}
	whole := map[string]group{} // by directory that comes or goes: the outermost one around it
	members := map[group][]undo.Item{}
	var order []group
	for _, item := range items {
		g, ok := whole[path.Dir(item.Path)]
		switch {
		case full || item.Action == undo.Overwrite || item.Action == undo.Merge:
			g = group{item.Path, item.Action}
		case ok && (g.kind == item.Action || g.kind == undo.Restore && item.Action == undo.Move):
		case paths.GeneratedDir(item.Path) != "":
			g = group{paths.GeneratedDir(item.Path), undo.Revert}
		default:
			g = group{item.Path, item.Action}
		}
		// The home directory and the workspace are too much to tell in one line.
		if item.Dir && g.kind != undo.Revert && g.kind != undo.Chmod && !glob.Within(paths.Workspace(), item.Path) && !glob.Within(paths.Home(), item.Path) {
			whole[item.Path] = g
		}
		if members[g] == nil {
			order = append(order, g)
		}
		members[g] = append(members[g], item)
	}
	for _, g := range order {
		list := members[g]
		if generated := g.kind == undo.Revert && g.dir != list[0].Path; !generated && len(list) <= minFolded {
			for i, item := range list {
				if !item.Dir || i == len(list)-1 || !glob.Within(list[i+1].Path, item.Path) { // a directory's entries imply it
					lines = append(lines, &planLine{Item: item, files: 1})
				}
			}
			continue
		}
		line := &planLine{Item: undo.Item{Path: g.dir, Action: g.kind, Dir: true}, folded: true}
		for _, item := range list {
			if !item.Dir {
				line.files++
			}
			if from, ok := strings.CutSuffix(item.From, item.Path[len(g.dir):]); ok && from != "" && g.kind == undo.Restore {
				line.Action, line.From = undo.Move, from
			}
		}
		if g.kind == undo.Revert && !slices.ContainsFunc(list, func(item undo.Item) bool { return item.Action != list[0].Action }) {
			line.Action = list[0].Action
		}
		lines = append(lines, line)
	}
	return lines
}

// UndoLeft writes the paths that an undo or a redo leaves, with the reasons. Every conflict
// is named.
func UndoLeft(p *Printer, sum *summary.Run, left []undo.Left, full bool) {
	shown, hidden := 0, 0
	for i, l := range left {
		lead := Yellow.Of(fmt.Sprintf("  %-10s", "leave"))
		switch {
		case l.Harmless && i+1 < len(left) && glob.Within(left[i+1].Path, l.Path):
			continue // the entry that keeps the directory is named
		case l.Conflict:
			lead = Alarm.Of(fmt.Sprintf("  %-10s", "conflict"))
		case !full && shown == maxLeftLines:
			hidden++
			continue
		default:
			shown++
		}
		reason := strings.NewReplacer(" "+sum.Workspace+"/", " ", " "+sum.Home+"/", " ~/").Replace(" " + l.Reason)
		p.Line(lead, Plain.Of(sum.Short(l.Path)), Dim.Of(":"+reason))
	}
	if hidden > 0 {
		p.Line(Yellow.Of(fmt.Sprintf("  %-10s", "leave")), Dim.Of("and "+number(hidden)+" more (--full lists them)"))
	}
}

// UndoEffects writes what a run did that cannot be undone.
func UndoEffects(p *Printer, effects []undo.Effect) {
	for _, kind := range []struct {
		undo.EffectKind
		lead string
	}{
		{undo.Network, "Cannot undo what it sent over the network: "},
		{undo.Process, "Cannot undo what it handed to another process: "},
		{undo.Tool, "Cannot undo what MCP tools did elsewhere: "},
	} {
		var targets []string
		for _, e := range effects {
			if e.Kind == kind.EffectKind {
				targets = append(targets, e.Target)
			}
		}
		if len(targets) > 0 {
			p.Line(Yellow.Of(kind.lead), Plain.Of(fitList(targets, len(targets), max(p.Width-len(kind.lead), 60))))
		}
	}
}

// UndoTotals returns how many files each action of a report applied to, as in "3 files
// restored, 1 removed". A folded directory's files count under the action that the plan
// showed for it. Directories count only if there are no files.
func UndoTotals(sum *summary.Run, r *undo.Report, full bool) string {
	onlyDirs := !slices.ContainsFunc(r.Items, func(item undo.Item) bool { return !item.Dir })
	counts := map[undo.Action]int{}
	for _, l := range foldPlan(catalog.NewPaths(sum.Home, sum.Workspace, nil), r.Items, full || onlyDirs) {
		if l.folded || l.Dir == onlyDirs {
			counts[l.Action] += l.files
		}
	}
	var parts []string
	for _, a := range planActions {
		if r.Redo && a.action == undo.Revert {
			a.done = "reapplied"
		}
		switch n := counts[a.action]; {
		case n == 0:
		case len(parts) > 0:
			parts = append(parts, number(n)+" "+a.done)
		case onlyDirs:
			parts = append(parts, count(n, "folder")+" "+a.done)
		default:
			parts = append(parts, count(n, "file")+" "+a.done)
		}
	}
	return strings.Join(parts, ", ")
}
