package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"tattle/internal/run/daemon"
	"tattle/internal/run/launcher"
)

func init() { commands = append(commands, setupCommand) }

func setupCommand(*globals) *cobra.Command {
	var show, remove bool
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Install the daemon, so that every user records with eBPF",
		Long: `Copy this binary to /usr/local/bin, unless a package installed it, and start
"tattle daemon" as a systemd service. Run it again after an upgrade.

Exit status: 0 once the daemon can record, 1 otherwise.`,
		Example: `  sudo tattle setup
  tattle setup --print`,
		Args: withoutStore,
		RunE: func(*cobra.Command, []string) error {
			report := func(text string) { fmt.Fprintln(os.Stderr, "tattle:", text) }
			switch {
			case show:
				_, err := fmt.Print(daemon.Unit())
				return err
			case remove:
				return daemon.Uninstall(report)
			}
			if err := daemon.Install(report); err != nil {
				return err
			}
			if err := awaitDaemon(); err != nil {
				return fmt.Errorf("the daemon cannot record (see `journalctl -u tattle`): %w", err)
			}
			report("`tattle run` now records with eBPF, for every user")
			return nil
		},
	}
	cmd.Flags().BoolVar(&show, "print", false, "print the systemd unit, and change nothing")
	cmd.Flags().BoolVar(&remove, "remove", false, "stop the daemon and remove its unit; runs stay")
	cmd.MarkFlagsMutuallyExclusive("print", "remove")
	return cmd
}

func awaitDaemon() error {
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		if err := launcher.ProbeDaemon(version()); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
