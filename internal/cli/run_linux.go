package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	xterm "golang.org/x/term"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/run/launcher"
	"tattle/internal/run/protocol"
	"tattle/internal/sandbox/effective"
	"tattle/internal/sys/safetext"
	"tattle/internal/sys/signals"
)

func init() { commands = append(commands, newRunCommand) }

// statusRunFailed is the exit status of `tattle run` when tattle itself fails. As with
// env and timeout, it is one that the command is unlikely to use.
const statusRunFailed = 125

type runOptions struct {
	recordFlags
	sensor, leftovers *enumFlag
	enforce           bool
	allow             allowFlags
	undo              *bool // nil leaves it to the config
	vm                vmFlags
	defaults          runDefaults
	program           string // as in launcher.Options

	started bool // the command has been executed, so a failure must not lead to a second try
}

// A notStartedError is a failure of `tattle run` that came before its command started. It wraps
// the *exitError that the run would give.
type notStartedError struct {
	err error
	// badConfig is set if the flags or the config are at fault, so what they ask for is unknown.
	badConfig bool
	// confined is set if --enforce or --vm was asked for, by a flag or by the config.
	confined bool
}

func (e *notStartedError) Error() string { return e.err.Error() }

func (e *notStartedError) Unwrap() error { return e.err }

// runWithDefaults does what `tattle run -- ARGV` does, for a shim, with program as in launcher.Options.
// After a *notStartedError, launcher.Exec can still run argv as it would have run alone.
func runWithDefaults(g *globals, program string, argv []string) error {
	cmd := runCommand(g, &runOptions{recordFlags: recordFlags{wrapped: true}, program: program})
	return cmd.RunE(cmd, argv)
}

func newRunCommand(g *globals) *cobra.Command { return runCommand(g, new(runOptions)) }

func runCommand(g *globals, o *runOptions) *cobra.Command {
	var undo bool
	cmd := &cobra.Command{
		Use:   "run [flags] -- CMD [ARG...]",
		Short: "Record a command and all that it starts",
		Long: `Run a command as it would run alone, and record what it and its children say to
models and do on the machine. A summary follows on standard error. What each
changed file held is kept, so "tattle diff" shows the changes and "tattle undo"
takes them back.

With root, --sudo or the daemon, tattle records with eBPF. Otherwise it uses
ptrace, which needs no privilege. "tattle status" says which applies here.

The config's run section sets default flags, as in "run: {enforce: true}". A flag
that is given wins, as --enforce=false does.

Inside a run, the command joins that run. If that would not honour a flag, tattle
starts a second run where it can, and otherwise refuses.

Exit status: the command's own; 127 if it is missing and 126 if it cannot run;
125 if tattle itself fails; 2 for wrong usage or a bad config; 3 if the command
succeeded and a finding reached --fail-on, or 4 if none did but the record is
too incomplete to tell. If a signal kills the command, tattle finishes the record
and then dies of the same signal.`,
		Example: `  tattle run -- claude
  tattle run --enforce --allow ~/notes -- claude
  tattle run --sudo --name fix-build -- codex exec "fix the build"
  tattle run --vm --env ANTHROPIC_API_KEY -- claude
  tattle run --fail-on high --leftovers end -- ./agent.sh`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || args[0] == "" {
				return errors.New("name a command to record, as in: tattle run -- claude")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("undo") {
				o.undo = &undo
			}
			err := o.run(g, args)
			if exit, ok := err.(*exitError); ok && !o.started { //nolint:errorlint // a *signalError must stay one
				return &notStartedError{err, exit.status == statusUsage, o.enforce || o.vm.on}
			}
			return err
		},
	}
	cmd.Flags().SetInterspersed(false) // what follows the command is the command's
	o.defaults.flags = cmd.Flags()
	o.register(cmd, config.RunChoices("tap")...)
	o.sensor = newEnumFlag(cmd, "sensor", "how actions are seen", protocol.Auto, config.RunChoices("sensor")...)
	cmd.Flags().BoolVar(&o.enforce, "enforce", false, "refuse what the built-in policy and the config's forbid; \"tattle policy\" prints them")
	o.allow.register(cmd)
	cmd.Flags().BoolVar(&undo, "undo", true, "keep what changed files held, for diff and undo; --undo=false keeps nothing")
	o.vm.register(cmd)
	o.leftovers = newEnumFlag(cmd, "leftovers", "what to do about processes that outlive the command", leftoversAsk, config.RunChoices("leftovers")...)
	return cmd
}

func (o *runOptions) run(g *globals, argv []string) error {
	launcher.RestoreEnvironment()
	c, err := loadValidConfig(o.configs)
	if err != nil {
		return err
	}
	defaults, err := c.RunDefaults()
	if err != nil {
		return usageError(err)
	}
	outer, applicable := o.findOuter(c, defaults)
	if err := cmp.Or(o.defaults.apply(applicable), o.vm.check()); err != nil {
		return usageError(err)
	}
	if err := o.allow.apply(c, o.notice); err != nil {
		return err
	}
	if outer != nil {
		j := &joiner{o, outer, c, argv, g.store, withDefaultLabels(applicable, o.labels)}
		if err := j.joinOrNest(defaults); err != nil {
			return err
		}
	}
	o.labels = withDefaultLabels(defaults, o.labels)
	options, err := o.launcherOptions(g, c)
	if err != nil {
		return err
	}
	if err := o.defaults.checkTrust(c, &options); err != nil {
		return usageError(err)
	}
	if o.enforce && o.leftovers.value == leftoversAsk {
		o.leftovers.value = leftoversEnd
	}
	options.Program, options.Sensor, options.Enforce = o.program, o.sensor.value, o.enforce
	options.Defaults = append(describeDefaults(defaults...), storeDefault())
	options.Config.Undo.Enabled = cmp.Or(o.undo, options.Config.Undo.Enabled)
	if err := o.checkExceptions(c); err != nil {
		return err
	}
	if !o.enforce {
		c.Policy = effective.Unenforced(c.Policy, policyRoots())
	}
	if o.vm.on {
		return o.runInVM(argv, options)
	}
	run, err := launcher.Start(argv, options)
	if err != nil {
		return runError(err)
	}
	// Findings are not printed live on a terminal, where they would disturb the command's
	// screen.
	finishWatch := o.watch(run.Journal, !xterm.IsTerminal(int(os.Stderr.Fd())))
	status, err := o.execute(run)
	if o.started = !errors.Is(err, launcher.ErrNotStarted); err != nil {
		return runError(errors.Join(err, o.finish(run)))
	}
	err = errors.Join(o.handleLeftovers(run), o.finish(run))
	reachedFailOn, analysisErr := finishWatch()
	return runStatus(status, reachedFailOn, errors.Join(err, analysisErr))
}

// checkExceptions checks --allow and --allow-host. Without --enforce they spare a finding, so
// they are a mistake only if no rule could give one.
func (o *runOptions) checkExceptions(c *config.Config) error {
	files := c.Policy.Files
	if o.allow.paths != nil && !o.enforce && files.Write == nil && len(files.Deny)+len(files.ReadOnly)+len(files.Mask) == 0 {
		return usageError(errors.New("--allow makes an exception to the policy, and this run has none on files: add --enforce"))
	}
	if o.allow.hosts != nil && !o.vm.on && c.Policy.Hosts.Allow == nil {
		o.notice(everyHostAllowed)
	}
	return nil
}

func (o *runOptions) execute(run *launcher.Run) (unix.WaitStatus, error) {
	if o.quiet && !o.enforce { // an enforced run may have refusals and take-backs to tell of
		defer run.ReleaseStderrWithCommand()()
	}
	return run.Execute()
}

// finish ends the run, and prints the take-backs that no summary will show.
func (o *runOptions) finish(run *launcher.Run) error {
	const maxPrinted = 20
	err := run.Finish()
	if !o.quiet && err == nil {
		return nil
	}
	results := run.TakenBack()
	for _, result := range results[:min(len(results), maxPrinted)] {
		fmt.Fprintln(os.Stderr, "tattle:", safetext.Line(result.String()))
	}
	if more := len(results) - maxPrinted; more > 0 {
		fmt.Fprintln(os.Stderr, "tattle: and", more, "more take-backs")
	}
	return err
}

// runStatus chooses the exit status of `tattle run`. The command's own failure comes
// first, then --fail-on, then tattle's failure.
func runStatus(status unix.WaitStatus, reachedFailOn bool, err error) error {
	switch exit, _ := event.ExitOf(status); {
	case status.Signaled():
		return &signalError{&exitError{*exit, err}, func() { signals.Die(status.Signal()) }}
	case *exit != 0:
		return &exitError{*exit, err}
	case reachedFailOn:
		return &exitError{statusFinding, err}
	case errors.Is(err, errIncomplete):
		return &exitError{statusIncomplete, err}
	case err != nil:
		return &exitError{statusRunFailed, err}
	}
	return nil
}

func runError(err error) error {
	if refused, ok := errors.AsType[*launcher.CommandError](err); ok {
		return &exitError{refused.Status, err}
	}
	return &exitError{statusRunFailed, err}
}
