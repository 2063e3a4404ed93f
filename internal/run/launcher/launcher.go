//go:build linux

// Package launcher is the launcher: the user's own process, which starts a command
// as it would start alone, has a recorder watch it, and sees the run to its seal.
// All that acts on the user's behalf happens here, never in the recorder.
package launcher

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"tattle/internal/catalog"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/run/protocol"
	"tattle/internal/sys/cgroup"
)

// Options says how to record.
type Options struct {
	Name   string
	Labels map[string]string
	Config *config.Config
	// ConfigFiles are where Config came from. An enforced run cannot change them.
	ConfigFiles []string

	Sensor, Tap string // as package protocol names them
	Content     string // as package redact names it
	Sudo        bool   // start the recorder through sudo
	Store       string // "" for the user's own, or the privileged one
	Release     string // this build's version

	// Enforce refuses what the config's policy forbids, or else the built-in one.
	Enforce bool
	// Guest leaves the journal, the budget and the policy's hosts to a microVM's host.
	Guest bool

	// Notice is told, before the command starts, what the user should know.
	Notice func(string)
}

// A Run is a recording in progress. Every Run is ended by Finish.
type Run struct {
	// Journal can be followed while it is written. It is nil in a guest.
	Journal *journal.Run

	link    *link
	started protocol.Started
	command *command // nil for an attachment
	proxy   *proxyTap
	exit    *int
	budget  config.Budget // zero unless it is enforced
	notice  func(string)
	// stopBudget, if set, ends the watch on the budget, and waits until it has.
	stopBudget func()
}

// errRecorderGone is what any failure of the link comes to.
var errRecorderGone = errors.New("the recorder stopped before the run did: the record is incomplete")

// begin asks the recorder for a run of c, which is nil for an attachment. It
// closes the link if it fails.
func begin(l *link, o *Options, req protocol.Request, c *command) (_ *Run, err error) {
	r := &Run{link: l, command: c, notice: o.Notice}
	defer func() {
		if err != nil {
			l.close()
			err = errors.Join(err, r.proxy.close())
		}
	}()
	if err := describe(&req, o); err != nil {
		return nil, err
	}
	if r.started, err = l.request(req); err != nil {
		return nil, err
	}
	if r.started.WantProxy && c != nil {
		if r.proxy, err = startProxy(o, c); err != nil {
			return nil, err
		}
		if r.started, err = l.request(protocol.Order{Proxy: r.proxy.Addr()}); err != nil {
			return nil, err
		}
		r.proxy.relay(l)
	}
	if req.Enforce && !r.started.Enforced {
		_ = l.Send(protocol.Order{Finish: &protocol.Finish{}})
		return nil, errors.New("the daemon is too old to enforce a policy: run `sudo tattle setup` again")
	}
	for _, notice := range r.started.Notices {
		o.Notice(notice)
	}
	if o.Guest {
		return r, nil
	}
	if r.Journal, err = journal.Stores(event.Unescape(r.started.Store)).Find(r.started.ID); err != nil {
		_ = l.Send(protocol.Order{Finish: &protocol.Finish{}})
		return nil, fmt.Errorf("open the run that the recorder began: %w", err)
	}
	return r, nil
}

func describe(req *protocol.Request, o *Options) (err error) {
	req.Version, req.Release = protocol.Version, o.Release
	req.Sensor, req.Tap, req.Content = o.Sensor, o.Tap, o.Content
	req.Name, req.Labels, req.Guest = o.Name, o.Labels, o.Guest
	if req.Config, err = json.Marshal(o.Config); err != nil {
		return fmt.Errorf("encode config: %w", err)
	}
	home, _ := os.UserHomeDir()
	store, err := ownStore(o)
	if err != nil {
		return err
	}
	req.Store, req.Protect = event.Escape(store), o.Store == ""
	home, workspace := resolved(cmp.Or(req.Home, home)), resolved(req.Workspace)
	req.Home, req.Workspace = event.Escape(home), event.Escape(workspace)
	req.Dirs = catalog.Dirs(req.Env, home, workspace)
	req.Argv, req.Env = escaped(req.Argv), escaped(req.Env)
	return nil
}

func escaped(list []string) []string {
	out := make([]string, len(list))
	for i, s := range list {
		out[i] = event.Escape(s)
	}
	return out
}

// ownStore returns where the run goes, unless a recorder with more rights keeps it.
func ownStore(o *Options) (string, error) {
	if o.Store == "" {
		home, _ := os.UserHomeDir()
		return journal.UserDir(home, os.Getenv("XDG_DATA_HOME")), nil
	}
	store, err := filepath.Abs(o.Store)
	if err != nil {
		return "", fmt.Errorf("find the store: %w", err)
	}
	return store, nil
}

// resolved spells a folder as the sensors will.
func resolved(dir string) string {
	if path, err := filepath.EvalSymlinks(dir); err == nil && dir != "" {
		return path
	}
	return dir
}

// ask sends an order that has a reply.
func (r *Run) ask(order protocol.Order) (protocol.Reply, error) {
	var reply protocol.Reply
	if r.link.Send(order) != nil || r.link.Receive(&reply) != nil {
		return reply, errRecorderGone
	}
	if reply.Error != "" {
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}

// Finish stops recording and waits until the journal is sealed and nothing of
// tattle's is left. Processes that still run are left running, and named in a gap,
// unless the run is enforced: those are killed.
func (r *Run) Finish() error {
	if r.stopBudget != nil {
		r.stopBudget()
	}
	if r.command != nil {
		r.command.guard.Close()
	}
	proxyErr := r.proxy.close()
	_, err := r.ask(protocol.Order{Finish: &protocol.Finish{Exit: r.exit}})
	r.link.close()
	if err != nil && r.started.Cgroup != "" && os.Geteuid() == 0 {
		// The keeper does this too, unless it was killed with the recorder.
		err = errors.Join(err, cgroup.Dissolve(r.started.Cgroup))
	}
	return errors.Join(err, proxyErr)
}
