//go:build linux && kernel

package hold

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tattle/internal/capture/sensor/ebpf"
	"tattle/internal/capture/sensor/sensortest"
	"tattle/internal/changes/keep"
	"tattle/internal/event"
	"tattle/internal/sys/cgroup"
	"tattle/internal/sys/execgate"
	"tattle/internal/sys/fdpass"
	"tattle/internal/sys/reexec"
)

func TestMain(m *testing.M) {
	reexec.Dispatch()
	m.Run()
}

var standbyHelper = reexec.Register("test-standby", func(args []string) error {
	maxStall, err := time.ParseDuration(args[0])
	if err != nil {
		return err
	}
	return RunStandby(3, maxStall)
})

// filterStep installs the filter, and sends its listener to a Unix socket.
var filterStep = execgate.RegisterStep("test-filter", func(socket string) error {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return err
	}
	l, err := InstallFilter()
	if err == nil {
		err = fdpass.Send(conn, nil, l)
	}
	if err == nil {
		_, err = io.ReadAll(conn) // until Listen has returned
	}
	return err
})

// A callLog is a Keeper that notes each call, and then asks before what to do with it.
type callLog struct {
	before func(keep.Call) (allow bool) // nil allows all

	mu    sync.Mutex
	calls []keep.Call
}

func (*callLog) Prepare(int)           {}
func (*callLog) Take() event.Batch     { return event.Batch{UpTo: event.Monotonic()} }
func (k *callLog) Finish() event.Batch { return k.Take() }

func (k *callLog) Before(c keep.Call) bool {
	k.mu.Lock()
	k.calls = append(k.calls, c)
	k.mu.Unlock()
	return k.before == nil || k.before(c)
}

// under returns the calls on paths below dir.
func (k *callLog) under(dir string) []keep.Call {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(k.calls), func(c keep.Call) bool { return !strings.HasPrefix(c.Path, dir+"/") })
}

// A fixture is the sensor, a Holder and a standby, on one command. The fields before the blank
// line are its options.
type fixture struct {
	keeper   Keeper
	user     *keep.User
	maxStall time.Duration // an hour by default, so that load cannot make the standby act
	// withStandby, if set, runs in a goroutine of its own once the standby has started.
	withStandby func(*os.Process)

	group  *cgroup.Group
	holder *Holder
	stop   func() // ends the Holder's Run
	mu     sync.Mutex
	gaps   []*event.Raw
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start is a sensortest.StartSensor.
func (f *fixture) start(t *testing.T, pid int) (event.Source, []execgate.Step) {
	if f.maxStall == 0 {
		f.maxStall = time.Hour
	}
	name := fmt.Sprintf("tattle-test-%d-%d", os.Getpid(), event.Monotonic())
	var err error
	f.group, err = cgroup.Create(name, pid)
	must(t, err)
	t.Cleanup(func() {
		must(t, os.WriteFile(f.group.Path+"/cgroup.kill", []byte("1"), 0))
		must(t, cgroup.Teardown(f.group.Path))
	})
	must(t, f.group.Add(pid))
	var programs *Programs
	var loadErr error
	sensor, err := ebpf.New(ebpf.Options{PID: pid, Cgroup: f.group, LoadAlongside: func(scope ebpf.Scope) {
		programs, loadErr = LoadPrograms(scope)
	}})
	must(t, err)
	must(t, loadErr)

	standby, socket, err := NewStandby()
	must(t, err)
	defer socket.Close()
	cmd := standbyHelper.Command(f.maxStall.String())
	cmd.ExtraFiles, cmd.Stderr = []*os.File{socket}, os.Stderr
	must(t, cmd.Start())
	if f.withStandby != nil {
		go f.withStandby(cmd.Process)
	}
	f.holder = New(Options{Keeper: f.keeper, Programs: programs, Standby: standby, MaxStall: f.maxStall, User: f.user})

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = f.holder.Run(ctx, f.collect) }) // it returns no error
	f.stop = func() { cancel(); running.Wait() }
	t.Cleanup(func() {
		f.stop()
		must(t, f.holder.Close())
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
	})

	server, err := net.ListenUnix("unix", &net.UnixAddr{Name: "@" + name})
	must(t, err)
	go func() {
		defer server.Close()
		if err := f.accept(server); err != nil {
			t.Error(err)
		}
	}()
	return sensor, []execgate.Step{filterStep("@" + name)}
}

func (f *fixture) accept(server *net.UnixListener) error {
	conn, err := server.AcceptUnix()
	if err != nil {
		return err
	}
	defer conn.Close()
	_, fds, err := fdpass.Receive(conn, nil, 1)
	if err != nil {
		return err
	}
	return f.holder.Listen(os.NewFile(uintptr(fds[0]), "listener"))
}

func (f *fixture) collect(b event.Batch) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range b.Events {
		if e.Kind == event.Gap {
			f.gaps = append(f.gaps, e)
		}
	}
}

// counted ends the Holder's Run, and returns the total weight of the gaps whose reason has a text.
func (f *fixture) counted(reason string) (total int) {
	f.stop()
	for _, e := range f.gaps {
		if strings.Contains(e.Reason, reason) {
			total += max(int(e.Count), 1)
		}
	}
	return total
}

// run runs a command, which must succeed, and returns its output and the sensor's events.
func (f *fixture) run(t *testing.T, dir string, argv ...string) (string, []*event.Raw) {
	t.Helper()
	return finish(t, sensortest.Start(t, f.start, dir, argv...))
}

func finish(t *testing.T, r *sensortest.Recording) (string, []*event.Raw) {
	t.Helper()
	out, err := io.ReadAll(r.Stdout)
	must(t, err)
	if state := r.Wait(); !state.Success() {
		t.Fatalf("got %v and the output %q, want success", state, out)
	}
	events, _ := r.Take()
	return string(out), events
}

// scratch returns a new directory that any user can reach and write.
func scratch(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, os.Chmod(filepath.Dir(dir), 0o755))
	must(t, os.Chmod(dir, 0o777))
	return dir
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
