package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"tattle/internal/analysis/story"
	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/sys/safetext"
)

func init() { commands = append(commands, newVerifyCommand) }

type verifyOptions struct {
	key  string
	json bool
}

// A verifyReport is the JSON of tattle verify.
type verifyReport struct {
	journal.VerifyResult
	Complete   bool   `json:"complete"`
	Incomplete string `json:"incomplete,omitempty"` // why a record that verifies is not complete
}

func newVerifyCommand(g *globals) *cobra.Command {
	var o verifyOptions
	cmd := &cobra.Command{
		Use:   "verify [RUN]",
		Short: "Check that a record is unaltered",
		Long: `Check a run's hash chain and the signature of its seal, and name the signer.
The seal must carry the key of the run's store, or the one given with --key. A record
that lost events while it was made is unaltered, but is reported as incomplete.

Exit status: 0 unaltered, 1 altered, cut off, not yet sealed or in a
newer format, 2 wrong usage.`,
		Example: `  tattle verify
  tattle verify --json last`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRuns(g),
		RunE:              func(cmd *cobra.Command, args []string) error { return runVerify(cmd, g, o, args) },
	}
	cmd.Flags().StringVar(&o.key, "key", "", "expect the key with this `FINGERPRINT`, as verify prints it")
	cmd.Flags().BoolVar(&o.json, "json", false, "print one JSON object")
	return cmd
}

func runVerify(cmd *cobra.Command, g *globals, o verifyOptions, args []string) error {
	run, err := journal.Stores(g.store).Find(append(args, "")[0])
	if err != nil {
		return err
	}
	var totals story.Summary
	v := verifyReport{VerifyResult: run.Verify(o.key, totals.Observe)}
	if v.OK {
		v.Complete, v.Incomplete = totals.Complete, totals.Incomplete
	}
	if o.json {
		err = safetext.NewEncoder(cmd.OutOrStdout()).Encode(v)
	} else if v.OK {
		p := terminal.NewPrinter(cmd.OutOrStdout())
		state := "whole and unaltered"
		if !v.Complete {
			state = "unaltered"
		}
		p.Line(terminal.Green.Of("ok"), terminal.Plain.Of(fmt.Sprintf("  run %s is %s: %d events", v.ID, state, v.Events)))
		if !v.Complete {
			p.Wrap(terminal.Yellow.Of("    incomplete: "), terminal.Plain.Of(v.Incomplete))
		}
		p.Line(terminal.Plain.Of("    sealed by " + v.Signer))
		p.Line(terminal.Plain.Of("    with key " + v.Key))
		if !v.Protected {
			p.Line(terminal.Dim.Of("    not protected: the agent could have read the key"))
		}
		err = p.Err()
	}
	if run.Newer() {
		return errors.Join(err, run.Err) // a newer format is no sign of tampering
	}
	if !v.OK {
		err = errors.Join(err, fmt.Errorf("run %s does not verify: %s", v.ID, v.Problem))
	}
	return err
}
