//go:build linux

// Package launcher is the user's side of `tattle run` and `tattle attach`. It starts a
// command as it would start alone, has a recorder record it, and waits until the journal
// is sealed. Everything that is done on the user's behalf is done here, with the user's
// privileges, and never in the recorder.
package launcher

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"tattle/internal/catalog"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/policy"
	"tattle/internal/run/protocol"
	"tattle/internal/sandbox"
	"tattle/internal/sandbox/broker"
	"tattle/internal/sys/cgroup"
	"tattle/internal/sys/execgate"
)

// Options says how to record.
type Options struct {
	// Program is the file to execute. If it is "", the command's first argument is looked up.
	Program string

	Name   string
	Labels map[string]string
	Config *config.Config

	Sensor, Tap string // as package protocol names them
	Content     string // as package redact names it
	Sudo        bool   // start the recorder through sudo
	Store       string // "" for the user's own, or the protected one
	Release     string // this build's version

	// Enforce refuses what the built-in policy and the config's forbid.
	Enforce bool
	// Guest leaves the journal, the budget and the policy's hosts to a microVM's host.
	Guest bool
	// Host is what Describe returned on that host.
	Host protocol.Description
	// Defaults is as in protocol.Description.
	Defaults []string

	// Notice is called with each message for the user, such as why a fallback was chosen.
	Notice func(string)
	// Quiet says that the user sees no notice, so one that is given only once must wait.
	Quiet bool
}

// A Run is a recording in progress. The caller must end it with Finish.
type Run struct {
	// Journal can be followed while it is written. It is nil in a guest.
	Journal *journal.Run

	recorder *recorderConn
	calling  sync.Mutex // held from a command until its reply
	started  protocol.Started
	command  *command       // nil for an attachment
	broker   *broker.Broker // nil unless a policy is enforced
	takeBack *takeBack      // likewise
	exit     *int
	budget   config.Budget // zero unless it is enforced
	notice   func(string)
	// stopBudget, if set, stops watchBudget's goroutine and waits for it.
	stopBudget func()
	// awaitRefusals, if set, waits until the last refusal in the journal has been told.
	awaitRefusals func()
}

// errRecorderGone stands for any failure of the connection to the recorder.
var errRecorderGone = errors.New("the recorder stopped before the run did: the record is incomplete")

// begin asks the recorder for a run of c, which is nil for an attachment. It
// closes conn if it fails.
func begin(conn *recorderConn, o *Options, req protocol.Request, c *command) (_ *Run, err error) {
	r := &Run{recorder: conn, command: c, notice: o.Notice}
	defer func() {
		if err != nil {
			conn.close()
		}
	}()
	if err := completeRequest(&req, o); err != nil {
		return nil, err
	}
	var held *execgate.Held
	if c != nil {
		held = c.held
	}
	r.started, err = conn.request(req, held)
	if mismatch, ok := errors.AsType[*versionError](err); ok && conn.isDaemon {
		o.Notice(mismatch.Error() + "; recording without it")
		if err = conn.replaceWithOwn(); err == nil {
			r.started, err = conn.request(req, held)
		}
	}
	if err != nil {
		return nil, err
	}
	slog.Debug("recorder started the run", "run", r.started.ID, "sensor", r.started.Sensor, "tap", r.started.Tap, "enforce", req.Enforce)
	if text := r.started.Fallback; text != "" && !o.Quiet && !o.Guest && isNewNotice(strings.ReplaceAll(text, r.started.ID, "")) {
		o.Notice(text + " (this is said only once)")
	} else if text != "" && o.Guest { // which remembers nothing
		o.Notice(text)
	}
	for _, notice := range r.started.Notices {
		o.Notice(notice)
	}
	if o.Guest {
		return r, nil
	}
	if r.Journal, err = journal.Stores(event.Unescape(r.started.Store)).Find(r.started.ID); err != nil {
		_ = conn.Send(protocol.Command{Finish: &protocol.Finish{}})
		return nil, fmt.Errorf("open the run that the recorder began: %w", err)
	}
	return r, nil
}

// completeRequest adds the options to req, and escapes its paths and arguments.
func completeRequest(req *protocol.Request, o *Options) (err error) {
	req.Version, req.Release = protocol.Version, o.Release
	req.Sensor, req.Tap, req.Content = o.Sensor, o.Tap, o.Content
	req.Name, req.Labels, req.Guest = o.Name, o.Labels, o.Guest
	home, _ := os.UserHomeDir()
	store, err := userStore(o)
	if err != nil {
		return err
	}
	req.Store, req.Protect = event.Escape(store), o.Store == ""
	home, workspace := resolved(cmp.Or(req.Home, home)), resolved(req.Workspace)
	req.Home, req.Workspace = event.Escape(home), event.Escape(workspace)
	cfg := o.Config
	if !o.Guest { // its host has followed the links
		if cfg = new(*cfg); o.Enforce {
			cfg.Policy = config.Policy{} // the sandbox has already followed the policy's links
		}
		if cfg = sandbox.FollowLinks(cfg, policy.Roots{Home: home, Workspace: workspace}); o.Enforce {
			cfg.Policy = o.Config.Policy
		}
	}
	if req.Config, err = json.Marshal(cfg); err != nil {
		return fmt.Errorf("encode config: %w", err)
	}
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

// userStore returns the store for the run, unless a privileged recorder protects it.
func userStore(o *Options) (string, error) {
	if o.Store == "" {
		return journal.DefaultDir(), nil
	}
	store, err := filepath.Abs(o.Store)
	if err != nil {
		return "", fmt.Errorf("find the store: %w", err)
	}
	return store, nil
}

// resolved resolves the symbolic links in dir, as the sensors do in the paths they
// report.
func resolved(dir string) string {
	if path, err := filepath.EvalSymlinks(dir); err == nil && dir != "" {
		return path
	}
	return dir
}

// call sends a command and returns its reply.
func (r *Run) call(message protocol.Command) (protocol.Reply, error) {
	r.calling.Lock()
	defer r.calling.Unlock()
	var reply protocol.Reply
	if r.recorder.Send(message) != nil || r.recorder.Receive(&reply) != nil {
		return reply, errRecorderGone
	}
	if reply.Error != "" {
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}

// Sync returns once every event up to now can be read from the journal. It may be called
// from any goroutine.
func (r *Run) Sync() error {
	_, err := r.call(protocol.Command{Sync: true})
	return err
}

// Finish stops recording, and waits until the journal is sealed and the recorder has
// cleaned up. Processes that still run are left running and named in a gap, unless the
// run is enforced: then they are killed, and the changes that may not stay are taken back.
func (r *Run) Finish() error {
	if r.stopBudget != nil {
		r.stopBudget()
	}
	r.broker.Close()
	if r.command != nil {
		r.command.sandbox.Close()
	}
	_, err := r.call(protocol.Command{Finish: &protocol.Finish{Exit: r.exit, TakeBacks: r.takeChangesBack()}})
	r.recorder.close()
	if r.awaitRefusals != nil {
		r.awaitRefusals()
	}
	if err != nil && r.started.Cgroup != "" && os.Geteuid() == 0 {
		// The recorder's watchdog does this too, unless it was killed with the recorder.
		err = errors.Join(err, cgroup.Teardown(r.started.Cgroup))
	}
	return err
}
