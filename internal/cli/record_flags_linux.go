package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/analysis/judge"
	"tattle/internal/analysis/price"
	"tattle/internal/capture/redact"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/output/review"
	"tattle/internal/run/launcher"
	"tattle/internal/run/protocol"
	"tattle/internal/sys/safetext"
)

// recordFlags are the flags that run and attach share.
type recordFlags struct {
	name, task      string
	labels, configs []string
	tap, content    *enumFlag
	failOn          *enumFlag
	sudo, quiet     bool
	review          bool

	// launcherOptions sets these.
	notify     config.Notify
	undoLimits config.Undo
	reviewer   *review.Client

	wrapped bool // a shim started the command, so the user could give no flag
}

// neverFail is the value of --fail-on that no finding reaches.
const neverFail = "none"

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
	f.tap = newEnumFlag(cmd, "tap", "how TLS is read; proxy uses session keys alone, and no uprobes", protocol.Auto, taps...)
	f.content = newEnumFlag(cmd, "content", "how much of the conversation is kept", redact.Full, config.RunChoices("content")...)
	f.failOn = newEnumFlag(cmd, "fail-on", "exit with 3 on a finding this severe", neverFail, config.RunChoices("fail-on")...)
}

// launcherOptions checks the flags against the config c. Its errors are usage errors.
func (f *recordFlags) launcherOptions(g *globals, c *config.Config) (launcher.Options, error) {
	o := launcher.Options{
		Name: f.name, Tap: f.tap.value, Content: f.content.value, Sudo: f.sudo,
		Store: g.store, Release: version(), Notice: f.notice, Quiet: f.quiet, Config: c,
	}
	if strings.EqualFold(f.name, "last") {
		return o, usageError(errors.New(`--name: "last" always means the newest run; choose another`))
	}
	labels := f.labels
	if parent := os.Getenv("TRACEPARENT"); parent != "" {
		labels = append([]string{event.TraceLabel + "=" + parent}, labels...)
	}
	var err error
	if o.Labels, err = parseLabels(labels); err != nil {
		return o, usageError(err)
	}
	c.Task, err = readTask(f.task, c, currentRoots())
	if err == nil && o.Config.Policy.Budget.USD > 0 {
		_, err = price.Load() // without prices the budget could never be exceeded
	}
	if err == nil && f.review {
		f.reviewer, err = review.NewClient(o.Config.Review)
	}
	if err != nil {
		return o, usageError(err)
	}
	if f.notify, f.undoLimits = o.Config.Notify, o.Config.Undo; f.needsFindings() {
		go judge.Preload() // in parallel with the recorder's start
	}
	return o, nil
}

// parseLabels returns the arguments of --label by key. Of a repeated key, the last wins.
func parseLabels(args []string) (labels map[string]string, err error) {
	for _, arg := range args {
		key, value, err := config.Label(arg).Split()
		if err != nil {
			return nil, fmt.Errorf("--label %w", err)
		}
		if labels == nil {
			labels = map[string]string{}
		}
		labels[key] = value
	}
	return labels, nil
}

// needsFindings reports whether anything uses the run's findings: the summary, --fail-on
// or notifications.
func (f *recordFlags) needsFindings() bool {
	return !f.quiet || f.failOn.value != neverFail || f.notify != (config.Notify{})
}

func (f *recordFlags) notice(text string) {
	if !f.quiet {
		if f.wrapped {
			text = withoutFlags(text)
		}
		fmt.Fprintln(os.Stderr, "tattle:", safetext.Text(text))
	}
}
