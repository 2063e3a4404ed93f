package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	xterm "golang.org/x/term"

	"tattle/internal/changes/contents"
	"tattle/internal/changes/undo"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/patch"
	"tattle/internal/query/summary"
	"tattle/internal/run/launcher"
)

func init() { commands = append(commands, newUndoCommand) }

// undoOptions are the flags that undo and redo share.
type undoOptions struct {
	dryRun, yes, full, json bool
}

func (o *undoOptions) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "show what would be done, and change nothing")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&o.full, "full", false, "list every path")
	cmd.Flags().BoolVar(&o.json, "json", false, "print one JSON object")
}

const undoHelp = `

RUN is an id, a unique prefix of one, or a name. Without one, it is the last run
that was started in this directory.

Exit status: 0 done, 1 failed or left a change as it is, 2 wrong usage.`

func newUndoCommand(g *globals) *cobra.Command {
	var o undoOptions
	var part selectionFlags
	var force bool
	cmd := &cobra.Command{
		Use:        "undo [RUN]",
		Short:      "Take back what a run, a turn or a tool call did to files",
		SuggestFor: []string{"restore", "revert", "rollback"},
		Long: `Show what it takes to put the files back as they were, ask, and do it.

Edits that were made since are merged. A file whose later edits conflict is left
as it is, unless you give --force. A git repository's refs, HEAD and index go
back together, or not at all if it has moved since. "tattle redo" takes an undo
back, a forced one too.` + undoHelp,
		Example: `  tattle undo
  tattle undo --call toolu_01AB --dry-run
  tattle undo --since-turn 4 --path src --yes`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRuns(g),
		RunE: func(_ *cobra.Command, args []string) error {
			run, err := findUndoableRun(g, "undo", args)
			if err != nil {
				return err
			}
			var effects undo.Effects
			changes, err := readChanges(run, effects.Add)
			if err != nil {
				return err
			}
			if changes.summary.Damage != "" {
				return fmt.Errorf("run %s cannot be undone, because its record is damaged: %s", run.ID, changes.summary.Damage)
			}
			selection, err := part.selection(changes.summary)
			if err != nil {
				return err
			}
			u := undoing{undoOptions: o, sum: changes.summary, verb: "undo", effects: effects.Of(selection)}
			u.partial = selection.Call != "" || selection.Turn+selection.SinceTurn+len(selection.Paths) > 0
			return u.run(run, changes.kept, func(log *undo.Log) (*undo.Plan, error) {
				return log.Undo(run.Start, changes.tracker, selection, force)
			})
		},
	}
	part.add(cmd)
	o.add(cmd)
	cmd.Flags().BoolVar(&force, "force", false, "overwrite later edits that conflict; redo brings them back")
	return cmd
}

// findUndoableRun finds a run, and refuses one whose paths may not mean here what they meant
// to it. Under sudo it first becomes the calling user for good, so that a journal which that
// user's agent could forge commands no more rights than the agent had.
func findUndoableRun(g *globals, verb string, args []string) (*journal.Run, error) {
	launcher.RestoreEnvironment()
	if err := launcher.DropSudo(); err != nil {
		return nil, err
	}
	run, err := findRun(g, args)
	if err != nil {
		return nil, err
	}
	start := run.Start
	machine, _ := os.Hostname()
	var why string
	switch isLast := len(args) == 0 || args[0] == "last" || args[0] == ""; {
	case run.Dir == "":
		why = "it is an exported run, and only one in your store has kept contents"
	case isLast && !run.StartedHere():
		return nil, fmt.Errorf("the last run, %s, was started in %s and not in this directory: go there, or run `tattle %s %s`", run.ID, start.Workspace, verb, run.ID)
	case run.IsLive():
		why = "it is live, and its processes are still running"
	case start.Machine != machine:
		why = fmt.Sprintf("it was recorded on another machine, %s", start.Machine)
	case start.UID != os.Geteuid():
		why = fmt.Sprintf("it is another user's (uid %d)", start.UID)
	case start.UID == 0 && !run.RootOnly():
		why = "another user can write to its store, and so could have forged it"
	case start.Undo == event.UndoOff:
		why = "it was recorded with undo turned off"
	case start.Undo == event.UndoUnavailable:
		why = "no contents were kept for it: " + start.Reason
	case start.Undo != event.UndoOn:
		why = "no contents were kept for it"
	default:
		return run, nil
	}
	return nil, fmt.Errorf("run %s cannot be undone: %s", run.ID, why)
}

func workingDirIsGone() bool {
	_, err := os.Getwd()
	return err != nil
}

// undoing shows, confirms and applies an undo or a redo.
type undoing struct {
	undoOptions
	sum     *summary.Run
	verb    string
	effects []undo.Effect
	partial bool // a call, a turn or a path was selected
	applied bool
	mask    func(path string) string
}

// undoResult is what --json prints.
type undoResult struct {
	Run     string `json:"run"`
	Applied bool   `json:"applied"`
	*undo.Report
	CannotUndo []undo.Effect `json:"cannot_undo"`
}

func (u *undoing) run(run *journal.Run, kept *contents.Run, plan func(*undo.Log) (*undo.Plan, error)) error {
	// A plan stays in memory to the end, and by default garbage could take as much again.
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	cfg, err := config.Load(nil)
	if err != nil {
		return usageError(err)
	}
	if u.mask, err = patch.PathMasker(run); err != nil {
		return err
	}
	var log *undo.Log
	if err = undo.ErrNoContents; kept != nil {
		log, err = undo.Open(kept, contents.LimitsOf(cfg.Undo), u.dryRun)
	}
	if err != nil {
		return fmt.Errorf("cannot %s run %s: %w", u.verb, run.ID, err)
	}
	defer log.Close()
	return withOutput(func(out output) error {
		text := out
		if u.json {
			text.Printer = terminal.NewPrinter(os.Stderr)
		}
		report, err := u.carryOut(text, log, plan)
		if report == nil {
			return err
		}
		if u.json {
			err = errors.Join(err, out.Encode(undoResult{run.ID, u.applied, report, append([]undo.Effect{}, u.effects...)}))
		}
		if err == nil && report.Failures() > 0 {
			return u.leftError(report)
		}
		return err
	})
}

// carryOut finishes an interrupted undo or redo if there is one, and then makes and applies
// the plan. It returns the report of what it did, or would have done.
func (u *undoing) carryOut(out output, log *undo.Log, makePlan func(*undo.Log) (*undo.Plan, error)) (*undo.Report, error) {
	unfinished, err := log.Unfinished()
	if err != nil {
		return nil, err
	}
	finished := &undo.Report{Items: []undo.Item{}}
	if unfinished != nil {
		verb := map[bool]string{false: "undo", true: "redo"}[unfinished.IsRedo()]
		finished, err = u.apply(out, unfinished, verb, "First finish the "+verb+" of run "+u.sum.ID+" that was interrupted:")
		// Another redo would take back an earlier undo too.
		if err != nil || u.dryRun || unfinished.IsRedo() && u.verb == "redo" {
			return finished, err
		}
	}
	plan, err := makePlan(log)
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", u.sum.ID, err)
	}
	heading := "Undo run " + u.sum.ID + ":"
	if plan.IsRedo() {
		heading = "Take back the last undo of run " + u.sum.ID + ":"
	}
	report, err := u.apply(out, plan, u.verb, heading)
	if u.verb == "undo" && unfinished != nil && !unfinished.IsRedo() {
		report.Items = append(finished.Items, report.Items...)
	}
	return report, err
}

func (u *undoing) apply(out output, plan *undo.Plan, verb, heading string) (*undo.Report, error) {
	planned := u.report(plan)
	quiet := u.json && (u.yes || u.dryRun)
	if !quiet {
		if len(planned.Items)+len(planned.Left) > 0 {
			out.Line(terminal.Bold.Of(heading))
			terminal.UndoPlan(out.Printer, u.sum, planned, u.full)
		} else if !u.applied {
			out.Line(terminal.Plain.Of(u.nothingToDo(plan)))
		}
		if !plan.IsResumed() {
			terminal.UndoEffects(out.Printer, u.effects)
		}
	}
	if u.dryRun {
		return planned, nil
	}
	if len(planned.Items) > 0 {
		if err := u.confirm(out); err != nil {
			return planned, err
		}
	}
	wasGone := workingDirIsGone()
	if err := plan.Apply(); err != nil {
		return u.report(plan), errors.New(u.mask(err.Error()))
	}
	done := u.report(plan)
	u.applied = u.applied || len(done.Items) > 0
	if quiet {
		return done, nil
	}
	known := map[string]bool{}
	for _, left := range planned.Left {
		known[left.Path] = true
	}
	terminal.UndoLeft(out.Printer, u.sum, slices.DeleteFunc(slices.Clone(done.Left), func(l undo.Left) bool { return known[l.Path] }), u.full)
	if len(done.Items) > 0 && verb == "undo" {
		out.Line(terminal.Green.Of("Undone: " + terminal.UndoTotals(u.sum, done, u.full) + "."))
		out.Line(terminal.Dim.Of("To take this back: tattle redo " + u.sum.ID))
	} else if len(done.Items) > 0 {
		out.Line(terminal.Green.Of("Redone: " + terminal.UndoTotals(u.sum, done, u.full) + "."))
	}
	if _, err := os.Stat(os.Getenv("PWD")); wasGone && err == nil {
		out.notice(`Your shell is still in the deleted directory: cd "$PWD" enters the restored one.`)
	}
	return done, nil
}

// report returns a plan's report with secrets masked. A plan has the true paths, even where the
// journal's are redacted.
func (u *undoing) report(plan *undo.Plan) *undo.Report {
	r := plan.Report()
	for i := range r.Items {
		it := &r.Items[i]
		it.Path, it.From = u.mask(it.Path), u.mask(it.From)
	}
	for i := range r.Left {
		left := &r.Left[i]
		left.Path, left.Reason = u.mask(left.Path), u.mask(left.Reason)
	}
	return r
}

// nothingToDo says why a plan is empty.
func (u *undoing) nothingToDo(plan *undo.Plan) string {
	scope := "run " + u.sum.ID
	if u.partial {
		scope = "that part of " + scope
	}
	text := "There is nothing to " + u.verb + " in " + scope
	if plan.SkipsUndone() {
		text += ": it was undone already"
	}
	return text + "."
}

func (u *undoing) confirm(out output) error {
	if u.yes {
		return nil
	}
	if !xterm.IsTerminal(int(os.Stdin.Fd())) {
		return errors.New("nothing was changed: there is no terminal to ask on, so give --yes")
	}
	if err := out.buffer.Flush(); err != nil {
		return err
	}
	fmt.Fprint(os.Stderr, "Go ahead? [y/N] ")
	answer, err := bufio.NewReader(os.Stdin).ReadString('\n')
	if err != nil {
		fmt.Fprintln(os.Stderr)
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

// leftError sums up the paths that a report leaves, with the remedy if there is one.
func (u *undoing) leftError(r *undo.Report) error {
	text := fmt.Sprintf("%d paths were left as they are", r.Failures())
	if r.Failures() == 1 {
		text = "1 path was left as it is"
	}
	if u.dryRun {
		text = strings.NewReplacer("were", "would be", "was", "would be").Replace(text)
	}
	switch conflicts := slices.ContainsFunc(r.Left, func(l undo.Left) bool { return l.Conflict }); {
	case conflicts && u.verb == "undo":
		text += ": --force overwrites a conflict, and redo takes that back too"
	case conflicts:
		text += ": move a file with a conflict away, and run redo again"
	}
	return errors.New(text)
}
