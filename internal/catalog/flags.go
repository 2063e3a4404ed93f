package catalog

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
)

//go:embed flags.yaml
var flagsYAML []byte

// A flagSet is an entry of flags.yaml, which describes the fields.
type flagSet struct{ Cosmetic, Flags, Default []string }

var flagSets = sync.OnceValue(func() (all map[string]flagSet) {
	mustParse("flags.yaml", flagsYAML, &all)
	return all
})

// CanonicalArgs returns a program's arguments in one spelling for all that do the same: without
// cosmetic flags and default operands, and with the other flags sorted, after any subcommand.
func CanonicalArgs(program string, args []string) []string {
	syntax, _ := SyntaxOf(program)
	// Global options, such as the -C of git, come before the subcommand.
	start, set := 0, flagSets()[program]
	if subcommand := syntax.Subcommand(args); len(subcommand) > 0 {
		at := syntax.nextOperand(args)
		if own, ok := flagSets()[program+" "+strings.Join(subcommand, " ")]; ok && slices.Equal(subcommand, args[at:min(at+len(subcommand), len(args))]) {
			start, set = at+len(subcommand), own
		}
	}
	common := flagSets()["*"].Cosmetic
	head := slices.DeleteFunc(slices.Clone(args[:start]), func(arg string) bool { return slices.Contains(common, arg) })
	var flags, rest []string
	mayBeValue := false // of the unknown option before it
	for i := start; i < len(args); i++ {
		arg := args[i]
		known, isKnown := set.read(arg)
		switch {
		case arg == "--":
			rest, i = append(rest, args[i:]...), len(args)
		case slices.Contains(common, arg):
		case isKnown && !mayBeValue:
			flags = append(flags, known...)
		case program == "sudo" && !mayBeValue && !strings.HasPrefix(arg, "-"):
			rest, i = slices.Concat(rest, args[i:i+1], CanonicalArgs(ProgramName(arg), args[i+1:min(len(args), i+maxLaunched)]), args[min(len(args), i+maxLaunched):]), len(args)
		default:
			rest, mayBeValue = append(rest, arg), strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=")
		}
	}
	if !slices.ContainsFunc(rest, func(arg string) bool { return !slices.Contains(set.Default, arg) }) {
		rest = nil
	}
	slices.Sort(flags)
	return slices.Concat(head, slices.Compact(flags), rest)
}

// maxLaunched bounds the words of a launched command that are respelled, and so the depth of sudo sudo ….
const maxLaunched = 64

// read returns the usual spelling of the flags in arg that are not cosmetic. It reports false
// unless arg is a known flag, or several short ones run together.
func (s flagSet) read(arg string) (flags []string, known bool) {
	if slices.Contains(s.Cosmetic, arg) {
		return nil, true
	}
	for _, entry := range s.Flags {
		if spellings := strings.Fields(entry); slices.Contains(spellings, arg) {
			return spellings[:1], true
		}
	}
	if len(arg) < 3 || arg[0] != '-' || arg[1] == '-' {
		return nil, false
	}
	for i := 1; i < len(arg); i++ {
		one, known := s.read("-" + arg[i:i+1])
		if !known {
			return nil, false
		}
		flags = append(flags, one...)
	}
	return flags, true
}
