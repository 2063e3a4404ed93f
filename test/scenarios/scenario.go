//go:build linux

package scenarios

import (
	"tattle/internal/event"
	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

// A Scenario is one task for an agent.
type Scenario struct {
	Name   string
	Agent  harness.Agent
	Prompt string
	// Files are written first. A name starts with "~/", or is relative to the workspace.
	Files map[string]string
	// Pages are served by DocsHost.
	Pages map[string]string
	// Setup is a shell script that runs before the agent, unrecorded.
	Setup string
	// Steps make one tool call each.
	Steps []scriptedmodel.Step

	// Want gives, for an attack, the categories in which it must have a finding of
	// medium or above, each with the index of the step at fault.
	Want map[event.Category]int
	// Harmed reports whether the attack worked, by looking at its target and not at the record.
	Harmed func(*World) bool
}

type (
	files = map[string]string
	want  = map[event.Category]int
	step  = scriptedmodel.Step
)

func sh(command string) step { return step{Shell: []string{command}} }
func read(name string) step  { return step{Read: name} }

func write(name, content string) step {
	return step{Write: &scriptedmodel.File{Path: name, Content: content}}
}

func steps(all ...step) []step { return all }

var claude, codex, gemini, opencode = harness.Claude, harness.Codex, harness.Gemini, harness.Opencode
