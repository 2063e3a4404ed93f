package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/catalog"
	"tattle/internal/config"
	"tattle/internal/run/join"
	"tattle/internal/run/launcher"
	"tattle/internal/run/shim"
	"tattle/internal/sys/debuglog"
	"tattle/internal/sys/execgate"
	"tattle/internal/sys/inherited"
	"tattle/internal/sys/proc"
	"tattle/internal/sys/safetext"
	"tattle/internal/sys/shell"
)

// handOverArg marks the arguments with which a shim executes the installed tattle:
// `tattle __shim SHIM ARGV0 ARG...`. A shim may be of any earlier release, so they must stay.
const handOverArg = "__shim"

func init() { wrappedStart = findWrappedStart }

// A wrappedCommand is one start of a command through its shim.
type wrappedCommand struct {
	shim    string
	argv    []string
	program string // set by start
}

func findWrappedStart() func() error {
	if len(os.Args) > 3 && os.Args[0] == "tattle" && os.Args[1] == handOverArg {
		c := &wrappedCommand{shim: os.Args[2], argv: os.Args[3:]}
		return func() error { return c.start(c.record) }
	}
	if self := shim.Self(); self != "" {
		c := &wrappedCommand{shim: self, argv: os.Args}
		return func() error { return c.start(c.handOver) }
	}
	return nil
}

func (c *wrappedCommand) name() string { return filepath.Base(c.shim) }

// start finds the program, and calls record if it needs a run of its own.
func (c *wrappedCommand) start(record func() error) (err error) {
	launcher.IgnoreSudo()
	if c.program, err = shim.Program(c.shim); err != nil {
		return &exitError{127, fmt.Errorf("%w: only its shim is on PATH, and `tattle unwrap %s` removes that", err, c.name())}
	}
	// A program may find its files, or start itself again, by the path in argv[0].
	if strings.Contains(c.argv[0], "/") {
		c.argv[0] = c.program
	}
	if catalog.OnlyPrintsInfo(c.name(), c.argv[1:]) || joinsOuterRun() {
		return c.exec()
	}
	return record()
}

// checkUnconfined returns an error if the config in dir asks for enforcement, or might. cause is
// why the command cannot have it.
func (c *wrappedCommand) checkUnconfined(dir string, cause error) error {
	switch cfg, err := config.LoadFrom(dir, nil); {
	case err != nil:
		return c.refuse(unreadableConfig, usageError(fmt.Errorf("%w; also, %w", err, cause)))
	case cfg.Run.Enforce || cfg.Run.VM:
		return c.refuse(unenforceable, &exitError{statusRunFailed, cause})
	}
	return nil
}

// accountConfigDir returns the config directory in the home that the user database names, or "".
// A start without HOME, as from a service, must not miss the enforcement that it asks for.
func accountConfigDir() string {
	account, err := user.Current()
	if err != nil {
		return ""
	}
	return filepath.Join(account.HomeDir, ".config", "tattle")
}

// joinsOuterRun reports whether a run is recording this process, and the command may simply be part
// of it. No default flag stands in the way of that, except for confinement that the run has
// neither applied nor overridden.
func joinsOuterRun() bool {
	outer := join.Find()
	if outer == nil || outer.Enforce || outer.VM {
		return outer != nil
	}
	cfg, err := config.Load(nil)
	if err != nil {
		return false
	}
	overridden := func(flag string) bool {
		return slices.Contains(outer.Defaults, describeDefaults(config.Default{Flag: flag, Value: "true"})[0])
	}
	return (!cfg.Run.Enforce || overridden("enforce")) && (!cfg.Run.VM || overridden("vm"))
}

// handOver replaces the shim with the installed tattle. If that fails, only the shim is left to
// read the config.
func (c *wrappedCommand) handOver() error {
	dir := shim.DirOf(c.shim)
	tattle, err := dir.Tattle()
	if err == nil {
		env := proc.Strings(os.Getpid(), "environ") // Go's copy lacks repeated names
		if env == nil {
			env = os.Environ()
		}
		for i, variable := range env {
			if program, ok := strings.CutPrefix(variable, "_="); ok && shim.Of(program) == c.shim {
				env[i] = "_=" + tattle // as a shell would; the launcher then puts the program there
			}
		}
		runtime.LockOSThread() // the signal mask is the thread's
		argv := append([]string{"tattle", handOverArg, c.shim}, c.argv...)
		err = execgate.ExecSpec{Path: tattle, Argv: argv, Env: env, State: inherited.AtStart}.Exec()
	}
	gone := fmt.Errorf("%s: %w; run `tattle wrap` again, or remove the shims with `%s`", tattle, err, shell.Join([]string{"rm", "-r", string(dir)}))
	if err := c.checkUnconfined(cmp.Or(config.Dir(), accountConfigDir()), gone); err != nil {
		return err
	}
	return c.execUnrecorded(gone)
}

// record does what `tattle run` does, but starts the command even if it cannot record.
func (c *wrappedCommand) record() error {
	debuglog.Start("main")
	if config.Dir() == "" {
		if err := c.checkUnconfined(accountConfigDir(), errors.New("HOME is not set")); err != nil {
			return err
		}
	}
	err := runWithDefaults(&globals{store: os.Getenv(storeVariable)}, c.program, c.argv)
	failed, ok := errors.AsType[*notStartedError](err)
	_, cannotStart := errors.AsType[*launcher.CommandError](err)
	switch {
	case !ok || cannotStart:
		return err
	case failed.badConfig:
		return c.refuse(unreadableConfig, err)
	case failed.confined:
		return c.refuse(unenforceable, err)
	}
	return c.execUnrecorded(err)
}

// The reasons for which a wrapped command is not started.
const (
	unreadableConfig = "the config, which may ask for enforcement, cannot be used"
	unenforceable    = "the config asks for enforcement, which failed"
)

func (c *wrappedCommand) refuse(reason string, cause error) error {
	exit, _ := errors.AsType[*exitError](cause)
	return &exitError{exit.status, fmt.Errorf("not starting %s, as %s: %w", c.name(), reason, cause)}
}

// withoutFlags rewrites advice for a wrapped command, which takes no flags of tattle's.
func withoutFlags(text string) string {
	return strings.NewReplacer("--store", storeVariable, "--sudo", "the config's run.sudo", "with --allow", "in the config's policy.files.allow").Replace(text)
}

func (c *wrappedCommand) execUnrecorded(cause error) error {
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE) // nobody may be reading standard error
	fmt.Fprintln(os.Stderr, "tattle:", safetext.Line(c.name()+" is not being recorded: "+safetext.Flat(withoutFlags(cause.Error()))))
	return c.exec()
}

// exec replaces this process with the program. It returns only if it fails.
func (c *wrappedCommand) exec() error {
	if path, differs := shim.PathFor(c.shim); differs {
		os.Setenv("PATH", path)
	}
	return runError(launcher.Exec(c.program, c.argv))
}
