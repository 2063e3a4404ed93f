package sandbox

import (
	"os/exec"

	"tattle/internal/config"
	"tattle/internal/policy"
)

// Probe says why this user cannot have a policy enforced here. It confines a
// process as for a run, and ends it before it has become any command.
func Probe(p config.Policy) error {
	g, err := New(Options{Policy: p, Roots: policy.Roots{Workspace: "/"}})
	if err != nil {
		return err
	}
	defer g.Close()
	held, err := g.Start(func(*exec.Cmd) {})
	if err != nil {
		return err
	}
	defer held.Abort()
	return held.Do(g.Step())
}
