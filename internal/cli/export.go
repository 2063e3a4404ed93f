package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tattle/internal/journal"
	"tattle/internal/output/export/jsonl"
	"tattle/internal/output/export/markdown"
	"tattle/internal/output/export/otlp"
	"tattle/internal/output/export/sarif"
	"tattle/internal/output/terminal"
	"tattle/internal/output/web"
	"tattle/internal/run/microvm/pcap"
	"tattle/internal/run/microvm/syscalls"
)

func init() { commands = append(commands, newExportCommand) }

// exportFormats has an entry for each --format.
var exportFormats = map[string]struct {
	extension, about string
	export           exporter
}{
	"jsonl":    {".jsonl", "every event; any reading command takes the file as RUN", asFile(jsonl.Write)},
	"html":     {".html", "the web page, as one file that opens offline", exportPage},
	"sarif":    {".sarif", "the findings, for code scanning", asFile(sarif.Write)},
	"markdown": {".md", "a summary for a CI job or a pull request", asFile(markdown.Write)},
	"pcapng":   {".pcapng", "the packets of run --vm --packets, for Wireshark; not redacted", asFile(pcap.Export)},
	"syscalls": {".syscalls", "the calls of run --vm --syscalls all, as JSON Lines; not redacted", asFile(syscalls.Export)},
	"otlp":     {".otlp", "an OpenTelemetry trace, as JSON or to a collector", exportTrace},
}

type exporter func(context.Context, exportOptions, *journal.Run) error

// asFile is the exporter of a format that is only ever written to a file.
func asFile(write func(io.Writer, *journal.Run) error) exporter {
	return func(_ context.Context, o exportOptions, run *journal.Run) error {
		return writeTo(o.file, func(w io.Writer) error { return write(w, run.AsSnapshot()) })
	}
}

func exportPage(ctx context.Context, o exportOptions, run *journal.Run) error {
	var omission string
	err := asFile(func(w io.Writer, run *journal.Run) (err error) {
		omission, err = web.Export(w, run)
		return err
	})(ctx, o, run)
	if err == nil && omission != "" {
		terminal.NewPrinter(os.Stderr).Wrap(terminal.Dim.Of("tattle: "), terminal.Dim.Of(omission))
	}
	return err
}

type exportOptions struct {
	format, file string
	json         bool
	endpoint     string
	otlp         otlp.Options
}

func newExportCommand(g *globals) *cobra.Command {
	var o exportOptions
	names := slices.Sorted(maps.Keys(exportFormats))
	long := "Write a run to standard output or to a file, in one of these formats:\n"
	for _, name := range names {
		long += fmt.Sprintf("\n  %-9s %s", name, exportFormats[name].about)
	}
	cmd := &cobra.Command{
		Use:   "export [RUN]",
		Short: "Write a run as a file to keep or share",
		Long:  long + readingHelp,
		Example: `  tattle export --format jsonl -o run.jsonl
  tattle view run.jsonl
  tattle export --format html -o report.html
  tattle export --format otlp --endpoint http://localhost:4318 --follow`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRuns(g),
		RunE: func(cmd *cobra.Command, args []string) error {
			format, err := o.chosenFormat()
			if err != nil {
				return usageError(err)
			}
			if format != "otlp" && (o.endpoint != "" || o.otlp != otlp.Options{}) {
				return usageError(errors.New("--endpoint, --follow and --messages go with --format otlp"))
			}
			run, err := findRun(g, args)
			if err != nil {
				return err
			}
			checkPrices()
			return exportFormats[format].export(cmd.Context(), o, run)
		},
	}
	cmd.Flags().StringVar(&o.format, "format", "", "the `FORMAT` (default: by the extension of --output; jsonl if it has none)")
	cmd.Flags().StringVarP(&o.file, "output", "o", "", "write to `FILE`, which only you can read")
	cmd.Flags().BoolVar(&o.json, "json", false, "the same as --format jsonl")
	cmd.Flags().StringVar(&o.endpoint, "endpoint", "", "otlp: send to the collector at `URL` (default: OTEL_EXPORTER_OTLP_ENDPOINT)")
	cmd.Flags().BoolVarP(&o.otlp.Follow, "follow", "f", false, "otlp: send a live run as it goes")
	cmd.Flags().BoolVar(&o.otlp.Content, "messages", false, "otlp: include prompts, replies, arguments and results")
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	cmd.MarkFlagsMutuallyExclusive("output", "endpoint")
	completions := cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("format", completions) // fails only for an unknown flag
	return cmd
}

// chosenFormat returns the key of exportFormats that the flags, or else the file's extension, name.
func (o exportOptions) chosenFormat() (string, error) {
	names, extension := slices.Sorted(maps.Keys(exportFormats)), filepath.Ext(o.file)
	switch name := strings.ToLower(o.format); {
	case slices.Contains(names, name):
		return name, nil
	case name != "":
		return "", fmt.Errorf("unknown format %q: use %s", o.format, strings.Join(names, ", "))
	case o.endpoint != "":
		return "otlp", nil
	case o.json || extension == "":
		return "jsonl", nil
	}
	var known []string
	for _, name := range names {
		if strings.EqualFold(extension, exportFormats[name].extension) {
			return name, nil
		}
		known = append(known, exportFormats[name].extension)
	}
	if slices.Contains([]string{".gz", ".zst", ".xz", ".bz2", ".zip"}, strings.ToLower(extension)) {
		return "", fmt.Errorf("export does not compress, so it cannot write a %s file: leave out -o, and pipe it to a compressor", extension)
	}
	return "", fmt.Errorf("unknown extension %q: use %s, or give --format", extension, strings.Join(known, ", "))
}

func exportTrace(ctx context.Context, o exportOptions, run *journal.Run) error {
	if o.endpoint == "" && (o.file != "" || !otlp.EndpointIsSet()) {
		return writeTo(o.file, func(w io.Writer) error { return otlp.Export(ctx, run, otlp.File(w), o.otlp) })
	}
	collector, err := otlp.Endpoint(o.endpoint, func(text string) { fmt.Fprintln(os.Stderr, "tattle:", text) })
	if err != nil {
		return usageError(err)
	}
	return otlp.Export(ctx, run, collector, o.otlp)
}

// writeTo calls write with a file of mode 0600 or, if path names it, with standard
// output. An existing regular file is replaced only once the new one is complete.
func writeTo(path string, write func(io.Writer) error) error {
	if path == "" || path == "-" || path == "/dev/stdout" || path == "/dev/fd/1" {
		return write(os.Stdout)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(f), f.Close())
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".tattle-")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(f.Name())
	if err := errors.Join(write(f), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
