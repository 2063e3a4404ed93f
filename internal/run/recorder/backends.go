//go:build linux

package recorder

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/pipeline"
	"tattle/internal/capture/sensor/ebpf"
	"tattle/internal/capture/sensor/ptrace"
	"tattle/internal/capture/tap/uprobe"
	"tattle/internal/event"
	"tattle/internal/run/protocol"
	"tattle/internal/sys/cgroup"
	"tattle/internal/sys/proc"
)

// systemCacheDir keeps what the tap has learnt about binaries, out of any user's reach.
const systemCacheDir = "/var/cache/tattle"

// A watch is a run's sensor and tap, with all that they need.
type watch struct {
	sensor, tap string
	sources     []pipeline.Source // the sensor first
	passiveErr  error             // why the uprobe tap is not among them
	relay       *relay            // set if the tap is the launcher's proxy
	proxy       netip.AddrPort
	steps       []protocol.Step
	found       []*event.Raw // for an attachment, what was running already
	notices     []string
	refuse      []string // the commands that may not be run

	group  *cgroup.Group
	keeper *keeper
}

// startWatch chooses a sensor and a tap, and starts them.
func startWatch(c caller, req *protocol.Request, id string, refuse []string) (_ *watch, err error) {
	w := &watch{refuse: refuse, sensor: cmp.Or(req.Sensor, protocol.Auto), tap: cmp.Or(req.Tap, protocol.Auto)}
	defer func() {
		if err != nil {
			err = errors.Join(err, w.close())
		}
	}()
	allowed := func() error { return nil }
	if req.Cgroup == "" {
		p, err := proc.Open(req.PID)
		if err != nil {
			return nil, err
		}
		defer p.Close()
		allowed = func() error { return c.mayStart(p) }
		if req.Attach {
			allowed = func() error { return c.mayAttach(p) }
		}
	} else if c.outranked() || !req.Attach {
		return nil, errors.New("a cgroup may hold anyone's processes: only root may attach to one")
	}
	if err := allowed(); err != nil {
		return nil, err
	}
	if err := w.startSensor(c, req, id); err != nil {
		return nil, err
	}
	// The pid may have passed to another process, or the process to another user.
	return w, allowed()
}

func (w *watch) startSensor(c caller, req *protocol.Request, id string) error {
	if w.sensor == protocol.Ptrace {
		return w.startPtrace(c, req)
	}
	err := w.startEBPF(c, req, id)
	if err == nil {
		if err := w.settleTap(c, req); err != nil {
			return err
		}
		return w.startRefuser(req)
	}
	if w.sensor != protocol.Auto || w.tap == protocol.Uprobe || req.Attach {
		return err
	}
	if err := w.close(); err != nil {
		return err
	}
	why := "`tattle status` says how to get eBPF"
	if os.Geteuid() == 0 {
		why = err.Error()
	}
	w.notices = append(w.notices, "recording with ptrace, which slows file-heavy work and breaks sudo and debuggers; "+why)
	return w.startPtrace(c, req)
}

// startEBPF starts the sensor and the passive tap, which may fail alone. The tap
// runs even beside the proxy: it still reads local models and MCP servers, and
// notices a connection that goes round the proxy.
func (w *watch) startEBPF(c caller, req *protocol.Request, id string) error {
	if err := ebpf.Probe(); err != nil {
		return err
	}
	enclosed, err := w.settleGroup(req, id)
	if err != nil {
		return err
	}
	options := ebpf.Options{PID: req.PID, Cgroup: w.group, Running: req.Attach}
	var tap *uprobe.Tap
	if w.tap != protocol.Off {
		options.Beside = func(scope ebpf.Scope) { tap, w.passiveErr = w.loadPassiveTap(c, req, scope) }
	}
	sensor, err := ebpf.New(options)
	if err == nil {
		w.sources = append(w.sources, pipeline.Source{Name: "sensor", Source: sensor})
	}
	if err := cmp.Or(err, enclosed()); err != nil {
		if tap != nil {
			err = errors.Join(err, tap.Close())
		}
		return err
	}
	if tap != nil {
		if w.passiveErr = tap.Start(); w.passiveErr == nil {
			w.sources = append(w.sources, pipeline.Source{Name: "tap", Source: tap})
		}
	}
	w.sensor, w.found = protocol.EBPF, running(w.attached(req))
	return nil
}

// settleGroup makes or opens the run's cgroup, if it is to have one. The run is
// in there once wait returns.
func (w *watch) settleGroup(req *protocol.Request, id string) (wait func() error, err error) {
	if !req.Attach {
		return w.enclose(req.PID, "tattle-"+id)
	}
	if req.Cgroup != "" {
		w.group, err = foreignGroup(event.Unescape(req.Cgroup))
	}
	return func() error { return nil }, err
}

// attached lists the processes that were at work before the watch.
func (w *watch) attached(req *protocol.Request) []int {
	switch {
	case req.Cgroup != "":
		return w.group.Processes()
	case req.Attach:
		return proc.Family(req.PID)
	}
	return nil
}

// Probe says why this process could not record a run with eBPF.
func Probe() error {
	if err := ebpf.Probe(); err != nil {
		return err
	}
	_, err := parentGroup(os.Getpid())
	return err
}

// parentGroup returns the cgroup in which the cgroup of pid's run is to be made.
func parentGroup(pid int) (*cgroup.Group, error) {
	g, err := cgroup.Of(pid)
	if err == nil {
		err = unix.Access(g.Path, unix.W_OK)
	}
	if err != nil {
		return nil, fmt.Errorf("the eBPF sensor needs a cgroup v2 that it can write (%w): mount one, or use --sensor ptrace", err)
	}
	return g, nil
}

// enclose gives the held process a cgroup of its own. It is in there once wait returns.
func (w *watch) enclose(pid int, name string) (wait func() error, err error) {
	parent, err := parentGroup(pid)
	if err != nil {
		return nil, err
	}
	if w.keeper, err = startKeeper(filepath.Join(parent.Path, name)); err != nil {
		return nil, err
	}
	if w.group, err = cgroup.Create(name, pid); err != nil {
		return nil, err
	}
	added := make(chan error, 1)
	go func() { added <- w.group.Add(pid) }()
	return func() error { return <-added }, nil
}

func foreignGroup(path string) (*cgroup.Group, error) {
	g, err := cgroup.Open(path)
	if err == nil && slices.Contains(g.Processes(), os.Getpid()) {
		err = fmt.Errorf("tattle itself is in %s, and would record its own work: attach to a cgroup below it, or use --pid", path)
	}
	return g, err
}

// settleTap turns to the proxy if it was asked for, or if the passive tap failed.
func (w *watch) settleTap(c caller, req *protocol.Request) error {
	if w.tap == protocol.Off {
		return nil
	}
	switch err := w.passiveErr; {
	case err == nil && w.tap != protocol.Proxy:
		w.tap = protocol.Uprobe
		return nil
	case err != nil && w.tap == protocol.Uprobe:
		return err
	case err != nil:
		w.notices = append(w.notices, "traffic cannot be read passively: "+err.Error())
	}
	if req.Attach {
		w.tap = protocol.Off // a running process cannot be given a proxy
		return nil
	}
	return w.startRelay(c)
}

func (w *watch) loadPassiveTap(c caller, req *protocol.Request, scope ebpf.Scope) (*uprobe.Tap, error) {
	if req.Attach && !c.mayReadOthers() {
		return nil, errors.New("this kernel lets only root read a running process's memory (kernel.yama.ptrace_scope)")
	}
	options := uprobe.Options{Scope: scope, Cgroup: w.group, UID: c.UID, CacheDir: systemCacheDir}
	if req.Guest {
		options.MaxHold = 10 * time.Minute // it has no cache, and reads a large program slowly
	}
	return uprobe.Load(options)
}

func (w *watch) startPtrace(c caller, req *protocol.Request) error {
	switch {
	case req.Attach:
		return errors.New("only the eBPF sensor can attach to what is already running")
	case w.tap == protocol.Uprobe:
		return errors.New("the uprobe tap needs the eBPF sensor: use --tap proxy")
	}
	if err := ptrace.Probe(); err != nil {
		return err
	}
	if w.tap != protocol.Off {
		if err := w.startRelay(c); err != nil {
			return err
		}
	}
	sensor, err := ptrace.New(ptrace.Options{PID: req.PID, Proxy: w.proxy, NoTap: w.tap == protocol.Off, Refuse: w.refuse})
	if err != nil {
		return err
	}
	w.sensor, w.steps = protocol.Ptrace, append(w.steps, protocol.Step(sensor.Step()))
	w.sources = slices.Insert(w.sources, 0, pipeline.Source{Name: "sensor", Source: sensor})
	return nil
}

// startRefuser adds a tracer to a run that eBPF records, as a tracepoint can
// watch an exec but not stop it.
func (w *watch) startRefuser(req *protocol.Request) error {
	if len(w.refuse) == 0 || req.Attach {
		return nil
	}
	err := ptrace.Probe()
	var refuser *ptrace.Sensor
	if err == nil {
		refuser, err = ptrace.New(ptrace.Options{PID: req.PID, NoTap: true, Refuse: w.refuse, RefuseOnly: true})
	}
	if err != nil {
		return fmt.Errorf("cannot enforce commands.deny: %w", err)
	}
	w.steps = append(w.steps, protocol.Step(refuser.Step()))
	w.sources = append(w.sources, pipeline.Source{Name: "tracer", Source: refuser})
	return nil
}

func (w *watch) startRelay(c caller) (err error) {
	w.tap, w.relay = protocol.Proxy, newRelay()
	w.sources = append(w.sources, pipeline.Source{Name: "proxy", Proxy: true, Source: w.relay})
	w.proxy, err = c.startProxy()
	return err
}

// close frees everything, and lets any process that is left run on unwatched.
func (w *watch) close() error {
	var errs []error
	for _, s := range slices.Backward(w.sources) {
		errs = append(errs, s.Close())
	}
	if w.group != nil && w.group.Ours {
		errs = append(errs, cgroup.Dissolve(w.group.Path))
	}
	if w.keeper != nil {
		w.keeper.dismiss()
	}
	w.sources, w.group, w.keeper = nil, nil, nil
	return errors.Join(errs...)
}
