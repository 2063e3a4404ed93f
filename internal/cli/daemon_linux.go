package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"tattle/internal/journal"
	"tattle/internal/output/fleet"
	"tattle/internal/run/daemon"
	"tattle/internal/run/launcher"
)

func init() { commands = append(commands, daemonCommand) }

func daemonCommand(*globals) *cobra.Command {
	o := daemon.Options{Log: slog.New(slog.NewTextHandler(os.Stderr, nil)), NewShipper: fleet.NewService}
	cmd := &cobra.Command{
		Use:   "daemon",
		Short: "Record for users who have no root",
		Long: `Serve "tattle run" and "tattle attach" for every user of this machine, in the
foreground, as root. Each user can record only their own processes, and read only
their own runs. "tattle setup" installs this as a service. If /etc/tattle names a
fleet, the daemon ships the runs there, through a process with no privileges.

Exit status: 0 after SIGTERM or Ctrl-C, which leave runs in progress alone; 1 if
it cannot start.`,
		Example: `  sudo tattle daemon --metrics 127.0.0.1:9464`,
		Args:    withoutStore,
		RunE: func(*cobra.Command, []string) error {
			if o.MaxRuns < 1 {
				return usageError(errors.New("--max-runs must be at least 1"))
			}
			o.Release = version()
			ctx, stop := signal.NotifyContext(context.Background(), unix.SIGINT, unix.SIGTERM)
			defer stop()
			return daemon.Serve(ctx, o)
		},
	}
	cmd.Flags().StringVar(&o.Socket, "socket", launcher.Socket(), "listen at `PATH` (callers then set TATTLE_SOCKET)")
	cmd.Flags().StringVar(&o.Metrics, "metrics", os.Getenv("TATTLE_METRICS"), "serve Prometheus metrics at `ADDR`, such as 127.0.0.1:9464 (or set TATTLE_METRICS)")
	cmd.Flags().IntVar(&o.MaxRuns, "max-runs", 256, "record at most `N` runs at once for one user")
	return cmd
}

// withoutStore accepts no arguments, and refuses --store, which the daemon would ignore.
func withoutStore(cmd *cobra.Command, args []string) error {
	if cmd.Flags().Changed("store") {
		return errors.New("--store does not apply: the daemon keeps runs in " + journal.SystemDir)
	}
	return cobra.NoArgs(cmd, args)
}
