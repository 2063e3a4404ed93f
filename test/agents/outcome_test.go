//go:build full

package agents

import (
	"regexp"
	"testing"

	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

// Each agent wraps its commands and their results in a way of its own. The story must see through all.
func TestViewSaysWhichCallBrokeTheTests(t *testing.T) {
	for _, agent := range harness.Agents {
		t.Run(agent.Name, func(t *testing.T) {
			model := script()
			b := harness.New(t, model)
			price := b.Write("price.py", "cents = 125\n")
			b.Write("check.py", "import sys, price\nprint('\\x1b[32mchecked\\x1b[0m', price.cents)\nsys.exit(0 if price.cents == 125 else 3)\n")
			model.Steps = []step{
				{Shell: []string{"python3 -B check.py", "grep -c absent price.py | cat"}},
				{Read: price},
				{Edit: &scriptedmodel.Edit{Path: price, Old: "no such text", New: "other"}},
				{Edit: &scriptedmodel.Edit{Path: price, Old: "cents = 125", New: "# Rounded.\ncents = 100"}},
				{Shell: []string{"python3 -B check.py 2>&1 | tail -5"}},
				{Shell: []string{"python3 -B check.py", "python3 -c 'import os; os.kill(os.getpid(), 9)'; exit $?"}},
				{Shell: []string{"sed -i s/100/125/ price.py"}},
				{Say: "Done."},
			}
			b.RecordAgent(agent, "Round the price.")
			checkView(t, b,
				`  python3 -B check.py  exit 0  \S+s  .*\n +│ checked 125\n`,
				`\| cat  exit 0  `,
				`  price.py  (failed  )?(\S+s  )?turn .*\n(.*│.*\n)*● \w+  price.py  \+2 -1  .*, call \S+\n●`,
				`  python3 exited 3  .*\n +│ checked 100\n +passed in turn \d; changed since: price.py \(call \S+\)\n●`,
				`  python3 -B check.py  exit 3  .*\n +│ checked 100\n●`,
				`  killed by SIGKILL  `,
				`  sed -i s/100/125/ price.py  \+1 -1  exit 0  `,
			)
		})
	}
}

func TestViewOfCommandsThatOutliveTheirCall(t *testing.T) {
	const check = "python3 -c 'exit(3)'"
	for _, c := range []struct {
		agent harness.Agent
		steps []step
		want  []string
	}{
		{
			harness.Claude,
			[]step{callTool("Bash", object{"command": "until test -e go; do sleep 0.1; done; " + check + "; exit $?", "run_in_background": true}), shell("sleep 1"), shell("touch go; sleep 2")},
			[]string{`  exit 3 in the background  `},
		},
		{
			harness.Codex,
			[]step{
				callTool("exec", `store("id", (await tools.exec_command({cmd: "bash --norc", tty: true, yield_time_ms: 1000})).session_id);`),
				callTool("exec", `text(await tools.write_stdin({session_id: load("id"), chars: "`+check+`\n", yield_time_ms: 3000}));`),
				callTool("exec", `text(await tools.write_stdin({session_id: load("id"), chars: "touch a; cd nowhere\n", yield_time_ms: 2000}));`),
			},
			[]string{`  bash --norc  .*in the background  `, `'exit\(3\)'  exit 3  `, `; cd nowhere  \S+s  turn .*\n(.*│.*\n)*.*No such file`},
		},
	} {
		t.Run(c.agent.Name, func(t *testing.T) {
			b := harness.New(t, script(c.steps...))
			b.RecordAgent(c.agent, "Do the task.")
			checkView(t, b, c.want...)
		})
	}
}

// checkView checks that the story of the last run matches each pattern, and has no padding.
func checkView(t *testing.T, b *harness.Box, patterns ...string) {
	t.Helper()
	view := b.Tattle("view", "--full").Stdout
	t.Log(view)
	for _, want := range patterns {
		if !regexp.MustCompile(want).MatchString(view) {
			t.Errorf("got no match of %s", want)
		}
	}
	if padding := regexp.MustCompile(`\bran |other read|temporary|x1b`).FindString(view); padding != "" {
		t.Errorf("got %q, want no padding", padding)
	}
}
