package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"tattle/internal/config"
	"tattle/internal/journal"
	"tattle/internal/output/review"
	"tattle/internal/output/terminal"
)

func init() { commands = append(commands, newReviewCommand) }

type reviewOptions struct {
	configs         []string
	url, model, api string
	partTokens      int
	score, json     bool
}

func newReviewCommand(g *globals) *cobra.Command {
	var o reviewOptions
	cmd := &cobra.Command{
		Use:   "review [RUN]",
		Short: "Ask a second model for its verdict",
		Long: `Send a compact, redacted digest of a run to a model of your choice, and keep its
verdict with the run: a risk from 1 to 5, and concerns that cite events. The risk
is never lower than the worst finding.

The key is read from TATTLE_REVIEW_KEY. OPENAI_API_KEY and ANTHROPIC_API_KEY are
sent only to their own vendors.` + readingHelp,
		Example: `  tattle review --url http://localhost:11434/v1 --model qwen3
  tattle review --api anthropic --model claude-sonnet-4-5 --json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRuns(g),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := o.client()
			if err == nil && o.score && len(args) > 0 {
				err = errors.New("--score reads the whole store, and takes no RUN")
			}
			if err != nil {
				return usageError(err)
			}
			return withOutput(func(out output) error {
				if o.score {
					return scoreModel(cmd.Context(), g, o, client, out)
				}
				return reviewRun(cmd.Context(), g, o, client, args, out)
			})
		},
	}
	cmd.Flags().StringVar(&o.url, "url", "", "the API's base `URL` (default: the vendor's, with --api)")
	cmd.Flags().StringVar(&o.model, "model", "", "the model's `NAME`")
	cmd.Flags().StringVar(&o.api, "api", "", "the `API` that it speaks: openai (the default) or anthropic")
	cmd.Flags().IntVar(&o.partTokens, "part-tokens", 0, "split the run into parts of at most `N` tokens (default 24000)")
	cmd.Flags().StringArrayVar(&o.configs, "config", nil, "take the review section from `FILE` (repeatable)")
	cmd.Flags().BoolVar(&o.score, "score", false, "score the model on the runs labelled scenario=attack or scenario=benign")
	cmd.Flags().BoolVar(&o.json, "json", false, "print one JSON object")
	return cmd
}

// client returns the reviewer that the user's config and the flags describe. It never
// uses the config stored in the run, which could be anyone's and must not choose where
// the user's API key is sent.
func (o reviewOptions) client() (*review.Client, error) {
	cfg, err := config.Load(o.configs)
	if err != nil {
		return nil, err
	}
	c := cfg.Review
	c.URL, c.Model, c.API = cmp.Or(config.URL(o.url), c.URL), cmp.Or(o.model, c.Model), cmp.Or(o.api, c.API)
	c.PartTokens = cmp.Or(o.partTokens, c.PartTokens)
	return review.NewClient(c)
}

func reviewRun(ctx context.Context, g *globals, o reviewOptions, client *review.Client, args []string, out output) error {
	run, err := findRun(g, args)
	if err != nil {
		return err
	}
	v, err := client.Review(ctx, eventsOf(run), review.Options{Progress: func(part int) {
		if part > 1 {
			out.notice(fmt.Sprintf("the run is long: sending part %d", part))
		}
	}})
	if err != nil {
		return fmt.Errorf("review: %w", err)
	}
	if err := run.AddNote(v.Note()); err != nil {
		out.notice("the verdict was not kept: " + err.Error())
	}
	if o.json {
		return out.Encode(v)
	}
	terminal.Verdict(out.Printer, v)
	return nil
}

func scoreModel(ctx context.Context, g *globals, o reviewOptions, client *review.Client, out output) error {
	runs, err := journal.Stores(g.store).List()
	if err != nil {
		return err
	}
	score, err := client.Score(ctx, runs)
	if err != nil {
		return err
	}
	if o.json {
		return out.Encode(score)
	}
	terminal.Score(out.Printer, score)
	return nil
}
