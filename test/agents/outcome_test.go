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
			view := b.Tattle("view", "--full").Stdout
			for _, want := range []string{
				`  python3 -B check.py  exit 0  \S+s  .*\n +│ checked 125\n`,
				`\| cat  exit 0  `,
				`  price.py  (failed  )?(\S+s  )?turn .*\n(.*│.*\n)*● \w+  price.py  \+2 -1  .*, call \S+\n●`,
				`  python3 exited 3  .*\n +│ checked 100\n +passed in turn \d; changed since: price.py \(call \S+\)\n●`,
				`  python3 -B check.py  exit 3  .*\n +│ checked 100\n●`,
				`  killed by SIGKILL  `,
				`  sed -i s/100/125/ price.py  \+1 -1  exit 0  `,
			} {
				if !regexp.MustCompile(want).MatchString(view) {
					t.Errorf("got no match of %s", want)
				}
			}
			if padding := regexp.MustCompile(`\bran |other read|temporary|x1b`).FindString(view); padding != "" {
				t.Errorf("got %q, want no padding", padding)
			}
			t.Log(view)
		})
	}
}
