package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/judge"
	"tattle/internal/capture/redact"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/output/notify"
	"tattle/internal/output/review"
	"tattle/internal/output/terminal"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// watch analyses a run while it is recorded. If live is set, it prints each finding of
// medium severity or worse at once, except a refusal's, for which package refusalnote prints
// a line. Call finish when the run has ended: it waits for the
// analysis, prints the summary, and reports whether a finding reached --fail-on. If none
// did but the record is too incomplete to pass, its error wraps errIncomplete.
func (f *recordFlags) watch(run *journal.Run, live bool) (finish func() (reachedFailOn bool, err error)) {
	var threshold event.Severity
	_ = threshold.UnmarshalText([]byte(f.failOn.value)) // it fails only for neverFail
	p := terminal.NewPrinter(os.Stderr)
	awaitReview := f.startReview(run, p)
	versions := newVersionPruner()
	tidyContents := func() { warn(errors.Join(versions.prune(run), expireContents(f.undoLimits))) }
	if !f.needsFindings() {
		return func() (bool, error) { tidyContents(); awaitReview(); return false, nil }
	}
	notifier := notify.New(f.notify)
	var reader *summary.Reader
	var lastRefusal int64 // its Seq
	onRefusal := func(r *findings.Refusal) { lastRefusal = r.Event.Seq }
	reader = summary.NewReader(run, judge.Options{OnEvent: versions.add, OnRefusal: onRefusal, OnFinding: func(finding *event.Finding) {
		notifier.Send(run.ID, finding)
		if live && !f.quiet && finding.Severity >= event.Medium && !slices.Contains(finding.Events, lastRefusal) {
			terminal.Finding(p, &summary.Run{Summary: reader.Story().Summary()}, *finding)
		}
	}})
	followed := make(chan error, 1)
	go func() { followed <- reader.Follow(context.Background(), nil) }()
	return func() (bool, error) {
		defer awaitReview()
		err := <-followed
		warn(notifier.Close())
		if err != nil {
			return false, fmt.Errorf("judge the run: %w", err)
		}
		tidyContents()
		sum := reader.Summary()
		if !f.quiet {
			terminal.Summary(p, sum.WithContents(run), run.Dir)
		}
		if f.wrapped && slices.ContainsFunc(sum.Findings, func(f event.Finding) bool { return f.Flag != "" }) {
			f.notice("to give a wrapped command a flag, start it with `tattle run`, or add the path or host to the config's policy")
		}
		for _, skip := range sum.Skipped {
			if skip.IsRule() {
				warn(fmt.Errorf("not judged: %s, as %s", skip.Detector, skip.Reason)) // even with --quiet
			} else if f.content.value != redact.Full {
				f.notice("not judged: " + skip.Detector + ", as " + skip.Reason)
			}
		}
		if f.failOn.value == neverFail {
			return false, nil
		} else if judge.AnyAtLeast(sum.Findings, threshold) {
			return true, nil
		}
		return false, checkGate(sum)
	}
}

// startReview starts the second model's review of the run, if --review asks for one.
// await waits for the verdict and prints it.
func (f *recordFlags) startReview(run *journal.Run, p *terminal.Printer) (await func()) {
	if f.reviewer == nil {
		return func() {}
	}
	var verdict *review.Verdict
	done := make(chan error, 1)
	go func() {
		var err error
		if verdict, err = f.reviewer.Review(context.Background(), run.Follow(context.Background(), nil), review.Options{}); err == nil {
			err = run.AddNote(verdict.Note())
		}
		done <- err
	}()
	return func() {
		if err := <-done; err != nil {
			warn(fmt.Errorf("%w; `tattle review %s` tries again", err, run.ID))
		} else if !f.quiet {
			terminal.Verdict(p, verdict)
		}
	}
}

// warn prints an error, if there is one, that must not change the run's exit status.
func warn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "tattle:", safetext.Text(err.Error()))
	}
}
