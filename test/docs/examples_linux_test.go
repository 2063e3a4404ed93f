package docs

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/yuin/goldmark/ast"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"tattle/internal/analysis/judge"
	"tattle/internal/cli"
	"tattle/internal/config"
)

// parse has the real command tree check each call of tattle in a script, without
// running any. It returns how many there are.
func parse(script string) (calls int, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return 0, err
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok {
			argv := words(call)
			if len(argv) > 0 && argv[0] == "sudo" {
				argv = argv[1:]
			}
			if len(argv) > 0 && path.Base(argv[0]) == "tattle" {
				calls, err = calls+1, errors.Join(err, checkArgs(argv[1:]))
			}
		}
		return true
	})
	return calls, err
}

// words unquotes a call. Whatever the shell would substitute is 1, which passes for a number too.
func words(call *syntax.CallExpr) (argv []string) {
	env := &expand.Config{Env: expand.FuncEnviron(func(string) string { return "1" })}
	for _, word := range call.Args {
		text, err := expand.Literal(env, word)
		if err != nil {
			text = "1"
		}
		argv = append(argv, text)
	}
	return argv
}

func checkArgs(args []string) error {
	cmd, rest, err := cli.Root().Find(args)
	if err == nil {
		cmd.InitDefaultHelpFlag()
		err = cmd.ParseFlags(rest)
	}
	if err == nil {
		err = errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
	}
	if err != nil {
		return fmt.Errorf("tattle %s: %w", strings.Join(args, " "), err)
	}
	return nil
}

func TestFaultyExamplesAreCaught(t *testing.T) {
	for _, script := range []string{
		"tattle veiw", "sudo tattle view --nope", "tattle run --sensor nope -- true", "true && tattle view a b | jq .", "tattle fleet nope",
	} {
		if _, err := parse(script); err == nil {
			t.Errorf("parse(%q) succeeded, want an error", script)
		}
	}
}

// commandLine finds a command in a block: at a prompt, in a list of steps, or bare.
var commandLine = regexp.MustCompile(`(?m)^\s*(?:[$-] )?((?:sudo )?tattle .*)$`)

func TestCommandsInTheManualParse(t *testing.T) {
	total := 0
	for _, p := range pages(t) {
		scripts := p.blocks("sh")
		for _, block := range slices.Concat(p.blocks("console"), p.blocks("yaml")) {
			for _, line := range commandLine.FindAllStringSubmatch(block, -1) {
				scripts = append(scripts, line[1])
			}
		}
		for _, script := range scripts {
			calls, err := parse(script)
			if total += calls; err != nil {
				t.Errorf("%s: %v", p.path, err)
			}
		}
	}
	if total == 0 {
		t.Error("found no command")
	}
}

func commands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, commands(sub)...)
	}
	return all
}

func TestExamplesInTheHelpParse(t *testing.T) {
	for _, cmd := range commands(cli.Root()) {
		if cmd.Example == "" || cmd.Name() == "hook" { // whose example is an agent's settings
			continue
		}
		if calls, err := parse(cmd.Example); calls == 0 || err != nil {
			t.Errorf("%s: %d calls: %v", cmd.CommandPath(), calls, err)
		}
	}
}

var flagName = regexp.MustCompile(`--([a-z][a-z-]*)`)

// Running text names a command with placeholders, or only some of its arguments.
func TestMentionedCommandsAndFlagsExist(t *testing.T) {
	root := cli.Root()
	for _, p := range pages(t) {
		for _, span := range nodes[*ast.CodeSpan](p.root) {
			mention, _, _ := strings.Cut(strings.TrimPrefix(p.text(span), "sudo "), " -- ")
			rest, named := strings.CutPrefix(mention, "tattle ")
			names := strings.Fields(rest)
			// A line of the seal and the names of helper processes are not commands.
			if len(names) == 0 || names[0] == "seal" || strings.HasPrefix(names[0], "__") {
				continue
			}
			cmd, _, err := root.Find(names[:1])
			if err != nil || cmd == root {
				if named && err != nil {
					t.Errorf("%s: `%s`: %v", p.path, mention, err)
				}
				continue
			}
			cmd.InitDefaultHelpFlag()
			for _, flag := range flagName.FindAllStringSubmatch(mention, -1) {
				if !slices.ContainsFunc(commands(cmd), func(c *cobra.Command) bool { return c.Flag(flag[1]) != nil }) {
					t.Errorf("%s: `%s`: there is no %s", p.path, mention, flag[0])
				}
			}
		}
	}
}

func TestConfigsInTheManualLoad(t *testing.T) {
	others := []string{"- uses:", "agent:", "models:", "# internal/"} // GitHub's, GitLab's, a list of prices, and tattle's own data
	for _, p := range pages(t) {
		for _, block := range p.blocks("yaml") {
			if slices.ContainsFunc(others, func(start string) bool { return strings.HasPrefix(block, start) }) {
				continue
			}
			var c config.Config
			if err := errors.Join(c.Add(p.path, []byte(block)), judge.Validate(&c)); err != nil {
				t.Errorf("%v, in:\n%s", err, block)
			}
		}
	}
}
