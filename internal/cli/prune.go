package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"tattle/internal/config"
	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/run/checkpoint"
	"tattle/internal/sys/safetext"
)

func init() { commands = append(commands, newPrune) }

type pruneOptions struct {
	olderThan, maxSize      string
	dryRun, json, unshipped bool
	contents, all           bool
	paths                   []string
}

func newPrune(g *globals) *cobra.Command {
	var o pruneOptions
	cmd := &cobra.Command{
		Use:   "prune [--contents [RUN]]",
		Short: "Free disk by deleting old runs, or the contents kept for undo",
		Long: `Delete the runs that are too old, and the oldest of those that do not fit.
Without flags, the limits are store.max_age and store.max_size in your config.
Live runs and those in a newer format are kept. So are those that a fleet has yet
to confirm, once a store has been shipped or the config names a fleet.
Only root can delete protected runs: use sudo tattle prune.

With --contents, delete no run, but drop the file contents that are kept for diff
and undo: those of RUN, those that came from --path, or --all. The changes stay
listed, and can no longer be undone.

Exit status: 0 fine, 1 a run could not be deleted, 2 wrong usage or no limit.`,
		Example: `  tattle prune --older-than 30d
  tattle prune --max-size 2G --dry-run
  tattle prune --contents --path .env`,
		Args:              cobra.MatchAll(cobra.MaximumNArgs(1), func(_ *cobra.Command, args []string) error { return o.checkContents(args) }),
		ValidArgsFunction: completeRuns(g),
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.contents {
				return pruneContents(cmd, g, o, args)
			}
			return runPrune(cmd, g, o)
		},
	}
	cmd.Flags().StringVar(&o.olderThan, "older-than", "", "delete runs that started more than `AGE` ago, such as 12h or 30d")
	cmd.Flags().StringVar(&o.maxSize, "max-size", "", "keep each store below `SIZE`, such as 500M")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "list the runs, and delete nothing")
	cmd.Flags().BoolVar(&o.unshipped, "unshipped", false, "also delete runs that have not been shipped")
	cmd.Flags().BoolVar(&o.json, "json", false, "print one JSON object per run")
	cmd.Flags().BoolVar(&o.contents, "contents", false, "drop the contents that are kept for undo, and no run")
	cmd.Flags().StringArrayVar(&o.paths, "path", nil, "with --contents: those that came from `PATH` or below it (repeatable)")
	cmd.Flags().BoolVar(&o.all, "all", false, "with --contents: those of every run")
	return cmd
}

func (o pruneOptions) retention(cfg *config.Config) (journal.Retention, error) {
	var limits config.Store
	if o.olderThan == "" && o.maxSize == "" {
		limits = cfg.Store
	}
	if err := limits.MaxAge.UnmarshalText([]byte(o.olderThan)); o.olderThan != "" && err != nil {
		return journal.Retention{}, fmt.Errorf("--older-than: %w", err)
	}
	if err := limits.MaxSize.UnmarshalText([]byte(o.maxSize)); o.maxSize != "" && err != nil {
		return journal.Retention{}, fmt.Errorf("--max-size: %w", err)
	}
	if limits.MaxAge == 0 && limits.MaxSize == 0 {
		return journal.Retention{}, errors.New("no limit is set: give --older-than or --max-size a value above zero, or set store.max_age or store.max_size in your config")
	}
	return journal.Retention{MaxAge: time.Duration(limits.MaxAge), MaxSize: int64(limits.MaxSize)}, nil
}

func runPrune(cmd *cobra.Command, g *globals, o pruneOptions) error {
	cfg, err := config.Load(nil)
	if err != nil {
		return usageError(err)
	}
	keep, err := o.retention(cfg)
	if err != nil {
		return usageError(err)
	}
	var count, denied, kept, newer int
	var freed int64
	var deleted []string
	for _, store := range journal.Stores(g.store) {
		runs, err := store.Expired(keep, time.Now())
		if err != nil {
			return err
		}
		newer += countNewer(store)
		unshipped := checkpoint.KeepUnshipped(store, cfg.Fleet.URL != "")
		for _, run := range runs {
			if !o.unshipped && unshipped != nil && unshipped(run) {
				kept++
				continue
			}
			size := run.Size()
			if !o.dryRun {
				if err := run.Remove(); errors.Is(err, fs.ErrPermission) {
					denied++
					continue
				} else if err != nil {
					return err
				}
				deleted = append(deleted, run.ID)
			}
			count, freed = count+1, freed+size
			if err := printPruned(cmd, o, run, size); err != nil {
				return err
			}
		}
	}
	cmd.PrintErrln(terminal.Pruned(count, freed, o.dryRun))
	if kept > 0 {
		cmd.PrintErrf("Kept %d that are not shipped: use tattle ship, or --unshipped.\n", kept)
	}
	if newer > 0 {
		cmd.PrintErrf("Kept %d in a newer format: upgrade tattle to prune them.\n", newer)
	}
	if !o.dryRun {
		err = expireContents(cfg.Undo, deleted...)
	}
	if denied > 0 {
		return fmt.Errorf("you may not delete %d more: use sudo tattle prune", denied)
	}
	return err
}

func countNewer(store *journal.Store) (n int) {
	runs, _ := journal.Set{store}.List() // Expired has just reported any failure
	for _, run := range runs {
		if run.Newer() {
			n++
		}
	}
	return n
}

func printPruned(cmd *cobra.Command, o pruneOptions, run *journal.Run, size int64) error {
	if o.json {
		return safetext.NewEncoder(cmd.OutOrStdout()).Encode(map[string]any{"id": run.ID, "bytes": size})
	}
	p := terminal.NewPrinter(cmd.OutOrStdout())
	terminal.PrunedRun(p, run, size)
	return p.Err()
}
