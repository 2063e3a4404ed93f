package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/analysis/judge"
	"tattle/internal/analysis/price"
	"tattle/internal/capture/redact"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/output/notify"
	"tattle/internal/output/review"
	"tattle/internal/output/terminal"
	"tattle/internal/query/summary"
	"tattle/internal/run/launcher"
	"tattle/internal/run/protocol"
	"tattle/internal/sys/safetext"
)

// recordFlags are the flags that run and attach share.
type recordFlags struct {
	name, task      string
	labels, configs []string
	tap, content    *choice
	failOn          *choice
	sudo, quiet     bool
	review          bool

	// These are set by options.
	notify   config.Notify
	reviewer *review.Client
}

func (f *recordFlags) register(cmd *cobra.Command, taps ...string) {
	flags := cmd.Flags()
	flags.StringVar(&f.name, "name", "", "call the run `NAME`, which then works in place of its id")
	flags.StringArrayVar(&f.labels, "label", nil, "label the run `K=V` (repeatable)")
	flags.StringArrayVar(&f.configs, "config", nil, "add the rules, policy and settings in `FILE` (repeatable)")
	flags.Var(flags.Lookup("config").Value, "rules", "another name for --config `FILE`")
	addTaskFlag(cmd, &f.task)
	flags.BoolVar(&f.sudo, "sudo", false, "start the recorder, and nothing else, through sudo")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "print no notices and no summary")
	flags.BoolVar(&f.review, "review", false, "have the model in the config's review section read the run as it goes")
	f.tap = newChoice(cmd, "tap", "how traffic is read", protocol.Auto, taps...)
	f.content = newChoice(cmd, "content", "how much of the conversation is kept", redact.Full, redact.Full, redact.Hashes, redact.None)
	f.failOn = newChoice(cmd, "fail-on", "exit with 3 on a finding this severe", "", "info", "low", "medium", "high", "critical")
}

// options checks the flags and reads the config.
func (f *recordFlags) options(g *globals) (launcher.Options, error) {
	o := launcher.Options{
		Name: f.name, Tap: f.tap.value, Content: f.content.value, Sudo: f.sudo,
		Store: g.store, Release: version(), Notice: f.notice,
	}
	if strings.EqualFold(f.name, "last") {
		return o, usageError(errors.New(`--name: "last" always means the newest run; choose another`))
	}
	labels := f.labels
	if parent := os.Getenv("TRACEPARENT"); parent != "" {
		labels = append([]string{event.TraceLabel + "=" + parent}, labels...)
	}
	for _, label := range labels {
		key, value, ok := strings.Cut(label, "=")
		if !ok || key == "" {
			return o, usageError(fmt.Errorf("--label %q: want KEY=VALUE", label))
		}
		if o.Labels == nil {
			o.Labels = map[string]string{}
		}
		o.Labels[key] = value
	}
	var err error
	if o.Config, err = config.Load(f.configs); err == nil {
		err = judge.Validate(o.Config)
	}
	if err == nil {
		o.Config.Task, err = readTask(f.task, o.Config, rootsHere())
	}
	if err == nil && o.Config.Policy.Budget.USD > 0 {
		_, err = price.Load("") // or the budget would hold nothing back
	}
	if err == nil && f.review {
		f.reviewer, err = review.NewClient(o.Config.Review)
	}
	if err != nil {
		return o, usageError(err)
	}
	if f.notify = o.Config.Notify; f.judges() {
		go judge.Preload() // while the recorder starts
	}
	return o, nil
}

// judges reports whether anything waits for the run's findings.
func (f *recordFlags) judges() bool {
	return !f.quiet || f.failOn.value != "" || f.notify != (config.Notify{})
}

func (f *recordFlags) notice(text string) {
	if !f.quiet {
		fmt.Fprintln(os.Stderr, "tattle:", safetext.Text(text))
	}
}

// watch judges a run while it is recorded, printing each finding at once if live
// is set. Once the run is finished, the function that it returns prints the
// summary and says whether --fail-on was reached.
func (f *recordFlags) watch(run *journal.Run, live bool) func() (failed bool, err error) {
	var threshold event.Severity
	_ = threshold.UnmarshalText([]byte(f.failOn.value)) // the flag has checked it
	p := terminal.NewPrinter(os.Stderr)
	awaitReview := f.startReview(run, p)
	if !f.judges() {
		return func() (bool, error) { awaitReview(); return false, nil }
	}
	notifier := notify.New(f.notify)
	var reader *summary.Reader
	reader = summary.NewReader(run, judge.Options{OnFinding: func(finding *event.Finding) {
		notifier.Send(run.ID, finding)
		if live && !f.quiet && finding.Severity >= event.Medium {
			terminal.Finding(p, &summary.Digest{Summary: reader.Story().Summary()}, *finding)
		}
	}})
	followed := make(chan error, 1)
	go func() { followed <- reader.Follow(context.Background(), nil) }()
	return func() (bool, error) {
		defer awaitReview()
		err := <-followed
		warn(notifier.Close())
		if err != nil {
			return false, fmt.Errorf("judge the run: %w", err)
		}
		if !f.quiet {
			terminal.Summary(p, reader.Digest(), run.Dir)
		}
		if f.content.value != redact.Full {
			for _, skip := range reader.Skipped() {
				f.notice("not judged: " + skip.Judgement + ", as " + skip.Reason)
			}
		}
		return judge.Reaches(reader.Findings(), threshold), nil
	}
}

// startReview has the second model, if one was asked for, follow the run. The
// function that it returns waits for the verdict.
func (f *recordFlags) startReview(run *journal.Run, p *terminal.Printer) (await func()) {
	if f.reviewer == nil {
		return func() {}
	}
	var verdict *review.Verdict
	done := make(chan error, 1)
	go func() {
		var err error
		if verdict, err = f.reviewer.Review(context.Background(), run.Follow(context.Background(), nil), review.Options{}); err == nil {
			err = run.AddNote(verdict.Note())
		}
		done <- err
	}()
	return func() {
		if err := <-done; err != nil {
			warn(fmt.Errorf("%w; `tattle review %s` tries again", err, run.ID))
		} else if !f.quiet {
			terminal.Verdict(p, verdict)
		}
	}
}

// warn reports a failure that must not change the run's exit status.
func warn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "tattle:", safetext.Text(err.Error()))
	}
}

// A choice is a flag that takes one of a few words, in any letter case.
type choice struct {
	value string
	words []string
}

func newChoice(cmd *cobra.Command, name, usage, initial string, words ...string) *choice {
	c := &choice{initial, words}
	cmd.Flags().Var(c, name, usage+": "+strings.Join(words, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return c
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "WORD" }

func (c *choice) Set(word string) error {
	if word = strings.ToLower(word); !slices.Contains(c.words, word) {
		return fmt.Errorf("use one of %s", strings.Join(c.words, ", "))
	}
	c.value = word
	return nil
}
