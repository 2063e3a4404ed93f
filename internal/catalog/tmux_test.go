package catalog

import (
	"strings"
	"testing"
)

func TestOnlyQueriesOfTmuxAreClaudesHousekeeping(t *testing.T) {
	for line, want := range map[string]bool{
		"tmux display-message -p -t %0 #{allow-passthrough}\t#{pane_top}": true,
		"tmux display-message -p #{session_name}:#{window_id}.#{pane_id}": true,
		"tmux show -gv focus-events":                                      true,
		"tmux display-message -p #(id)":                                   false,
		"tmux display-message -p #{pane_id} ; run-shell id":               false,
		"tmux show -g prefix ; kill-server":                               false,
		"tmux send-keys id Enter":                                         false,
	} {
		if got := AgentNamed("claude").Job(strings.Split(line, " ")) != nil; got != want {
			t.Errorf("%q is a job: %t, want %t", line, got, want)
		}
	}
}
