package sandbox

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"tattle/internal/config"
	"tattle/internal/policy"
	"tattle/internal/sys/execgate"
)

// Options say what to confine a command to.
type Options struct {
	Policy config.Policy
	Roots  policy.Roots
	// Own lists tattle's store and config, which are read-only under any policy.
	Own []string
	// OuterNetwork leaves the policy's hosts to something outside this machine.
	OuterNetwork bool
}

// A Guard confines one command, with the rights of the user who runs it. Its
// methods are called in the order New, Start, Step, Close; End at any time between.
type Guard struct {
	Options
	policy config.Policy // with resolved spellings added
	layout layout
	hidden []string
	held   placeholders

	userns       *os.File
	proxySockets []*os.File
	closers      []func()
}

// New expands the policy's paths, and plans their mounts. Its errors, like
// Start's, name the part of the policy that cannot be enforced.
func New(o Options) (*Guard, error) {
	g := &Guard{Options: o, policy: o.Policy}
	if err := g.plan(); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Policy returns the policy in force: the one given, with the places to which
// symbolic links and bind mounts lead from its paths.
func (g *Guard) Policy() config.Policy { return g.policy }

// Hidden lists the files and folders that the run finds covered.
func (g *Guard) Hidden() []string { return g.hidden }

// ProxySockets returns a listener on the run's loopback and a sock_diag socket of
// its namespace, or nil if the run shares this machine's network.
func (g *Guard) ProxySockets() []*os.File { return g.proxySockets }

// Step takes from the held process its power over the namespaces. It must be
// among those with which the process is released.
func (g *Guard) Step() execgate.Step { return lockStep("") }

var (
	filesStep = defineStep("cannot enforce files", (*layout).mount)
	hostsStep = defineStep("cannot enforce hosts.allow", (*wiring).make)
)

// defineStep is gate.Define for a value. Paths need not be UTF-8, so it is sent as a gob.
func defineStep[T any](name string, run func(*T) error) func(*T) execgate.Step {
	step := execgate.Define(name, func(arg string) error {
		value := new(T)
		if err := gob.NewDecoder(strings.NewReader(arg)).Decode(value); err != nil {
			return err
		}
		return run(value)
	})
	return func(value *T) execgate.Step {
		var arg strings.Builder
		_ = gob.NewEncoder(&arg).Encode(value) // it holds only plain values
		return step(arg.String())
	}
}

// Start is gate.Start for a process that is confined by the time it returns.
func (g *Guard) Start(prepare func(*exec.Cmd)) (*execgate.Held, error) {
	var given exec.Cmd
	prepare(&given)
	if err := checkInherited(&given); err != nil {
		return nil, err
	}
	if g.policy.Hosts.Allow == nil || g.OuterNetwork {
		return g.start(prepare, "files", 0)
	}
	p := policy.New(g.policy, g.Roots)
	w, err := g.planNetwork(p)
	var fds [2]int
	if err == nil {
		fds, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot enforce hosts.allow: %w", err)
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "guard"), os.NewFile(uintptr(fds[1]), "guard")
	defer ours.Close()
	held, err := g.start(func(cmd *exec.Cmd) {
		prepare(cmd)
		w.Socket = 3 + len(cmd.ExtraFiles)
		cmd.ExtraFiles = append(slices.Clip(cmd.ExtraFiles), theirs)
	}, "files and hosts.allow", unix.CLONE_NEWNET)
	if theirs.Close(); err != nil {
		return nil, err
	}
	wired := make(chan error, 1)
	go func() { wired <- held.Do(hostsStep(&w)) }()
	want := 3 + len(w.Bridges)
	files := receiveFiles(ours, want)
	ours.Close() // the sender must not wait for a receiver that gave up
	for _, f := range files {
		g.closers = append(g.closers, func() { f.Close() })
	}
	if err = <-wired; err == nil && len(files) < want {
		err = errors.New("cannot enforce hosts.allow: too many open files")
	} else if err == nil {
		err = g.serve(p, files, w.Bridges)
	}
	if err != nil {
		held.Abort()
		return nil, err
	}
	return held, nil
}

// start makes the namespaces and the mounts. parts is what an error blames.
func (g *Guard) start(prepare func(*exec.Cmd), parts string, more uintptr) (*execgate.Held, error) {
	// A process that has left root cannot write its child's maps until it says this.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0)
	held, err := execgate.Start(func(cmd *exec.Cmd) {
		prepare(cmd)
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | more,
			UidMappings: identity(os.Getuid(), "/proc/self/uid_map"), GidMappings: identity(os.Getgid(), "/proc/self/gid_map"),
			GidMappingsEnableSetgroups: os.Getuid() == 0 && maySetGroups(),
			AmbientCaps:                setupPowers,
		}
	})
	if err != nil {
		why := cmp.Or(restriction(), "a container's seccomp profile or a chroot may forbid it")
		return nil, fmt.Errorf("cannot enforce %s: this machine gives no user namespace (%w); %s", parts, err, why)
	}
	if g.userns, err = os.Open("/proc/" + strconv.Itoa(held.PID()) + "/ns/user"); err == nil {
		err = held.Do(filesStep(&g.layout))
	}
	if err != nil {
		held.Abort()
		if why := restriction(); why != "" {
			err = fmt.Errorf("%w; %s", err, why)
		}
		return nil, err
	}
	return held, nil
}

func maySetGroups() bool {
	state, _ := os.ReadFile("/proc/self/setgroups")
	return string(state) == "allow\n"
}

// checkInherited refuses an open folder, from which paths lead through the mounts outside.
func checkInherited(cmd *exec.Cmd) error {
	streams := []any{cmd.Stdin, cmd.Stdout, cmd.Stderr}
	for _, f := range cmd.ExtraFiles {
		streams = append(streams, f)
	}
	for fd, stream := range streams {
		if f, ok := stream.(*os.File); ok && f != nil {
			if info, err := f.Stat(); err == nil && info.IsDir() {
				return fmt.Errorf("cannot enforce files: descriptor %d is an open folder, which leads round the policy: close it with %[1]d<&-", fd)
			}
		}
	}
	return nil
}

// Close kills what is left of the run, and takes away all that was made for it.
// It does nothing to a nil Guard.
func (g *Guard) Close() {
	if g == nil {
		return
	}
	g.End(0)
	for _, closer := range g.closers {
		closer()
	}
	g.held.clear()
	g.userns.Close()
	g.userns, g.closers = nil, nil
}
