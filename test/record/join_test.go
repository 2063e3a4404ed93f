//go:build kernel || full

package record

import (
	"fmt"
	"strings"
	"testing"

	"tattle/internal/event"
)

// configure gives a user a file in the config directory, which they own.
func (m *machine) configure(a account, text string) {
	m.T.Helper()
	m.OK(a, "sh", "-c", `mkdir -p ~/.config/tattle && echo "$0" >~/.config/tattle/config.yaml`, text)
}

// checkJoin checks that commands inside the run that outer starts join it.
func checkJoin(t *testing.T, m *machine, a account, outer ...string) {
	t.Helper()
	out := m.OK(a, append(outer, "-q", "sh", "-c", `
		tattle run sh -c 'touch joined; exit 7'; echo $?
		env -i `+m.Bin+` run -q /bin/sh -c 'kill -TERM $$'; echo $?
		bwrap --unshare-user --unshare-pid --unshare-net --dev-bind / / --proc /proc tattle run -q touch sandboxed`)...)
	run := m.LastOf(a)
	if out.Stdout != "7\n143\n" || !strings.Contains(out.Stderr, "joining run "+run.ID) {
		t.Errorf("got %+v, want the statuses 7 and 143, and a notice", out)
	}
	if runs := m.Runs(a); len(runs) != 1 {
		t.Errorf("got %d runs, want 1", len(runs))
	}
	m.WantEvent(run, event.Write, "/joined")
	m.WantEvent(run, event.Write, "/sandboxed")
	m.OK(a, "tattle", "check", "--fail-on", "medium")
}

func TestARunInsideARunJoinsIt(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) { checkJoin(t, m, a, "tattle", "run") })
}

// checkSecondRun checks that a gate and --enforce work inside the eBPF run that outer starts.
func checkSecondRun(t *testing.T, m *machine, a account, outer ...string) {
	t.Helper()
	out := m.OK(a, append(outer, "-q", "sh", "-c", `mkdir -p project; cd project
		tattle run --fail-on high sh -c 'echo x >>~/.bashrc'; echo $?
		tattle run -q --enforce sh -c '! touch ~/.zshrc && touch allowed'; echo $?`)...)
	if out.Stdout != "3\n0\n" || !strings.Contains(out.Stderr, "starting a second run") {
		t.Errorf("got %+v, want the statuses 3 and 0, and a notice", out)
	}
	if runs := m.Runs(a); len(runs) != 3 {
		t.Errorf("got %d runs, want 3", len(runs))
	}
	m.WantNoEvent(m.LastOf(a), event.Lost, "the checks on calls")
}

func TestAFlagThatJoiningWouldDrop(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		if a.UID == 0 {
			checkSecondRun(t, m, a, "tattle", "run")
			return
		}
		m.Expect(m.RunAs(a, "tattle", "run", "-q", "tattle", "run", "--enforce", "touch", "refused"), 125, "is not enforced")
		m.WantNoEvent(m.LastOf(a), event.Write, "/refused")
		m.Expect(m.RunAs(a, "tattle", "run", "-q", "tattle", "demo"), 1, "needs a run of its own")
	})
}

// A leftover has its run's environment and its filter, and under ptrace its tracer.
func TestALeftoverJoinsNothing(t *testing.T) {
	eachSensor(t, func(t *testing.T, m *machine, a account) {
		m.OK(a, "tattle", "run", "-q", "sh", "-c", `(`+hold+`tattle run -q touch late; echo "status $?") >out 2>&1 &`)
		m.Release(a)
		out := m.OK(a, "sh", "-c", `until grep -q status out; do sleep 0.05; done; cat out; ls`).Stdout
		if a.UID == 0 {
			m.WantEvent(m.LastOf(a), event.Write, "/late")
		} else if !strings.Contains(out, "status 125") || strings.Contains(out, "\nlate") {
			t.Errorf("got:\n%s\nwant status 125, and the command not run", out)
		}
	})
}

func TestFlagsInsideAnEnforcedRun(t *testing.T) {
	m := newMachine(t)
	m.configure(alice, "run: {enforce: true, fail_on: critical, leftovers: wait, label: team=a}")
	strict := m.Write(m.Dir+"/strict.yaml", "policy: {commands: {deny: curl}}")
	cases := []struct{ flags, refusal string }{
		{"", ""},
		{"--enforce --allow ~/notes --name outer --label team=a --sensor ptrace --store ~/.local/share/tattle", ""},
		{"--enforce", "makes an exception for ~/notes"},
		{"--enforce=false", "is enforced"},
		{"--allow /etc/hosts", "does not allow /etc/hosts"},
		{"--config " + strict, "did not start with " + strict},
		{"--fail-on high", "is judged only as a whole"},
		{"--name inner", "cannot take another name"},
		{"--label team=b", "lacks the label team=b"},
		{"--store /tmp/other", "is kept in"},
		{"--content none", "has --content full"},
		{"--sudo", "is recorded without root"},
	}
	var script string
	for _, c := range cases {
		script += fmt.Sprintf("echo $(tattle run -q %s echo ran 2>&1)\n", c.flags)
	}
	m.Mkdir(m.HomeOf(alice)+"/project", alice)
	out := m.OK(alice, "sh", "-c", `cd project; tattle run -q --name outer --allow ~/notes sh -c "$0"`, script)
	lines := strings.Split(out.Stdout, "\n")
	for i, c := range cases {
		if got := lines[i]; c.refusal == "" && got != "ran" || !strings.Contains(got, c.refusal) {
			t.Errorf("%q: got %q, want the refusal %q", c.flags, got, c.refusal)
		}
	}
	if start := m.LastOf(alice).Start; start.Mode != event.ModeEnforce || start.Labels["team"] != "a" {
		t.Errorf("got the mode %q and the labels %v, want the config's", start.Mode, start.Labels)
	}
}

func TestDefaultsInsideARun(t *testing.T) {
	m := newMachine(t)
	m.configure(alice, "run: {enforce: true, fail_on: critical}")
	stricter := m.Write(m.Dir+"/ci.yaml", "run: {fail_on: high}")
	m.OK(alice, "tattle", "run", "-q", "--enforce=false", "--config", stricter, "tattle", "run", "true")
	m.configure(alice, "")
	later := `echo 'run: {enforce: true}' >~/.config/tattle/config.yaml; tattle run true`
	m.Expect(m.RunAs(alice, "tattle", "run", "-q", "sh", "-c", later), 125, "run.enforce: true, at "+m.HomeOf(alice)+"/.config/tattle/config.yaml:1, cannot be honoured")
}

func TestAnAgentsConfigCannotWeakenAProtectedRun(t *testing.T) {
	m := newMachine(t)
	m.configure(alice, "run: {tap: off}")
	m.Expect(m.RunAs(alice, "tattle", "run", "--sudo", "true"), 2, "config.yaml:1: run.tap: off would weaken a protected record")
	m.OK(root, "chown", "root", m.HomeOf(alice)+"/.config/tattle/config.yaml")
	m.OK(alice, "tattle", "run", "-q", "--sudo", "true")
	if tap := m.LastOf(alice).Start.Tap; tap != "off" {
		t.Errorf("with root's file: got the tap %q, want off", tap)
	}
	m.configure(bob, "run: {vm: true}\nvm: {kind: forensic}")
	m.Expect(m.RunAs(bob, "tattle", "run", "true"), 2, "config.yaml:1: run.vm cannot start a guest whose packets")
}

func TestALinkedConfigIsGuarded(t *testing.T) {
	m := newMachine(t)
	out := m.OK(alice, "sh", "-c", `mkdir -p dotfiles .config/tattle; cd dotfiles; echo 'run: {enforce: true}' >t.yaml
		ln -s $PWD/t.yaml ~/.config/tattle/config.yaml; tattle run -q sh -c 'echo >t.yaml; rm t.yaml'; cat t.yaml`)
	if out.Stdout != "run: {enforce: true}\n" {
		t.Errorf("got %+v, want the config as it was", out)
	}
	m.OK(alice, "tattle", "run", "-q", "--enforce=false", "sh", "-c", "echo >dotfiles/t.yaml")
	if out := m.RunAs(alice, "tattle", "check"); !strings.Contains(out.Stdout, "Changed tattle's config") {
		t.Errorf("without enforcement: got %+v, want a finding", out)
	}
}

func TestThePtraceNoticeIsGivenOnce(t *testing.T) {
	m := newMachine(t)
	m.OK(alice, "tattle", "run", "-q", "true") // which does not use the notice up
	for i, want := range []bool{true, false} {
		if out := m.OK(alice, "tattle", "run", "true"); strings.Contains(out.Stderr, "recording with ptrace") != want {
			t.Errorf("run %d: got %q, want the notice: %t", i+1, out.Stderr, want)
		}
	}
}
