package sandbox

import (
	"os/exec"

	"tattle/internal/config"
	"tattle/internal/policy"
)

// Probe returns the reason why p cannot be enforced here for this user, or nil. It
// confines a process as it would for a run, and aborts it before its exec.
func Probe(p config.Policy) error {
	s, err := New(Options{Policy: p, Roots: policy.Roots{Workspace: "/"}})
	if err != nil {
		return err
	}
	defer s.Close()
	held, err := s.Start(func(*exec.Cmd) {})
	if err != nil {
		return err
	}
	defer held.Abort()
	return held.RunStep(s.DropPrivileges())
}
