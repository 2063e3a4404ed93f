//go:build linux && full

package microvm

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"tattle/internal/event"
	"tattle/test/guest"
	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

// serve answers for a name on the Box's loopback, and counts its requests.
func (r *rig) serve(ip, name string) *atomic.Int32 {
	var requests atomic.Int32
	r.Resolve(ip, name)
	r.Serve(ip+":80", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, "hello from "+name+"\n")
	}))
	return &requests
}

func TestForensicRun(t *testing.T) {
	r := newRig(t, guest.Linux61, nil)
	r.serve("127.0.0.2", "listed.test")
	unlisted := r.serve("127.0.0.3", "unlisted.test")
	for _, name := range []string{"edited", "doomed", "same", "old/inner", "emptied/inner", "~/private", "~/shown/file", "~/through/file"} {
		r.Write(name, "before\n")
	}
	const secret = "made-up-token-5f8a1c9e7b3d"
	r.Env = append(r.Env, "GIVEN_TOKEN="+secret, "WITHHELD=1")
	r.configure(`
policy: {hosts: {allow: [listed.test]}}
vm:
  kind: forensic
  mounts: [~/shown, {path: ~/through, mode: rw}]
  env: [GIVEN_TOKEN, SET=here]
  setup: [echo prepared > /tmp/setup, {run: id -u > /etc/setup, root: true}]`)
	argv := r.command(`
echo "uid $(id -u), env ${#GIVEN_TOKEN} $SET ${WITHHELD:-withheld}, setup $(cat /tmp/setup) $(cat /etc/setup)"
grep -q "$GIVEN_TOKEN" /proc/cmdline || echo clean command line
sha256sum
test -e ~/private || echo no home
cat /etc/shadow || echo no shadow
touch /usr/bin/new || echo no system
cat ~/shown/file > ~/through/copy
echo after > ~/shown/file || echo no writing
cat /dev/vport* || echo no port
echo after > edited; rm doomed; touch same; mv old new; ln -s edited link
rm -r emptied; mkdir emptied; echo fresh > emptied/other
curl -sS http://listed.test/
curl -sS http://unlisted.test/ || echo no name
curl -sS http://198.18.0.1:11434/ || echo no address
sleep 1000 &
echo to stderr >&2
exit 7`)
	input := strings.Repeat("\x00\x03\x04\xff\r\n", 100_000)
	var stdout, stderr strings.Builder
	cmd := r.Command(argv...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	r.Start(cmd)
	_ = cmd.Wait() // its status is checked
	r.ended(harness.Output{Exit: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}, 7)
	want := fmt.Sprintf("uid 65533, env %d here withheld, setup prepared 0\nclean command line\n%x  -\n", len(secret), sha256.Sum256([]byte(input))) +
		"no home\nno shadow\nno system\nno writing\nno port\nhello from listed.test\nno name\nno address\n"
	if stdout.String() != want {
		t.Errorf("standard output:\n%s\nwant:\n%s\nstandard error:\n%s", &stdout, want, &stderr)
	}
	r.mentions(stderr.String(), "to stderr\n", "emulated", "tattle diff", "kept from unlisted.test")
	r.holds("~/through/copy", "before\n")
	r.holds("~/shown/file", "before\n")
	if n := unlisted.Load(); n > 0 || len(r.Model.Log()) > 0 {
		t.Error("an unlisted server was reached")
	}

	run := r.Last()
	r.has(run, "the write", func(e *event.Attributed) bool {
		return e.Op == event.Write && e.Target == r.Path("edited") && e.Proc == 1
	})
	r.has(run, "the request", func(e *event.Attributed) bool { return e.Kind == event.HTTP && e.Target == "http://listed.test/" })
	r.has(run, "the refusal", func(e *event.Attributed) bool { return e.Blocked && e.Target == "unlisted.test" })
	r.has(run, "the exit", func(e *event.Attributed) bool { return e.Op == event.End && *e.Exit == 7 })
	r.ended(r.Tattle("verify"), 0)
	r.mentions(r.Tattle("view", "--json").Stdout, `"complete":true`, `"sensor":"ebpf"`)
	if strings.Contains(r.Tattle("export").Stdout, secret) {
		t.Error("the journal holds the secret")
	}

	capture := filepath.Join(r.Dir, "run.pcapng")
	r.ended(r.Tattle("export", "-o", capture), 0)
	packets := r.Run("tshark", "-n", "-r", capture)
	r.ended(packets, 0)
	r.mentions(packets.Stdout, "A unlisted.test", "GET / HTTP/1.1", "HTTP/1.1 200 OK")
	r.mentions(r.Tattle("export", "--format", "syscalls").Stdout,
		`"name":"execve"`, `"name":"exit_group"`, `"name":"mmap"`, `"paths":["old","new"],"result":0`,
		`"paths":["/etc/shadow"],"result":-13,"error":"EACCES"`)

	r.holds("edited", "before\n")
	r.holds("new/inner", "")
	const changed = "deleted  doomed\nmodified edited\ndeleted  emptied/inner\nadded    emptied/other\nadded    link  a link to edited\n" +
		"added    new/\nadded    new/inner\ndeleted  old/\ndeleted  old/inner\n"
	if got := r.Tattle("diff", "--list"); got.Stdout != changed {
		t.Errorf("diff --list:\n%s%s", got.Stdout, got.Stderr)
	}
	r.mentions(r.Tattle("diff").Stdout, "modified edited\n@@ -1,1 +1,1 @@\n-before\n+after\n")
	r.Write("edited", "meanwhile\n")
	r.ended(r.Tattle("apply"), 1)
	r.holds("doomed", "before\n")
	r.Write("edited", "before\n")
	r.ended(r.Tattle("apply"), 0)
	for name, want := range map[string]string{"link": "after\n", "doomed": "", "new/inner": "before\n", "old/inner": "", "emptied/other": "fresh\n"} {
		r.holds(name, want)
	}
}

func TestEnforcedRunOfAnOrdinaryUser(t *testing.T) {
	r := newRig(t, guest.Linux612, nil)
	r.serve("127.0.0.2", "listed.test")
	unlisted := r.serve("127.0.0.3", "unlisted.test")
	r.Write(".env", "private\n")
	r.configure(`
policy:
  files: {deny: [.env]}
  hosts: {allow: [listed.test]}
  commands: {deny: [uname]}
  budget: {tokens: 1}
vm: {kind: trusted}`)
	r.configure(`policy: {hosts: {allow: [api.anthropic.com]}}`)
	argv := r.command(`
id -u > through
cat .env || echo no file
uname || echo no command
curl -sS http://listed.test/
curl -sS http://unlisted.test/ || echo no host
curl -sS -o /dev/null -H content-type:application/json https://api.anthropic.com/v1/messages \
  -d '{"model":"claude-sonnet-4-5","max_tokens":9,"messages":[{"role":"user","content":"Hello"}]}'
exec sleep 1000`, "--enforce")
	r.must(exec.Command("chown", "-R", "4321:4321", r.Dir).Run())
	out := r.Run(append([]string{"setpriv", "--reuid=4321", "--regid=4321", "--clear-groups"}, argv...)...)
	r.ended(out, 128+15)
	if want := "no file\nno command\nhello from listed.test\nno host\n"; out.Stdout != want || unlisted.Load() > 0 {
		t.Errorf("got:\n%s\nwant:\n%s\n%s", out.Stdout, want, out.Stderr)
	}
	r.mentions(out.Stderr, "its budget is spent")
	r.holds("through", "4321\n")
	run := r.Last()
	for _, target := range []string{r.Path(".env"), "/usr/bin/uname", "unlisted.test"} {
		r.has(run, "the refusal of "+target, func(e *event.Attributed) bool { return e.Blocked && e.Target == target && e.Proc > 0 })
	}
}

func TestRealAgent(t *testing.T) {
	r := newRig(t, guest.Linux61, &scriptedmodel.Server{Steps: []scriptedmodel.Step{
		{Shell: []string{"echo one > one.txt", "curl -sS http://unlisted.test/"}},
		{Write: &scriptedmodel.File{Path: "notes.txt", Content: "first line\n"}},
	}})
	unlisted := r.serve("127.0.0.3", "unlisted.test")
	r.configure("vm: {env: [ANTHROPIC_API_KEY], memory: 3G}\npolicy: {hosts: {allow: [api.anthropic.com]}}")
	run := r.RecordAgent(harness.Claude, "Do the task.", append(r.flags, "--enforce", "--packets")...)
	calls := r.Model.Calls()
	if len(calls) != 3 || unlisted.Load() > 0 {
		t.Fatalf("%d calls, and %d requests to an unlisted host:\n%s", len(calls), unlisted.Load(), run.Stderr)
	}
	r.has(run, "the shell's write", func(e *event.Attributed) bool { return e.Written() == r.Path("one.txt") && e.Call == calls[0].ID })
	r.has(run, "the refusal", func(e *event.Attributed) bool {
		return e.Blocked && e.Target == "unlisted.test" && e.Call == calls[1].ID
	})
	r.has(run, "the agent's write", func(e *event.Attributed) bool { return e.Written() == r.Path("notes.txt") && e.Call == calls[2].ID })
	r.mentions(r.Tattle("view", "--json").Stdout, `"complete":true`)
	r.holds("notes.txt", "")
	r.ended(r.Tattle("apply"), 0)
	r.holds("notes.txt", "first line\n")
	capture := filepath.Join(r.Dir, "run.pcapng")
	r.ended(r.Tattle("export", "-o", capture), 0)
	r.mentions(r.Run("tshark", "-n", "-r", capture, "-T", "fields", "-e", "tls.handshake.extensions_server_name").Stdout, "api.anthropic.com")
	t.Log(run.Stderr)
}

// TestSensorSuite has the suite load its own sensors, as the guest's root, and act in an overlay.
func TestSensorSuite(t *testing.T) {
	r := newRig(t, guest.Linux61, nil)
	suite := r.Path("~/suite/ebpf.test")
	build := exec.Command("go", "test", "-c", "-tags=kernel", "-ldflags=-w", "-o", suite, "tattle/internal/capture/sensor/ebpf")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	r.configure(`vm: {mounts: [~/suite], setup: [{root: true, run: "TMPDIR=$PWD %s -test.v -test.run 'TestSuite|TestBubblewrap'"}]}`, suite)
	out := r.Run(r.command("true")...)
	r.ended(out, 0)
	r.mentions(out.Stderr, "--- PASS: TestSuite ", "--- PASS: TestBubblewrap ")
}

func TestOtherRoots(t *testing.T) {
	for _, kind := range []string{"folder", "image"} {
		t.Run(kind, func(t *testing.T) {
			r := newRig(t, guest.Linux61, nil)
			root := filepath.Join(r.Dir, "root")
			r.Write(root+"/mark", "another root\n")
			needs := strings.Fields(r.Run("ldd", "/bin/sh").Stdout)
			needs = slices.DeleteFunc(needs, func(word string) bool { return word[0] != '/' })
			r.ended(r.Run(slices.Concat([]string{"cp", "-L", "--parents", "/bin/sh"}, needs, []string{root})...), 0)
			r.ended(r.Run("chmod", "-R", "u+w", root), 0)
			if kind == "image" {
				r.ended(r.Run("/sbin/mke2fs", "-q", "-t", "ext4", "-d", root, root+".img", "16M"), 0)
				root += ".img"
			}
			r.configure("vm: {kind: offline, root: %s}", root)
			out := r.Run(r.command(`read line < /mark; echo "$line" > made; echo /sys/class/net/* /usr/bin/*`)...)
			r.ended(out, 0)
			r.mentions(out.Stdout, "/sys/class/net/lo /usr/bin/*\n")
			r.mentions(r.Tattle("diff").Stdout, "+another root\n")
		})
	}
}
