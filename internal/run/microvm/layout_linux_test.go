package microvm

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/config"
	"tattle/internal/policy"
	"tattle/internal/run/launcher"
)

func load(t *testing.T, text string) *config.Config {
	t.Helper()
	c := new(config.Config)
	err := c.Add("test.yaml", []byte(text))
	if err == nil {
		c.VM, err = Complete(c.VM)
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// newHome holds programs installed in each of the usual ways.
func newHome(t *testing.T) string {
	home := resolved(t.TempDir())
	for name, text := range map[string]string{
		"project/file": "", "data/file": "", ".local/lib/x": "", ".local/bin/lone": "", "loose": "",
		".nvm/v20/bin/node": "", ".nvm/v20/lib/x": "", "tools/node_modules/agent/cli.js": "#!/usr/bin/env -S A=1 node\n",
		".local/bin/npm-agent": "->../../tools/node_modules/agent/cli.js",
		"venv/pyvenv.cfg":      "", "venv/bin/tool": "#!" + home + "/venv/bin/python\n", "venv/bin/python": "->" + home + "/.pyenv/3/bin/python",
		".pyenv/3/bin/python": "", ".pyenv/3/lib/x": "",
	} {
		path := filepath.Join(home, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, ok := strings.CutPrefix(text, "->"); err == nil && ok {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(text), 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", home+"/.local/bin:"+home+"/.nvm/v20/bin:"+home+"/venv/bin")
	return home
}

func layoutOf(t *testing.T, home, dir, command, text string) (*layout, error) {
	o := &Options{Options: launcher.Options{Config: load(t, text), Notice: func(string) {}}}
	return newLayout([]string{command}, o, policy.Roots{Home: home, Workspace: filepath.Join(home, dir)}, home+"/data/store")
}

func TestWhatTheGuestSeesOfTheHome(t *testing.T) {
	home := newHome(t)
	for _, c := range []struct{ dir, command, config, want string }{
		{"project", "missing", "", "project:overlay"},
		{"project", "lone", "vm: {kind: trusted}", "project:rw .local/bin/lone"},
		{"project", home + "/loose", "vm: {mounts: [., ~/data]}", "data:ro project:ro loose"},
		{"project", "npm-agent", "", ".nvm/v20:ro project:overlay tools/node_modules:ro"},
		{"project", "tool", "", ".pyenv/3:ro project:overlay venv:ro"},
		{"", "tool", "vm: {mounts: [{path: ., mode: overlay}]}", ":overlay"},
		{"", "tool", "", "whole home"},
		{"project", "tool", "vm: {mounts: [{path: ~/data, mode: rw}]}", "its own record"},
		{"project", "tool", "vm: {mounts: [file]}", "existing folder"},
	} {
		l, err := layoutOf(t, home, c.dir, c.command, c.config)
		if err != nil {
			if !strings.Contains(err.Error(), c.want) {
				t.Errorf("%+v: %v", c, err)
			}
			continue
		}
		var seen []string
		for _, s := range l.Shares {
			if policy.Within(s.Path, home) {
				seen = append(seen, s.Path+":"+s.Mode)
			}
		}
		if got := strings.NewReplacer(home+"/", "", home, "").Replace(strings.Join(append(seen, l.Carried...), " ")); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestOnlyNamedVariablesPassAndNoValueIsStored(t *testing.T) {
	t.Setenv("NAMED", "one")
	t.Setenv("UNNAMED", "two")
	l, err := layoutOf(t, newHome(t), "project", "lone", "vm: {env: [NAMED, GIVEN=three, UNSET]}")
	if err != nil {
		t.Fatal(err)
	}
	env := strings.Join(l.Env, " ")
	if !slices.Contains(l.Env, "NAMED=one") || !slices.Contains(l.Env, "GIVEN=three") || strings.Contains(env, "UNNAMED") || strings.Contains(env, "UNSET") {
		t.Error("the guest gets", env)
	}
	if strings.Contains(string(l.Launch.Config), "three") {
		t.Errorf("the stored config is %s", l.Launch.Config)
	}
}

func TestReachable(t *testing.T) {
	const list = "\npolicy: {hosts: {allow: [a.test]}}"
	for _, c := range []struct {
		config  string
		enforce bool
		want    []config.Host
	}{
		{list, false, []config.Host{"a.test"}},
		{"policy: {hosts: {allow: []}}", false, []config.Host{}},
		{"vm: {network: open}" + list, false, nil},
		{"vm: {network: open}" + list, true, []config.Host{"a.test"}},
		{"vm: {kind: trusted}", true, nil},
	} {
		if diff := cmp.Diff(c.want, reachable(load(t, c.config), c.enforce)); diff != "" {
			t.Errorf("%+v: %s", c, diff)
		}
	}
	models := reachable(load(t, ""), false)
	if !slices.Contains(models, "api.anthropic.com:443") || slices.ContainsFunc(models, func(h config.Host) bool { return strings.Contains(string(h), "*") }) {
		t.Error("by default:", models)
	}
}

func TestKindsYieldToTheConfig(t *testing.T) {
	if v := load(t, "vm: {kind: Forensic, packets: false}").VM; *v.Packets || v.Syscalls != "all" || v.Network != "policy" {
		t.Errorf("got %+v", v)
	}
	if v := load(t, "vm: {kind: offline}").VM; v.Network != noNetwork || v.Memory != 2<<30 {
		t.Errorf("got %+v", v)
	}
}
