package cli

import (
	"bufio"
	"cmp"
	"io"
	"iter"
	"os"

	"tattle/internal/analysis/price"
	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// An output is buffered standard output, written as text for people or as JSON.
type output struct {
	*terminal.Printer
	*safetext.Encoder
	buffer *bufio.Writer
}

// withOutput calls write with standard output, and flushes it afterwards.
func withOutput(write func(output) error) error { return writeOutput(os.Stdout, write) }

// writeOutput is withOutput for a w that leads to standard output.
func writeOutput(w io.Writer, write func(output) error) error {
	buffer := bufio.NewWriterSize(w, 64<<10)
	err := write(output{terminal.NewPrinter(os.Stdout).To(buffer), safetext.NewEncoder(buffer), buffer})
	return cmp.Or(err, buffer.Flush())
}

// notice prints a line that is not a result on standard error, after the results so far.
func (o output) notice(text string) {
	_ = o.buffer.Flush() // withOutput gets the same error
	terminal.NewPrinter(os.Stderr).Line(terminal.Dim.Of(text))
}

// checkPrices warns if the user's price file is faulty. It is for commands that need
// prices, and have no summary whose PriceError would say so.
func checkPrices() {
	if _, err := price.Load(); err != nil {
		warnPriceError(err.Error())
	}
}

func warnPriceError(reason string) { terminal.PriceError(terminal.NewPrinter(os.Stderr), reason) }

// warnIncomplete says on standard error why a run's record is not complete, if it is not.
// It is for commands whose output has no place for that. A live run needs no warning
// unless it is damaged.
func warnIncomplete(sum story.Summary, live bool) {
	if !live || sum.Damage != "" {
		terminal.Incomplete(terminal.NewPrinter(os.Stderr), sum.ID, sum.Incomplete)
	}
}

// eventsOf yields a run's events, and then calls warnIncomplete.
func eventsOf(run *journal.Run) iter.Seq2[*event.Event, error] {
	return func(yield func(*event.Event, error) bool) {
		var totals story.Summary
		for e, err := range summary.Tally(run, &totals) {
			if !yield(e, err) {
				return
			}
		}
		warnIncomplete(totals, run.IsLive())
	}
}

// encodeEach prints values as JSON Lines.
func encodeEach[T any](out output, values []T) error {
	for _, value := range values {
		if err := out.Encode(value); err != nil {
			return err
		}
	}
	return nil
}
