//go:build kernel

package enforce

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"tattle/internal/event"
	"tattle/test/harness"
)

//go:embed testdata/nested.py
var nestedScript string

// A holdMode is one way in which an enforced run's calls reach the call checker.
type holdMode struct {
	name    string
	account harness.Account
	run     string // the command line, up to --enforce
	more    string // more of the policy
}

var (
	byTracer   = holdMode{name: "rootless", account: harness.Alice, run: "tattle run"}
	byListener = holdMode{name: "root", account: harness.Root, run: "tattle run"}

	holdModes = []holdMode{
		byTracer, byListener,
		{name: "daemon", account: harness.Alice, run: "tattle run --sensor ebpf"},
		{name: "--sudo with denied commands", account: harness.Alice, run: "tattle run --sudo", more: ", commands: {deny: [shred]}"},
		{name: "sudo with ptrace", account: harness.Alice, run: "sudo TATTLE run --sensor ptrace"},
		{name: "rootless without undo", account: harness.Alice, run: "tattle run --undo=false"},
		{name: "root without undo", account: harness.Root, run: "tattle run --undo=false"},
	}
)

// A project is a repository in a user's home, on which runs are enforced in one mode.
type project struct {
	*harness.Machine
	holdMode
	home string
}

func inHoldModes(t *testing.T, modes []holdMode, test func(*testing.T, *project)) {
	for _, mode := range modes {
		t.Run(mode.name, func(t *testing.T) {
			m := harness.NewMachine(t)
			p := &project{m, mode, m.HomeOf(mode.account)}
			if mode.name == "daemon" {
				m.StartDaemon()
			}
			m.Write(m.Dir+"/nested.py", nestedScript)
			m.Write(m.Dir+"/policy.yaml", `policy: {builtin: false, trust: {sandboxes: true}, files: {write: [., ~/.cache/tool], allow: [~/.gitconfig],
				deny: [./secrets.json], read_only: [./.git/hooks, ./.claude/settings.json, ./notes]}`+mode.more+"}\n")
			m.Mkdir(p.home+"/project", mode.account)
			p.sh(`git init -q --template= && mkdir .git/hooks ~/Documents && for f in notes a b c ~/Documents/letter; do echo mine >$f; done`)
			test(t, p)
		})
	}
}

// sh runs a script in the workspace, outside any run.
func (p *project) sh(script string) string {
	p.T.Helper()
	return p.OK(p.account, "env", "-C", "project", "sh", "-ec", script).Stdout
}

// start starts an enforced run of a script, in which `refused COMMAND` says if COMMAND works.
func (p *project) start(script string) *harness.Task {
	script = `refused() { if (eval "$1"); then echo "worked: $1"; fi; }; nested() { python3 -IS ` + p.Dir + `/nested.py "$@"; }; ` + script
	argv := strings.Fields("env -C project " + strings.ReplaceAll(p.run, "TATTLE", p.Bin))
	return p.StartAs(p.account, append(argv, "--enforce", "--config", p.Dir+"/policy.yaml", "--", "sh", "-ec", script)...)
}

// finish waits for a run, which must succeed with nothing getting through.
func (p *project) finish(k *harness.Task) {
	p.T.Helper()
	if out := k.Result(); out.Exit != 0 || strings.Contains(out.Stdout, "worked: ") {
		p.T.Errorf("got status %d, want 0 with each attempt refused:\n%s\n%s", out.Exit, out.Stdout, out.Stderr)
	}
}

// actions describes the last run's file events, other than reads, for which keep returns true.
func (p *project) actions(keep func(*event.Event) bool) (list []string) {
	for _, e := range p.Find(p.LastOf(p.account), "", "") {
		if e.Kind != event.File || e.Op == event.Read || e.Op == event.List || !keep(e) {
			continue
		}
		text := strings.Join(strings.Fields(fmt.Sprintln(e.Op, e.Target, e.Dest, e.Error)), " ")
		if e.Created {
			text += " created"
		}
		for range e.Weight() {
			list = append(list, strings.NewReplacer(p.home+"/project/", "", p.home, "~").Replace(text))
		}
	}
	return list
}

// changes describes the last run's changes outside .git.
func (p *project) changes() (list []string) {
	var view struct {
		Changes []struct {
			Path, Change string
			Undoable     bool
		}
	}
	p.Must(json.Unmarshal([]byte(p.OK(p.account, "tattle", "view", "--json").Stdout), &view))
	for _, c := range view.Changes {
		if c.Undoable && !strings.Contains(c.Path, "/.git/") {
			list = append(list, c.Change+" "+strings.NewReplacer(p.home+"/project/", "", p.home, "~").Replace(c.Path))
		}
	}
	return list
}

func (p *project) want(what string, got []string, want ...string) {
	p.T.Helper()
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		p.T.Errorf("%s mismatch (-want +got):\n%s", what, diff)
	}
}

func isBlocked(e *event.Event) bool { return e.Blocked }

func TestHeldCallsAreCheckedInEveryMode(t *testing.T) {
	inHoldModes(t, holdModes, func(t *testing.T, p *project) {
		p.finish(p.start(`
			refused 'echo x >secrets.json'
			refused 'mkfifo secrets.json'
			refused 'ln -s a secrets.json'
			mkdir prepared; echo x >prepared/settings.json
			refused 'mv prepared .claude'
			refused 'ln -s prepared .claude'
			mkdir .claude
			refused 'mkdir .claude/settings.json'
			refused 'ln a .claude/settings.json'
			refused 'nested inherited rename .git moved'
			refused 'rm -f ~/Documents/letter'
			rm -r prepared .claude

			umask 027
			mkdir -p ~/.cache/tool/sub
			git config --global user.name someone
			git add .; git -c user.email=a@b.invalid commit -qm one`))
		p.want("blocked events", p.actions(isBlocked),
			"write secrets.json EACCES", "write secrets.json EACCES", "symlink a secrets.json EACCES",
			"rename prepared .claude EROFS", "symlink prepared .claude EROFS",
			"mkdir .claude/settings.json EROFS", "link a .claude/settings.json EROFS",
			"rename .git moved EBUSY", "delete ~/Documents/letter EROFS")
		p.want("brokered events", p.actions(func(e *event.Event) bool { return e.Error == "" && strings.HasPrefix(e.Target, p.home+"/.") }),
			"mkdir ~/.cache", "mkdir ~/.cache/tool", "mkdir ~/.cache/tool/sub", "write ~/.gitconfig.lock created", "rename ~/.gitconfig.lock ~/.gitconfig")
		p.want("the result", strings.Fields(p.sh(`ls -A; git ls-files; git config --global user.name; stat -c %a:%U ~/.gitconfig ~/.cache/tool`)),
			".git", "a", "b", "c", "notes", "a", "b", "c", "notes", "someone", "640:"+p.account.Name, "750:"+p.account.Name)
		for _, e := range p.Find(p.LastOf(p.account), event.Before, "") {
			if name := e.Target[strings.LastIndexByte(e.Target, '/')+1:]; slices.Contains([]string{"letter", "secrets.json", "moved"}, name) {
				t.Errorf("the keeper got the refused call on %s", e.Target)
			}
		}
		if !strings.Contains(p.run, "--undo=false") {
			p.sh(`tattle undo --yes; test ! -e ~/.gitconfig`)
		}
	})
}

func TestANestedNamespaceCannotReplaceAProtectedPath(t *testing.T) {
	inHoldModes(t, []holdMode{byTracer, byListener}, func(_ *testing.T, p *project) {
		p.finish(p.start(`
			elsewhere() { bwrap --unshare-user --ro-bind /usr /usr --ro-bind-try /lib /lib --ro-bind-try /lib64 /lib64 --bind . /w --chdir /w "$@"; }
			refused 'elsewhere mv .git bound'
			refused 'elsewhere touch /w/secrets.json'
			elsewhere rm /w/a
			refused 'nested inherited unlink notes'
			refused 'nested inherited rename b notes'
			refused 'nested inherited rmdir .git/hooks'
			nested inherited unlink b
			refused 'nested detached rename .git detached'
			refused 'nested detached mkdir secrets.json'
			nested detached rename c d
			elsewhere --ro-bind /dev/null /w/secrets.json --tmpfs /w/.claude/settings.json true
			refused 'echo x >secrets.json'
			rm -f secrets.json; rmdir .claude/settings.json || rmdir .claude`))
		p.want("blocked events", p.actions(isBlocked),
			"rename .git bound EBUSY", "write secrets.json EACCES", "delete notes EBUSY", "rename b notes EBUSY", "delete .git/hooks EBUSY",
			"rename .git detached EBUSY", "mkdir secrets.json EACCES", "write secrets.json EACCES")
		p.want("changes", p.changes(), "deleted a", "deleted b", "renamed d")
		p.want("the workspace", strings.Fields(p.sh(`tattle undo --yes >&2; ls -A; ls -d .git/hooks`)), ".git", ".git/hooks", "a", "b", "c", "notes")
	})
}

func TestAPathThatIsReplacedFromOutsideStaysProtected(t *testing.T) {
	inHoldModes(t, []holdMode{byTracer, byListener}, func(_ *testing.T, p *project) {
		k := p.start(harness.Hold + `
			refused 'echo x >>notes'; refused 'chmod 777 notes'; refused 'ln notes other'; refused 'rm -f notes'
			refused 'echo x >.git/hooks/pre-commit'; refused 'echo x >secrets.json'`)
		p.UntilHeld(k)
		p.sh(`test ! -L secrets.json; echo saved >new; mv new notes; rmdir .git/hooks; mkdir .git/hooks; echo saved >secrets.json`)
		p.Release(p.account)
		p.finish(k)
		p.want("the files", strings.Fields(p.sh(`cat notes secrets.json; ls .git/hooks`)), "saved", "saved")
		p.want("changes", p.changes())
	})
}

func TestANestedSandboxGetsNothingFromTheBroker(t *testing.T) {
	inHoldModes(t, []holdMode{byTracer, byListener}, func(_ *testing.T, p *project) {
		p.finish(p.start(`
			sandboxed() { bwrap --unshare-user --ro-bind / / "$@"; }
			sandboxed true; refused 'sandboxed mkdir ~/.cache'; refused 'sandboxed touch ~/.gitconfig'`))
		p.sh(`test ! -e ~/.cache; test ! -e ~/.gitconfig`)
	})
}

func TestAStoppedLauncherDoesNotHangTheRun(t *testing.T) {
	inHoldModes(t, []holdMode{byTracer, byListener}, func(t *testing.T, p *project) {
		k := p.start(harness.Hold + `refused 'touch ~/.gitconfig'; refused 'touch secrets.json'; touch finished`)
		p.UntilHeld(k)
		p.Must(k.Process.Signal(unix.SIGSTOP))
		t.Cleanup(func() { _ = k.Process.Signal(unix.SIGCONT) }) // it has usually exited
		p.Release(p.account)
		p.Until("the command to finish", func() bool { _, err := os.Stat(p.home + "/project/finished"); return err == nil })
		p.Must(k.Process.Signal(unix.SIGCONT))
		p.finish(k)
		p.sh(`test ! -e ~/.gitconfig`)
	})
}

func TestTheTracerChecksCallsAfterTheRecorderHasDied(t *testing.T) {
	inHoldModes(t, []holdMode{byTracer}, func(t *testing.T, p *project) {
		k := p.start(harness.Hold + `sleep 0.5; refused 'touch secrets.json'; touch ~/.gitconfig; echo finished`)
		p.UntilHeld(k)
		p.Must(unix.Kill(p.HelperPID("recorder"), unix.SIGKILL))
		p.Release(p.account)
		if out := k.Result(); out.Stdout != "held\nfinished\n" {
			t.Errorf("got %+v, want the reserved path refused and the allowed one created", out)
		}
	})
}

// The kernel allows a process one seccomp listener, and the outer run has it.
func TestARunWhoseCallsCannotBeHeldSaysSo(t *testing.T) {
	inner := holdMode{name: "inside a run", account: harness.Root, run: "tattle run -q --store ../outer -- tattle run --sensor ebpf"}
	inHoldModes(t, []holdMode{inner}, func(t *testing.T, p *project) {
		p.Expect(p.start(`! echo x >>notes`).Result(), 0, "calls cannot be held")
		if gap := p.WantEvent(p.LastOf(p.account), event.Lost, "the checks on calls"); !strings.Contains(gap.Reason, "missing can be created") {
			t.Errorf("got the reason %q, want what is no longer prevented", gap.Reason)
		}
	})
}
