package cli

import (
	"bufio"
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/analysis/price"
	"tattle/internal/analysis/story"
	"tattle/internal/journal"
	"tattle/internal/output/terminal"
	"tattle/internal/query/index"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// This file holds what the commands that read runs have in common.

// readingHelp ends their help.
const readingHelp = `

RUN is an id, a unique prefix of one, a name, "last" (the default), or the path
of an exported .jsonl file.

Exit status: 0 fine, 1 failed, 2 wrong usage.`

// findRun returns the run that args[0] names, or the last one if there are no args.
func findRun(g *globals, args []string) (*journal.Run, error) {
	ref := ""
	if len(args) > 0 {
		ref = args[0]
	}
	if g.fleet.db != nil {
		return g.fleet.findRun(ref)
	}
	run, err := journal.Stores(g.store).Find(ref)
	if err != nil {
		return nil, err
	}
	return run, run.Err
}

// openIndex returns the index of the run that findRun finds.
func openIndex(g *globals, args []string) (*index.Index, error) {
	run, err := findRun(g, args)
	if err != nil {
		return nil, err
	}
	return index.Open(run)
}

// warnOfPrices is for commands that show costs without a digest to say why there are none.
func warnOfPrices() {
	if _, err := price.Load(""); err != nil {
		terminal.PriceFault(terminal.NewPrinter(os.Stderr), &summary.Digest{Summary: story.Summary{PriceError: err.Error()}})
	}
}

// completeRuns offers runs, and failing those files, as a command's first argument.
func completeRuns(g *globals) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		var offers []cobra.Completion
		seen := map[string]bool{"": true}
		offer := func(word, description string) {
			if strings.HasPrefix(word, prefix) && !seen[word] && isShellWord(word) {
				seen[word] = true
				offers = append(offers, cobra.CompletionWithDesc(word, safetext.Flat(safetext.Excerpt(description, 60))))
			}
		}
		offer("last", "the newest run")
		runs, _ := journal.Stores(g.store).List() // a completion has nowhere to report to
		for _, run := range runs {
			offer(run.ID, cmp.Or(run.Start.Name, run.Start.Target))
			offer(run.Start.Name, run.Start.Target)
		}
		return offers, cobra.ShellCompDirectiveKeepOrder
	}
}

// isShellWord reports whether a shell's completion script can take word for
// nothing but text. An agent can write the names in its user's store.
func isShellWord(word string) bool {
	return strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}

// An output is standard output, for people or as JSON.
type output struct {
	*terminal.Printer
	*safetext.Encoder
	buffer *bufio.Writer
}

// withOutput buffers what write prints.
func withOutput(write func(output) error) error {
	buffer := bufio.NewWriterSize(os.Stdout, 64<<10)
	err := write(output{terminal.NewPrinter(os.Stdout).To(buffer), safetext.NewEncoder(buffer), buffer})
	return cmp.Or(err, buffer.Flush())
}

// remark tells the user something that is not a result.
func (o output) remark(text string) {
	_ = o.buffer.Flush() // withOutput gets the same error
	terminal.NewPrinter(os.Stderr).Line(terminal.Dim.Of(text))
}
