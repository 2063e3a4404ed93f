package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"tattle/internal/config"
	"tattle/internal/output/fleet"
	"tattle/internal/output/fleet/clickhouse"
	"tattle/internal/output/terminal"
)

func init() { commands = append(commands, newFleetCommand) }

type fleetInitOptions struct {
	cluster, retention string
	json               bool
}

func newFleetCommand(*globals) *cobra.Command {
	var o fleetInitOptions
	create := &cobra.Command{
		Use:   "init [URL...]",
		Short: "Create or upgrade the schema, and apply the retention",
		Long: `Create the fleet's database in ClickHouse, or bring its schema up to date, and drop
the runs that are past the retention. It is safe to run at any time. For a cluster,
give the URL of every node.
` + fleetHelp + `

Exit status: 0 fine, 1 failed, 2 wrong usage or bad config.`,
		Example: `  tattle fleet init https://db.example.com:8443/tattle --retention 90d
  tattle fleet init --cluster agents https://db1.example.com:8443 https://db2.example.com:8443`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, urls []string) error { return initFleet(cmd, urls, o) },
	}
	create.Flags().StringVar(&o.cluster, "cluster", "", "shard over the cluster that the servers' remote_servers calls `NAME`")
	create.Flags().StringVar(&o.retention, "retention", "", "keep runs for `DAYS`, such as 90d, or 0 for ever (default: as before)")
	create.Flags().BoolVar(&o.json, "json", false, "print one JSON object per node")
	cmd := &cobra.Command{
		Use: "fleet", Short: "Look after the fleet's database", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(create)
	return cmd
}

func (o fleetInitOptions) days() (int, error) {
	const day, maxDays = config.Duration(24 * time.Hour), 36500
	if o.retention == "" {
		return fleet.KeepRetention, nil
	}
	var age config.Duration
	if err := age.UnmarshalText([]byte(o.retention)); o.retention != "0" && (err != nil || age%day != 0 || age > maxDays*day) {
		return 0, fmt.Errorf("--retention %q: give up to %d whole days, such as 90d, or 0 for ever", o.retention, maxDays)
	}
	return int(age / day), nil
}

func initFleet(cmd *cobra.Command, urls []string, o fleetInitOptions) error {
	days, err := o.days()
	switch {
	case err != nil:
		return usageError(err)
	case o.cluster == "" && len(urls) > 1:
		return usageError(errors.New("several nodes need --cluster NAME"))
	case o.cluster != "" && !clickhouse.Name.MatchString(o.cluster):
		return usageError(fmt.Errorf("%q is not a cluster's name: use letters, digits, _ and -", o.cluster))
	case len(urls) == 0:
		urls = []string{""}
	}
	nodes := make([]*fleet.DB, len(urls))
	for i, url := range urls {
		if nodes[i], err = openFleet(url); err != nil {
			return err
		}
	}
	schemas, err := fleet.Init(cmd.Context(), nodes, o.cluster, days)
	if err != nil {
		return err
	}
	return withOutput(func(out output) error {
		if o.json {
			return encodeEach(out, schemas)
		}
		rows := [][]terminal.Span{terminal.Header("NODE", "SCHEMA", "RUNS ARE KEPT")}
		for _, s := range schemas {
			kept := "for ever"
			if s.Days > 0 {
				if kept = fmt.Sprint(s.Days, " days"); !s.Expires {
					kept += ", if you run this daily: the server is too old to expire them"
				}
			}
			rows = append(rows, []terminal.Span{{Text: s.Node}, {Text: fmt.Sprint(s.Version)}, {Text: kept}})
		}
		out.Table(rows)
		return nil
	})
}
