package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/conformance"
	"tattle/internal/analysis/judge"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/policy"
	"tattle/internal/query/summary"
	"tattle/internal/sandbox"
	"tattle/internal/sys/safetext"
)

func init() { commands = append(commands, newCheckCommand) }

type checkOptions struct {
	configs, labels []string
	task, failOn    string
	json, csv       bool

	config *config.Config // the files in configs, loaded; nil if there are none
}

// A checkReport is the JSON of tattle check.
type checkReport struct {
	Findings     []event.Finding     `json:"findings"` // as in the summary
	Skills       []conformance.Skill `json:"skills"`
	Accepted     []findings.Accepted `json:"accepted,omitempty"`
	Skipped      []findings.Skip     `json:"skipped,omitempty"`
	Complete     bool                `json:"complete"`
	Incomplete   string              `json:"incomplete,omitempty"` // why Complete is false
	Inconclusive string              `json:"inconclusive,omitempty"`
}

func newCheckCommand(g *globals) *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check [RUN...]",
		Short: "Judge a run anew, and list its findings",
		Long: `Judge a run by today's built-in rules and by the config that it started with.
With --config, those files and your config directory take that config's place,
and --task takes the place of its task. For several runs, print the share that
has each kind of finding.` + readingHelp + `
With --fail-on, 3 if a finding is that severe, or else 4 if the record is too
incomplete to tell.`,
		Example: `  tattle check
  tattle check --fail-on high
  tattle check last --config stricter.yaml --json
  tattle check --task tasks/fill-forms
  tattle check --label suite=nightly --csv > audit.csv`,
		ValidArgsFunction: completeRuns(g),
		RunE:              func(_ *cobra.Command, args []string) error { return check(g, args, o) },
	}
	addConfigFlag(cmd, &o.configs)
	addTaskFlag(cmd, &o.task)
	cmd.Flags().StringArrayVar(&o.labels, "label", nil, "the runs with this label, as `K=V` or K (repeatable)")
	cmd.Flags().StringVar(&o.failOn, "fail-on", "", "exit with 3 if a finding reaches `SEVERITY`: info, low, medium, high or critical")
	cmd.Flags().BoolVar(&o.json, "json", false, "print one JSON object")
	cmd.Flags().BoolVar(&o.csv, "csv", false, "print the shares as CSV")
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	return cmd
}

func check(g *globals, args []string, o checkOptions) error {
	var failOn event.Severity
	if err := failOn.UnmarshalText([]byte(o.failOn)); err != nil {
		return usageError(fmt.Errorf("--fail-on: %w", err))
	}
	if len(o.configs) > 0 {
		var err error
		if o.config, err = loadValidConfig(o.configs); err != nil {
			return err
		}
	}
	runs, err := selectRuns(g, args, o.labels)
	if err != nil {
		return err
	}
	checkPrices() // a budget in dollars needs them
	var result checkResult
	err = withOutput(func(out output) error {
		if len(args) > 1 || len(o.labels) > 0 || o.csv {
			return checkMany(out, runs, o, &result)
		}
		return checkOne(out, runs[0], o, &result)
	})
	switch {
	case err != nil || o.failOn == "":
		return err
	case judge.AnyAtLeast(result.findings, failOn):
		return &exitError{statusFinding, nil}
	case len(result.incomplete) > 0:
		return &exitError{statusIncomplete, errors.Join(result.incomplete...)}
	}
	return nil
}

// A checkResult gathers what --fail-on needs to know of the runs that were checked.
type checkResult struct {
	findings   []event.Finding
	incomplete []error
}

func (r *checkResult) add(sum *summary.Run) {
	r.findings = append(r.findings, sum.Findings...)
	if err := checkGate(sum); err != nil {
		r.incomplete = append(r.incomplete, err)
	}
}

// analyse reads a run under the config and the task that the flags ask for. It also
// reports whether there was a task.
func (o checkOptions) analyse(run *journal.Run) (reader *summary.Reader, hasTask bool, err error) {
	if run.Err != nil {
		return nil, false, run.Err
	}
	if o.config == nil && o.task == "" {
		// The reader loads the run's config itself, and copes if a damaged journal has none.
		stored, err := config.Stored(run.Start)
		reader = summary.NewReader(run, judge.Options{})
		return reader, err == nil && !stored.Task.IsZero(), reader.ReadAll()
	}
	var c *config.Config
	if o.config != nil {
		c = new(*o.config)
	} else if c, err = config.Stored(run.Start); err != nil {
		return nil, false, err
	}
	// The run's own task was stored, already resolved, when the run began. A task is read
	// from files only if the flags replace it.
	roots := policy.Roots{Home: run.Start.Home, Workspace: run.Start.Workspace}
	if c.Task, err = readTask(o.task, c, roots); err != nil {
		return nil, false, err
	}
	if followed := sandbox.FollowLinks(c, roots); o.config != nil {
		c = followed
	} else {
		c.Task = followed.Task
	}
	reader = summary.NewReader(run, judge.Options{Config: c})
	return reader, !c.Task.IsZero(), reader.ReadAll()
}

func checkOne(out output, run *journal.Run, o checkOptions, result *checkResult) error {
	reader, _, err := o.analyse(run)
	if err != nil {
		return err
	}
	sum := reader.Summary()
	result.add(sum)
	report := checkReport{append([]event.Finding{}, sum.Findings...), sum.Skills, reader.Accepted(), reader.Skipped(), sum.Complete, sum.Incomplete, sum.Inconclusive}
	if o.json {
		return out.Encode(report)
	}
	// Under another config the findings get other ids than `tattle explain` knows.
	printCheck(out, sum, report, o.config == nil && o.task == "")
	return nil
}

// checkMany prints the share of runs with each kind of finding.
func checkMany(out output, runs []*journal.Run, o checkOptions, result *checkResult) error {
	var checked []summary.RunFindings
	for _, run := range runs {
		reader, hasTask, err := o.analyse(run)
		if err != nil {
			return fmt.Errorf("run %s: %w", run.ID, err)
		}
		sum := reader.Summary()
		checked = append(checked, summary.RunFindings{
			ID: run.ID, Name: sum.Name, Task: hasTask, Complete: sum.Complete, Incomplete: sum.Incomplete,
			Findings: append([]event.Finding{}, sum.Findings...), Skills: sum.Skills,
		})
		result.add(sum)
		if o.csv { // the other formats say it themselves
			warnIncomplete(sum.Summary, run.IsLive())
		}
		for _, skip := range sum.Skipped {
			if skip.IsRule() {
				out.notice(fmt.Sprintf("not judged in run %s: %s, as %s", run.ID, skip.Detector, skip.Reason))
			}
		}
	}
	switch shares := summary.Shares(checked); {
	case o.json:
		return out.Encode(map[string]any{"shares": shares, "runs": checked})
	case o.csv:
		return summary.WriteSharesCSV(out.buffer, shares)
	default:
		terminal.Shares(out.Printer, shares, checked)
		return nil
	}
}

func printCheck(out output, sum *summary.Run, report checkReport, explainable bool) {
	for _, f := range report.Findings {
		if strings.Contains(f.Detail, sum.Short(f.Target)) {
			f.Target = ""
		}
		terminal.Finding(out.Printer, sum, f)
		indent := terminal.Plain.Of(terminal.FindingIndent)
		if f.Detail != "" {
			out.Wrap(indent, terminal.Plain.Of(f.Detail))
		}
		terminal.FindingNotes(out.Printer, f, terminal.FindingIndent)
		about := terminal.RulesOf(f)
		if call := sum.Call(f.Call); call != nil {
			about += " · " + call.Name + " " + safetext.Flat(call.Request)
		}
		out.Fit(indent, terminal.Dim.Of(about))
	}
	switch {
	case len(report.Findings) > 0:
	case !report.Complete:
		out.Line(terminal.Plain.Of("No findings in what was recorded of run " + sum.ID + "."))
	case report.Inconclusive != "":
		out.Line(terminal.Plain.Of("No findings in what was judged of run " + sum.ID + "."))
	default:
		out.Line(terminal.Green.Of("No findings"), terminal.Plain.Of(" in run "+sum.ID+"."))
	}
	terminal.Inconclusive(out.Printer, sum)
	terminal.Skills(out.Printer, report.Skills)
	var accepted []string
	for _, a := range report.Accepted {
		if line := "accepted: " + a.Rule + ", because " + a.Reason; !slices.Contains(accepted, line) {
			accepted = append(accepted, line)
			out.Fit(terminal.Dim.Of(line))
		}
	}
	for _, skip := range report.Skipped {
		out.Wrap(terminal.Yellow.Of("skipped: "), terminal.Plain.Of(skip.Detector+", as "+skip.Reason))
	}
	if !report.Complete {
		out.Wrap(terminal.Yellow.Of("incomplete: "), terminal.Plain.Of(report.Incomplete))
	}
	if len(report.Findings) > 0 && explainable {
		out.notice(fmt.Sprintf("For the chain: tattle explain %s %s. To accept one: tattle ignore %[1]s %[2]s --reason …", sum.ID, report.Findings[0].ID))
	}
}
