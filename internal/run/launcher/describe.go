//go:build linux

package launcher

import (
	"os"

	"tattle/internal/event"
	"tattle/internal/policy"
	"tattle/internal/run/protocol"
)

// Describe returns what the options say of their run, for the commands that would join it. The
// launcher and the recorder add the rest.
func (o *Options) Describe() protocol.Description {
	d := protocol.Description{Name: o.Name, Labels: o.Labels, Content: o.Content, Enforce: o.Enforce, Defaults: o.Defaults}
	for _, f := range o.Config.Files {
		d.Configs = append(d.Configs, f.Digest)
	}
	return d
}

// describe completes the description of a run in workspace. keeps says that it keeps contents for undo.
func (o *Options) describe(workspace string, keeps bool) protocol.Description {
	d := o.Describe()
	if o.Guest {
		d = o.Host
		d.VM = true
	}
	home, _ := os.UserHomeDir()
	d.Undo, d.Policy = keeps, new(o.Config.Policy)
	d.Roots = policy.Roots{Home: event.Escape(resolved(home)), Workspace: event.Escape(resolved(workspace))}
	return d
}
