package summary

import "testing"

func TestCommandLine(t *testing.T) {
	const wrapped = `source /h/.claude/shell-snapshots/snapshot-bash-1.sh && eval 'ls | wc' && pwd -P >| /tmp/claude-1-cwd`
	for _, c := range []struct {
		name            string
		argv            []string
		line, arguments string
	}{
		{"none", nil, "", ""},
		{"a plain shell", []string{"sh", "-c", "ls | wc"}, "sh -c 'ls | wc'", "-c 'ls | wc'"},
		{"wrapped", []string{"bash", "-c", wrapped}, "bash -c … ls | wc", "-c … ls | wc"},
		{"in a sandbox", []string{"bwrap", "--bind", "/", "/", "bash", "-c", wrapped}, "bwrap --bind / / bash -c … ls | wc", "--bind / / bash -c … ls | wc"},
	} {
		if line, arguments := CommandLine(c.argv), Arguments(c.argv); line != c.line || arguments != c.arguments {
			t.Errorf("%s: got %q and %q, want %q and %q", c.name, line, arguments, c.line, c.arguments)
		}
	}
}
