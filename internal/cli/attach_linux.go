package cli

import (
	"context"
	"errors"
	"os/signal"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"tattle/internal/run/launcher"
	"tattle/internal/run/protocol"
	"tattle/internal/sandbox/effective"
)

func init() { commands = append(commands, newAttachCommand) }

type attachOptions struct {
	recordFlags
	target launcher.Target
}

func newAttachCommand(g *globals) *cobra.Command {
	var o attachOptions
	cmd := &cobra.Command{
		Use:   "attach --pid N | --cgroup DIR | --container ID",
		Short: "Record something that is already running",
		Long: `Record a running process with its descendants, a cgroup, or a container, until it
ends or you press Ctrl-C, which leaves it running. This needs eBPF: root, --sudo
or the daemon. Only root may attach to a cgroup, a container, or another user's
process. Connections that are already open cannot be read.

Exit status: 0 fine, 1 failed, 2 wrong usage or bad config, 3 a finding reached
--fail-on, 4 the record is too incomplete to pass --fail-on.`,
		Example: `  tattle attach --sudo --pid "$(pgrep -n claude)"
  sudo tattle attach --container my-agent`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return o.run(g) },
	}
	cmd.Flags().IntVar(&o.target.PID, "pid", 0, "record process `N` and its descendants")
	cmd.Flags().StringVar(&o.target.Cgroup, "cgroup", "", "record the cgroup v2 at `DIR`")
	cmd.Flags().StringVar(&o.target.Container, "container", "", "record the container with this `ID` or name")
	cmd.MarkFlagsOneRequired("pid", "cgroup", "container")
	cmd.MarkFlagsMutuallyExclusive("pid", "cgroup", "container")
	o.register(cmd, protocol.Auto, protocol.Uprobe, protocol.Off)
	return cmd
}

func (o *attachOptions) run(g *globals) error {
	if o.target.PID < 0 || o.target == (launcher.Target{}) {
		return usageError(errors.New("give a pid above 0, a cgroup or a container"))
	}
	c, err := loadValidConfig(o.configs)
	if err != nil {
		return err
	}
	options, err := o.launcherOptions(g, c)
	if err != nil {
		return err
	}
	options.Config.Policy = effective.Unenforced(options.Config.Policy, policyRoots())
	run, err := launcher.Attach(o.target, options)
	if err != nil {
		return err
	}
	interrupted, stop := signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP)
	defer stop()
	finishWatch := o.watch(run.Journal, true)
	o.notice("recording run " + run.Journal.ID + "; Ctrl-C stops that, and leaves it running")
	_, _ = run.Wait(interrupted) // Finish reports a dead recorder
	stop()
	err = run.Finish()
	reachedFailOn, analysisErr := finishWatch()
	if err = errors.Join(err, analysisErr); reachedFailOn {
		return &exitError{statusFinding, err}
	} else if errors.Is(err, errIncomplete) {
		return &exitError{statusIncomplete, err}
	}
	return err
}
