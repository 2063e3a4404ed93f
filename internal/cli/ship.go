package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"tattle/internal/config"
	"tattle/internal/journal"
	"tattle/internal/output/fleet"
	"tattle/internal/sys/safetext"
)

func init() { commands = append(commands, newShipCommand) }

func newShipCommand(g *globals) *cobra.Command {
	var s fleet.Shipper
	var to string
	var follow, asJSON bool
	cmd := &cobra.Command{
		Use:   "ship [--to URL]",
		Short: "Send runs to the fleet's database",
		Long: `Send the events, attribution and findings that the fleet's ClickHouse database has
not yet confirmed. It can be stopped at any time: the next one loses nothing and
counts nothing twice. From then on, "prune" keeps what is not shipped.
` + fleetHelp + `

Exit status: 0 fine, or --follow was interrupted; 1 something was not shipped;
2 wrong usage or bad config.`,
		Example: `  tattle ship --to https://db.example.com:8443/tattle
  tattle ship --follow`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if s.Interval < 10*time.Millisecond {
				return usageError(errors.New("--interval must be at least 10ms"))
			}
			if follow && s.Again {
				return usageError(errors.New("give --follow or --again, not both"))
			}
			if s.DB, err = openFleet(to); err != nil {
				return err
			}
			if cfg, err := config.Load(nil); err == nil && !cmd.Flags().Changed("interval") {
				s.Interval = time.Duration(cfg.Fleet.Interval)
			}
			s.Stores = fleet.LocalStores(journal.Stores(g.store))
			s.Warn = func(err error) { cmd.PrintErrln("tattle:", safetext.Text(err.Error())+"; will try again") }
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			if follow {
				s.Follow(ctx)
			} else {
				err = s.Once(ctx)
			}
			events, runs := s.Events.Load(), s.Runs.Load()
			if asJSON {
				return errors.Join(err, safetext.NewEncoder(os.Stdout).Encode(map[string]int64{"events": events, "runs": runs}))
			}
			if err == nil || events > 0 {
				fmt.Fprintf(os.Stderr, "Shipped to %s: events %d, ended runs %d.\n", s.DB, events, runs)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "the database's `URL` (default: fleet.url in your config)")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on shipping, through any outage, until interrupted")
	cmd.Flags().DurationVar(&s.Interval, "interval", fleet.DefaultInterval, "with --follow, the `TIME` between batches, in place of fleet.interval")
	cmd.Flags().BoolVar(&s.Again, "again", false, "send everything again, as after restoring the database from a backup")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the counts as one JSON object")
	return cmd
}
