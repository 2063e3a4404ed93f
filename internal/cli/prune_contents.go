package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"tattle/internal/changes/contents"
	"tattle/internal/config"
	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/sys/realpath"
	"tattle/internal/sys/safetext"
)

// checkContents rejects the flags and arguments that do not go together.
func (o pruneOptions) checkContents(args []string) error {
	selects := len(args) > 0 || len(o.paths) > 0
	switch {
	case !o.contents && (selects || o.all):
		return errors.New("RUN, --path and --all go with --contents")
	case o.contents && (o.olderThan != "" || o.maxSize != "" || o.unshipped):
		return errors.New("--contents deletes no run: leave out --older-than, --max-size and --unshipped")
	case o.contents && selects == o.all:
		return errors.New("say which contents to drop: give a RUN or --path, or else --all")
	}
	return nil
}

// pruneContents drops the kept contents of a run, of some paths, or all of them.
func pruneContents(cmd *cobra.Command, g *globals, o pruneOptions, args []string) error {
	runs, err := runsWithContents(g, args)
	if err != nil {
		return err
	}
	// One content may have come from several paths, and a secret must go under all of them.
	hashes := map[string]bool{}
	for _, path := range o.paths {
		if path, err = filepath.Abs(path); err != nil {
			return err
		}
		for _, run := range runs {
			if err := run.HashesFrom(realpath.Resolve(path), hashes); err != nil {
				return err
			}
		}
	}
	var count int
	var freed int64
	var errs []error
	for _, run := range runs {
		size, err := dropContents(run, o, hashes)
		if err != nil {
			errs = append(errs, fmt.Errorf("run %s: %w", run.ID, err))
		} else if size > 0 {
			count, freed = count+1, freed+size
			if o.json {
				errs = append(errs, safetext.NewEncoder(cmd.OutOrStdout()).Encode(map[string]any{"id": run.ID, "bytes": size}))
			}
		}
	}
	if store, err := contents.Open(contents.DefaultDir()); err == nil && !o.dryRun {
		errs = append(errs, store.DropOrphans())
	}
	cmd.PrintErrln(terminal.PrunedContents(count, freed, o.dryRun))
	return errors.Join(errs...)
}

// runsWithContents returns the contents of the run that args names, or of every run.
func runsWithContents(g *globals, args []string) ([]*contents.Run, error) {
	var run *journal.Run
	if len(args) > 0 {
		var err error
		if run, err = findRun(g, args); err != nil {
			return nil, err
		}
	}
	switch store, err := contents.Open(contents.DefaultDir()); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case run != nil:
		return []*contents.Run{store.Run(run.ID)}, nil
	default:
		return store.Runs()
	}
}

// dropContents drops the given contents of one run, or all of them if o names no path.
func dropContents(run *contents.Run, o pruneOptions, hashes map[string]bool) (size int64, err error) {
	switch {
	case len(o.paths) == 0 && o.dryRun:
		return run.Usage().Bytes, nil
	case len(o.paths) == 0:
		size = run.Usage().Bytes
		return size, run.Remove()
	case o.dryRun:
		return run.SizeOf(hashes), nil
	}
	return run.Drop(func(hash string) bool { return hashes[hash] })
}

// expireContents drops the contents of the deleted runs, and those that the limits no longer keep.
func expireContents(limits config.Undo, deleted ...string) error {
	store, err := contents.Open(contents.DefaultDir())
	if err != nil {
		return nil // there is nothing to expire, or the recording has said what is wrong
	}
	var errs []error
	for _, id := range deleted {
		errs = append(errs, store.Run(id).Remove())
	}
	if err := errors.Join(append(errs, store.Expire(contents.LimitsOf(limits), time.Now()))...); err != nil {
		return fmt.Errorf("drop expired contents: %w", err)
	}
	return nil
}
