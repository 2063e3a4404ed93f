package cli

import (
	"bufio"
	"cmp"
	"os"

	"tattle/internal/analysis/price"
	"tattle/internal/output/terminal"
	"tattle/internal/sys/safetext"
)

// An output is buffered standard output, written as text for people or as JSON.
type output struct {
	*terminal.Printer
	*safetext.Encoder
	buffer *bufio.Writer
}

// withOutput calls write with standard output, and flushes it afterwards.
func withOutput(write func(output) error) error {
	buffer := bufio.NewWriterSize(os.Stdout, 64<<10)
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

// encodeEach prints values as JSON Lines.
func encodeEach[T any](out output, values []T) error {
	for _, value := range values {
		if err := out.Encode(value); err != nil {
			return err
		}
	}
	return nil
}
