//go:build linux

package launcher

import (
	"errors"
	"fmt"
	"os"

	"tattle/internal/changes/contents"
	"tattle/internal/config"
	"tattle/internal/policy"
	"tattle/internal/run/protocol"
	"tattle/internal/sandbox"
	"tattle/internal/sandbox/effective"
)

// newSandbox prepares the sandbox of an enforced run, and replaces the policy in
// o.Config, which the run stores, with the one in force. It returns nil for any other
// run.
func newSandbox(o *Options, argv []string, workspace string) (*sandbox.Sandbox, error) {
	if !o.Enforce {
		return nil, nil
	}
	if b := o.Config.Policy.Budget; (b.USD > 0 || b.Tokens > 0) && o.Tap == protocol.Off {
		return nil, errors.New("cannot enforce budget: with --tap off no token is counted")
	}
	store, err := userStore(o)
	if err == nil {
		err = os.MkdirAll(store, 0o700) // only what exists can be made read-only
	}
	if err != nil {
		return nil, fmt.Errorf("create the store: %w", err)
	}
	if !o.Guest {
		// Only what exists can be hidden, and another run may keep contents even if this one keeps
		// none. If the directory cannot be created, no run can keep any there.
		_, _ = contents.Create(contents.DefaultDir())
	}
	home, _ := os.UserHomeDir()
	roots := policy.Roots{Home: resolved(home), Workspace: resolved(workspace)}
	cfg := *o.Config
	if cfg.Policy, err = o.EffectivePolicy(roots, argv); err != nil {
		return nil, err
	}
	box, err := sandbox.New(sandbox.Options{
		Policy: cfg.Policy, Roots: roots, HostsEnforcedOutside: o.Guest, StatedWrite: o.Config.Policy.Files.Write,
	})
	if err != nil {
		return nil, err
	}
	for _, notice := range box.Notices() {
		o.Notice(notice)
	}
	cfg.Policy = box.Policy()
	o.Config = &cfg
	return box, nil
}

// EffectivePolicy returns the config's policy with the built-in one and tattle's own files
// added, and gives the notices about it.
func (o *Options) EffectivePolicy(roots policy.Roots, argv []string) (config.Policy, error) {
	p, err := effective.Expand(o.Config, effective.Options{Roots: roots, Argv: argv, Env: os.Environ(), Own: effective.Own(o.Store, o.Config)})
	if err != nil {
		return config.Policy{}, err
	}
	for _, notice := range p.Notices {
		o.Notice(notice)
	}
	return p.Policy, nil
}
