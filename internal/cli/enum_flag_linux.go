package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// An enumFlag is a flag that takes one of a few words, in any letter case.
type enumFlag struct {
	value   string
	allowed []string
}

func newEnumFlag(cmd *cobra.Command, name, usage, initial string, allowed ...string) *enumFlag {
	e := &enumFlag{initial, allowed}
	cmd.Flags().Var(e, name, usage+": "+strings.Join(allowed, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return e
}

func (e *enumFlag) String() string { return e.value }

func (e *enumFlag) Type() string { return "WORD" }

func (e *enumFlag) Set(word string) error {
	if word = strings.ToLower(word); !slices.Contains(e.allowed, word) {
		return fmt.Errorf("use one of %s", strings.Join(e.allowed, ", "))
	}
	e.value = word
	return nil
}
