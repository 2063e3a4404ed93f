package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tattle/internal/journal"
	"tattle/internal/sys/shell"
)

// pathHint returns advice for a user who gave a path in place of a run, to a command that
// takes --path. For any other error it returns "".
func pathHint(cmd *cobra.Command, err error) string {
	notRun, ok := errors.AsType[*journal.NotARunError](err)
	if !ok || cmd.Flags().Lookup("path") == nil {
		return ""
	}
	// A file that the run deleted can be recognised only by its name.
	if _, err := os.Lstat(notRun.Ref); err != nil && !strings.ContainsAny(notRun.Ref, "./") {
		return ""
	}
	return "To select a file or directory, use " + shell.Join([]string{"--path", notRun.Ref})
}

// explainFlagError replaces the words of package strconv by what the flag takes.
func explainFlagError(_ *cobra.Command, err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	number, ok := errors.AsType[*strconv.NumError](err)
	if !ok {
		return err
	}
	want := "a whole number"
	switch {
	case errors.Is(err, strconv.ErrRange):
		want = "a number of fewer digits"
	case number.Func == "ParseBool":
		want = "true or false"
	case number.Func == "ParseFloat":
		want = "a number"
	case number.Func == "ParseUint":
		want = "a whole number from 0"
	}
	return fmt.Errorf("--%s takes %s, not %q", invalid.GetFlag().Name, want, invalid.GetValue())
}
