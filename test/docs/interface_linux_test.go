package docs

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"tattle/internal/cli"
)

var update = flag.Bool("update", false, "rewrite testdata/interface.txt")

// Users' scripts depend on these names, so the file may gain some and must lose none.
func TestCommandsAndFlagsKeepTheirNames(t *testing.T) {
	const path = "testdata/interface.txt"
	var got strings.Builder
	for _, cmd := range commands(cli.Root()) {
		got.WriteString(cmd.CommandPath())
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if got.WriteString(" --" + f.Name); f.Shorthand != "" {
				got.WriteString(" -" + f.Shorthand)
			}
		})
		got.WriteString("\n")
	}
	if *update {
		if err := os.WriteFile(path, []byte(got.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Errorf("commands and flags mismatch (-want +got); after adding one, run this test with -update:\n%s", diff)
	}
}
