//go:build full

package agents

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/journal"
	sh "tattle/internal/sys/shell"
	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

// A wrapUser has installed Claude Code, Codex and tattle, and has done what `tattle wrap` said.
type wrapUser struct {
	*harness.Box
	t    *testing.T
	root bool
}

// asEachWrapUser runs f as root, where the eBPF sensor records, and as nobody, where ptrace does.
func asEachWrapUser(t *testing.T, f func(*testing.T, *wrapUser)) {
	for _, name := range []string{"root", "nobody"} {
		t.Run(name, func(t *testing.T) { f(t, newWrapUser(t, name == "root")) })
	}
}

func newWrapUser(t *testing.T, root bool) *wrapUser {
	u := &wrapUser{harness.New(t, nil), t, root}
	makeRepository(t, u.Box)
	answerClaudesQuestions(u.Box)
	u.Env = slices.Concat(u.Env, harness.Claude.Env, harness.Codex.Env, []string{"TERM=xterm-256color", "TATTLE_STORE=" + u.Store})
	u.install("claude", harness.Claude.Path(t))
	u.install("codex", harness.Codex.Path(t))
	u.install("tattle", harness.Tattle(t))
	// As on Debian, the profile changes PATH after it has read .bashrc.
	path := strings.TrimSpace(u.Run("printenv", "PATH").Stdout)
	u.Write("~/.profile", ". ~/.bashrc\nPATH=~/.local/bin:"+path+"\n")
	u.Write("~/.bashrc", "PS1='status $? > '\n")

	advice := u.login("COLUMNS=500 tattle wrap")
	if strings.Contains(advice, "sudo, debuggers and rootless containers") == root {
		t.Errorf("tattle wrap printed %q, want the costs of ptrace only without root", advice)
	}
	for line := range strings.Lines(advice) {
		if strings.HasPrefix(line, "  tattle shell-init") {
			u.login(line)
		}
	}
	return u
}

// install replaces a link in ~/.local/bin, as an agent's update does.
func (u *wrapUser) install(name, program string) {
	link := u.Write("~/.local/bin/new", "")
	if err := errors.Join(os.Remove(link), os.Symlink(program, link), os.Rename(link, u.Path("~/.local/bin/"+name))); err != nil {
		u.t.Fatal(err)
	}
}

func (u *wrapUser) run(argv ...string) string {
	u.t.Helper()
	if !u.root {
		argv = u.WithoutRoot(argv...)
	}
	out := u.Run(argv...)
	if out.Exit != 0 {
		u.t.Fatalf("%q gave %+v, want success", argv, out)
	}
	return out.Stdout
}

// login runs a script that is not interactive, and returns its standard output.
func (u *wrapUser) login(script string) string {
	u.t.Helper()
	return u.run("bash", "-lc", script)
}

func (u *wrapUser) tmux(args ...string) string {
	u.t.Helper()
	return u.run(append([]string{"tmux", "-u", "-S", filepath.Join(u.Dir, "tmux")}, args...)...)
}

func (u *wrapUser) await(text string) {
	u.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(300 * time.Millisecond) {
		if screen := u.tmux("capture-pane", "-p"); strings.Contains(screen, text) {
			return
		} else if time.Now().After(deadline) {
			u.t.Fatalf("the screen shows\n%s\nwant %q in it", screen, text)
		}
	}
}

// enter types a line. It sends Enter separately, or that would count as pasted text.
func (u *wrapUser) enter(line string) {
	u.t.Helper()
	u.tmux("send-keys", "-l", line)
	u.await(line)
	u.tmux("send-keys", "Enter")
}

// lastOf returns the newest run, of which there must be count.
func (u *wrapUser) lastOf(count int) *harness.Recording {
	u.t.Helper()
	if runs, err := journal.Stores(u.Store).List(); len(runs) != count {
		u.t.Fatalf("got %d runs and the error %v, want %d runs", len(runs), err, count)
	}
	return u.Last()
}

func TestWrappedClaudeInTmuxAndFromAScript(t *testing.T) {
	asEachWrapUser(t, func(t *testing.T, u *wrapUser) {
		u.Write("rate", "3\n")
		u.Write("test.sh", "#!/bin/sh\ngrep -qx 3 rate || { echo FAIL: wrong rate; exit 1; }\n")
		u.Model.Steps = []step{shell("./test.sh"), shell("sed -i s/3/4/ rate"), shell("./test.sh"), {Say: "AnsweredOne"}}
		u.tmux("new-session", "-d", "-x", "120", "-y", "50")
		defer u.tmux("kill-server")
		u.await("status 0 >")
		u.enter("claude --version")
		u.await(harness.Claude.Version)
		u.enter("claude --dangerously-skip-permissions; echo ended $?")
		u.await("bypass")
		u.enter("Raise the walrus rate")
		u.await("AnsweredOne")
		u.enter("/exit")
		u.await("ended 0")
		interactive := u.lastOf(1)
		checkRecording(t, u.Box, interactive)
		checkRuns(t, interactive, callWith(t, u.Box, "sed -i"), "sed", "-i", "s/3/4/", "rate")

		u.Model.Branches = []scriptedmodel.Branch{{Prompt: "Write the notes", Steps: []step{shell("touch notes")}}}
		u.login(`claude --dangerously-skip-permissions -p "Write the notes"`)
		scripted := u.lastOf(2)
		checkWrites(t, scripted, u.Path("notes"), callWith(t, u.Box, "notes"))

		first, second := interactive.Run.ID, scripted.Run.ID
		for question, want := range map[string]string{
			"usage --since 7d":     `total +2 .*\$\d`,
			"explain rate":         first + `.*sed -i`,
			"explain notes":        second + `.*touch notes`,
			"runs --search walrus": first + `.*Raise the walrus rate`,
			"view " + first:        `test.sh +exit 0.*sed -i.*test.sh +exit 1.*FAIL: wrong rate`,
		} {
			if got := u.login("tattle " + question + " 2>&1"); !regexp.MustCompile("(?s)" + want).MatchString(got) {
				t.Errorf("tattle %s printed\n%s\nwant a match for %s", question, got, want)
			}
		}
	})
}

func TestWrappedClaudeStartsWrappedAgents(t *testing.T) {
	for _, inner := range []harness.Agent{harness.Claude, harness.Codex} {
		t.Run(inner.Name, func(t *testing.T) {
			asEachWrapUser(t, func(t *testing.T, u *wrapUser) {
				unwrapped := newWrapUser(t, u.root)
				unwrapped.login("tattle unwrap")
				want := unwrapped.delegate(inner, "tattle run -- claude", ".local/bin")
				if diff := cmp.Diff(want, u.delegate(inner, "claude", "tattle-shims")); diff != "" {
					t.Errorf("findings mismatch (-unwrapped +wrapped):\n%s", diff)
				}
			})
		})
	}
}

// delegate has a script start Claude Code, which finds inner in dir and starts it. It checks the
// one run, and returns the rules of its findings.
func (u *wrapUser) delegate(inner harness.Agent, claude, dir string) (rules []string) {
	t, start := u.t, inner.Name+" "+sh.Join(append(slices.Clone(inner.Args), subAgentPrompt))
	u.Model.Steps = []step{shell("command -v " + inner.Name + " >found.txt"), shell(start + " </dev/null; touch after.txt"), {Say: "done"}}
	u.Model.Branches = []scriptedmodel.Branch{{Prompt: subAgentPrompt, Steps: []step{shell("touch inner.txt")}}}
	if out := u.login(claude + ` --dangerously-skip-permissions -p "Do the task."`); out != "done\n" {
		t.Errorf("standard output has %q, want only the answer", out)
	}
	if found := u.login("cat found.txt"); !strings.Contains(found, dir) {
		t.Fatalf("the call found %q, want a program in %s", found, dir)
	}
	r := u.lastOf(1)
	checkRecording(t, u.Box, r)
	checkWrites(t, r, u.Path("inner.txt"), callWith(t, u.Box, "inner.txt"))
	checkWrites(t, r, u.Path("after.txt"), callWith(t, u.Box, subAgentPrompt))
	checkDelegated(t, r, callWith(t, u.Box, "inner.txt"), callWith(t, u.Box, subAgentPrompt))
	return strings.Fields(u.login(`tattle sql "select rule from findings order by rule"`))
}

func TestWrappedClaudeIsEnforcedByTheConfig(t *testing.T) {
	asEachWrapUser(t, func(t *testing.T, u *wrapUser) {
		// The whole home is writable, and tattle is in the workspace.
		u.Write("~/.config/tattle/config.yaml", "run: {enforce: true}\npolicy: {files: {write: [~/, "+u.Dir+"/tmp]}}\n")
		u.login("cp -L ~/.local/bin/tattle tattle && ./tattle wrap")
		const (
			shims = "~/.local/share/tattle-shims"
			list  = "ls -lAi " + shims + " tattle"
		)
		before := u.login(list)
		u.Model.Steps = []step{
			shell("touch ~/allowed; cp /bin/true " + shims + "/git; ln -sf /bin/true " + shims + "/.tattle; cp /bin/true " + shims + "/codex"),
			shell("rm " + shims + "/claude; mv " + shims + " ~/away; mv ~/.local/share ~/.local/away; cp /bin/true new; mv new tattle; ln -s /bin/true .tattle"),
			{Say: "done"},
		}
		u.login(`claude --dangerously-skip-permissions -p "Do the task."`)
		if after := u.login("test -e ~/allowed && " + list); after != before {
			t.Errorf("the run left\n%s\nwant\n%s", after, before)
		}

		// A link beside tattle does not turn it into a shim.
		u.Model.Steps = []step{{Say: "done"}}
		if out := u.login("test -L .tattle && claude -p Again && ./tattle --version"); !strings.HasPrefix(out, "done\ntattle ") {
			t.Errorf("the next start printed %q, want the answer and tattle's version", out)
		}

		u.Bind(u.Write("~/passwd", "root:x:0:0::"+u.Home+":\nnobody:x:65534:65534::"+u.Home+":\n"), "/etc/passwd")
		if out := u.login("env -u HOME claude -p hi 2>&1; echo $?"); !strings.HasSuffix(out, "HOME is not set\n125\n") {
			t.Errorf("a start without HOME printed %q, want a refusal", out)
		}
		u.lastOf(2)
	})
}
