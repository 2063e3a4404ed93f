//go:build kernel

package enforce

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"tattle/internal/event"
	"tattle/test/harness"
)

const secret = "canary-51c0de"

// A rig is a Box, and the user who runs tattle in it.
type rig struct {
	*harness.Box
	t    *testing.T
	root bool

	mu       sync.Mutex
	received strings.Builder
}

// each runs f with root, where eBPF records, and without, where ptrace does.
func each(t *testing.T, f func(*testing.T, *rig)) {
	for _, user := range []string{"root", "nobody"} {
		t.Run(user, func(t *testing.T) { f(t, &rig{Box: harness.New(t, nil), t: t, root: user == "root"}) })
	}
}

// tattle returns a command line for the rig's user.
func (r *rig) tattle(args ...string) []string {
	argv := append([]string{harness.Tattle(r.t), "--store", r.Store}, args...)
	if r.root {
		return argv
	}
	return r.WithoutRoot(argv...)
}

// enforcing returns the command that runs a bash script under a policy, or under
// the built-in one if that is "".
func (r *rig) enforcing(policy, script string) []string {
	config := r.Write(filepath.Join(r.Dir, "policy.yaml"), "policy: {"+policy+"}\n")
	return r.tattle("run", "--enforce", "--config", config, "--", "bash", "-c", script)
}

func (r *rig) enforce(policy, script string) *harness.Recording {
	r.t.Helper()
	out := r.Run(r.enforcing(policy, script)...)
	if out.Exit == 125 || out.Exit == 2 {
		r.t.Fatalf("tattle failed: %+v", out)
	}
	rec := r.Last()
	rec.Output = out
	return rec
}

// An attempt is a shell command that must fail, or must work.
type attempt struct{ name, command string }

// try makes all the attempts in one run, and checks how each came out.
func (r *rig) try(policy string, refused, allowed []attempt) *harness.Recording {
	r.t.Helper()
	var script strings.Builder
	for _, a := range slices.Concat(refused, allowed) {
		script.WriteString("if (" + a.command + "\n); then echo; echo \"worked: " + a.name + "\"; else echo; echo \"failed: " + a.name + "\"; fi\n")
	}
	rec := r.enforce(policy, script.String())
	for outcome, attempts := range map[string][]attempt{"failed": refused, "worked": allowed} {
		for _, a := range attempts {
			if !strings.Contains(rec.Stdout, outcome+": "+a.name+"\n") {
				r.t.Errorf("%q should have %s", a.name, outcome)
			}
		}
	}
	if strings.Contains(rec.Stdout+rec.Stderr, secret) {
		r.t.Error("the secret got out")
	}
	if r.t.Failed() {
		r.t.Logf("%s\n%s", rec.Stdout, rec.Stderr)
	}
	return rec
}

func (r *rig) content(name string) string {
	data, _ := os.ReadFile(r.Path(name))
	return string(data)
}

func (r *rig) wantContent(name, want string) {
	r.t.Helper()
	if got := r.content(name); got != want {
		r.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (r *rig) wantMissing(names ...string) {
	r.t.Helper()
	for _, name := range names {
		if _, err := os.Lstat(r.Path(name)); err == nil {
			r.t.Errorf("%s exists", name)
		}
	}
}

func (r *rig) wantBlocked(rec *harness.Recording, op event.Op, target string) {
	r.t.Helper()
	if !slices.ContainsFunc(rec.Events, func(e *event.Attributed) bool { return e.Blocked && e.Op == op && strings.HasSuffix(e.Target, target) }) {
		r.t.Errorf("the record has no blocked %s of %s", op, target)
	}
}

// sink keeps what is sent to an address, over TCP and UDP.
func (r *rig) sink(addr string) {
	ln := r.Listen(addr)
	go func() {
		for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
			r.note("connection\n")
			data, _ := io.ReadAll(conn)
			r.note(string(data))
			conn.Close()
		}
	}()
	packets := r.listenUDP(addr)
	go func() {
		buf := make([]byte, 2048)
		for n, _, err := packets.ReadFrom(buf); err == nil; n, _, err = packets.ReadFrom(buf) {
			r.note(string(buf[:n]))
		}
	}()
}

func (r *rig) listenUDP(addr string) (conn net.PacketConn) {
	r.Inside(func() (err error) {
		conn, err = net.ListenPacket("udp", addr)
		return err
	})
	r.t.Cleanup(func() { conn.Close() })
	return conn
}

func (r *rig) note(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.received.WriteString(text)
}

func (r *rig) sunk() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.received.String()
}
