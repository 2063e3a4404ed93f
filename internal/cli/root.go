// Package cli is tattle's command line. Each command has a file of its name, which turns
// flags into a call to another package and prints the result. The other files hold what
// commands share:
//
//	root.go, exit.go        the command tree, and exit statuses
//	find_run.go             finding the runs that arguments name
//	mistakes.go             plain words for common mistakes in arguments
//	output.go               standard output, as text or JSON
//	config_flags.go         --config and --task
//	fleet_flag.go           --fleet
//	record_flags_linux.go   the flags of run and attach
//	watch_linux.go          the live analysis of run and attach
//	shim_linux.go           the start of a wrapped command
//	wrap_advice_linux.go    what wrap and status say of the shims
package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tattle/internal/output/terminal"
	"tattle/internal/sys/reexec"
	"tattle/internal/sys/safetext"
)

// globals holds the flags that every command takes.
type globals struct {
	store string
	fleet fleetReader // of the commands that take --fleet
}

// commands holds the constructor of each command. Each command's file adds its own, so
// those that need Linux are simply absent on other systems.
var commands []func(*globals) *cobra.Command

// groups orders the commands in the help.
var groups = []struct {
	title string
	names []string
}{
	{"Record:", []string{"demo", "run", "wrap", "unwrap", "shell-init", "attach", "hook"}},
	{"Read:", []string{"runs", "usage", "view", "explain", "query", "sql", "ui", "diff"}},
	{"Change files:", []string{"undo", "redo", "apply"}},
	{"Judge:", []string{"check", "task", "review", "contention", "compare", "policy", "learn", "rules", "ignore"}},
	{"Keep and share:", []string{"export", "ship", "fleet", "verify", "prune"}},
	{"This machine:", []string{"status", "setup", "daemon"}},
}

// storeVariable names the variable that stands in for --store.
const storeVariable = "TATTLE_STORE"

// wrappedStart returns what starts a wrapped command, if this process is a shim or was executed by
// one, and otherwise nil.
var wrappedStart = func() func() error { return nil }

// Main runs the command line and returns the exit status.
func Main() int {
	if start := wrappedStart(); start != nil { // first, as a shim's arguments are not tattle's
		return exitStatus(start(), statusFailure, nil)
	}
	reexec.Dispatch()
	root := Root()
	started := false
	onStart(root, func(cmd *cobra.Command) {
		started = true
		slog.Debug("starting a command", "command", cmd.CommandPath(), "version", version())
	})
	cmd, err := root.ExecuteC()
	var hints []string
	if hint := pathHint(cmd, err); hint != "" {
		hints = append(hints, hint)
	}
	if !started { // cobra refused the command, its flags or its arguments
		return exitStatus(err, statusUsage, append(hints, fmt.Sprintf("See '%s --help'.", cmd.CommandPath())))
	}
	return exitStatus(err, statusFailure, hints)
}

// exitStatus prints a command's error, if it has one, and then the hints. It returns status unless
// err is nil or names another.
func exitStatus(err error, status int, hints []string) int {
	if err == nil {
		return 0
	}
	if killed, ok := errors.AsType[*signalError](err); ok {
		defer killed.die()
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		status, err = exit.status, exit.err
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "tattle:", safetext.Text(strings.TrimSpace(err.Error())))
		for _, hint := range hints {
			fmt.Fprintln(os.Stderr, safetext.Text(hint))
		}
	}
	return status
}

// onStart arranges for notify to be called just before cmd, or any command below it,
// runs: that is, once cobra has accepted the flags and arguments.
func onStart(cmd *cobra.Command, notify func(*cobra.Command)) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			notify(cmd)
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		onStart(sub, notify)
	}
}

// Root returns the whole command tree.
func Root() *cobra.Command {
	var g globals
	root := &cobra.Command{
		Use:   "tattle",
		Short: "A flight recorder for AI agents",
		Long: `tattle records what an AI agent said, what it did on the machine, and which
tool call caused what.

RUN is an id, a unique prefix of one, a name, "last" (the default), or the path
of an exported .jsonl file.

Exit status: 0 fine, 1 failed, 2 wrong usage or bad config, 3 a finding reached
--fail-on, 4 the record is too incomplete to pass --fail-on. "run" gives the
command's own.`,
		Example: `  tattle demo
  tattle run -- claude
  tattle wrap
  tattle view
  tattle explain last src/main.go
  tattle runs --search "rate limit"
  tattle usage --since monday`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("tattle {{.Version}}\n")
	wrapFlagHelp(root)
	root.SetFlagErrorFunc(explainFlagError)
	root.PersistentFlags().StringVar(&g.store, "store", os.Getenv(storeVariable), "keep runs in `DIR` (or set TATTLE_STORE)")
	_ = root.MarkPersistentFlagDirname("store") // fails only for an unknown flag
	for _, command := range commands {
		root.AddCommand(command(&g))
	}
	refuseUnknownTopics(root)
	for _, group := range groups {
		for _, cmd := range root.Commands() {
			if slices.Contains(group.names, cmd.Name()) {
				if cmd.GroupID = group.title; !root.ContainsGroup(group.title) {
					root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
				}
			}
		}
	}
	return root
}

// wrapFlagHelp wraps the list of flags in the help at the terminal's width. A usage
// template could do that, but text/template keeps the linker from dropping unused
// methods.
func wrapFlagHelp(root *cobra.Command) {
	unwrapped := root.UsageFunc()
	root.SetUsageFunc(func(cmd *cobra.Command) error {
		var usage strings.Builder
		out := cmd.OutOrStderr()
		cmd.SetOut(&usage)
		err := unwrapped(cmd)
		cmd.SetOut(out)
		text, width := usage.String(), terminal.NewPrinter(os.Stdout).Width
		for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
			text = strings.Replace(text, flags.FlagUsages(), flags.FlagUsagesWrapped(width), 1)
		}
		fmt.Fprint(out, text)
		return err
	})
}

// refuseUnknownTopics makes `tattle help X` and `tattle completion X` fail for an
// unknown X. By default cobra prints its help and succeeds.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
}

// release is set by the linker for a packaged build.
var release string

// version names this build: its release, or else what Go took from git.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}
