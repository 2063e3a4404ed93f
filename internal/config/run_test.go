package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRunDefaults(t *testing.T) {
	for _, c := range []struct{ name, user, named, want string }{
		{name: "none", user: "run:", want: ""},
		{name: "any spelling", user: "Run:\n  Fail-On: HIGH\n  enforce: yes\n  label: a=b", want: "enforce=true@user.yaml:3 fail-on=high@user.yaml:2 label=a=b@user.yaml:4"},
		{name: "the last wins", user: "run: {quiet: true}\n---\nrun: {quiet: false}", want: "quiet=false@user.yaml:3"},
		{name: "a key with no value", user: "run:\n  sensor:", want: ""},
		{name: "a wrong word", user: "run: {sensor: bpf}", want: `user.yaml:1: sensor cannot be "bpf": did you mean "ebpf"?`},
		{name: "a label with no value", user: "run: {label: [team]}", want: `user.yaml:1: an entry of label: "team": want KEY=VALUE`},
		{name: "a flag with a key of its own", user: "run: {allow: notes}", want: `user.yaml:1: unknown key "allow" in run: use policy.files.allow`},
		{name: "a flag outside the section", user: "enforce: true", want: `unknown key "enforce" in the file: put it in the run section`},
		{name: "the store", user: "run: {store: /tmp}", want: `user.yaml:1: unknown key "store" in run: no file can redirect the record`},

		{
			name: "a named file tightens", user: "run: {fail_on: high, enforce: false}", named: "run: {fail_on: low, enforce: true, label: a=b}",
			want: "enforce=true@named.yaml:1 fail-on=low@named.yaml:1 label=a=b@named.yaml:1",
		},
		{name: "a named file turns enforce off", user: "run: {enforce: true}", named: "run: {enforce: false}", want: "named.yaml:1: run.enforce cannot be false"},
		{name: "a named file loosens fail_on", user: "run: {fail_on: high}", named: "run: {fail_on: none}", want: "named.yaml:1: run.fail_on cannot be none"},
		{name: "a named file turns the tap off", named: "\nrun: {tap: off}", want: "named.yaml:2: run.tap cannot be off"},
		{name: "a named file starts a guest", named: "run: {vm: true}", want: "named.yaml:1: run.vm cannot be true"},
		{name: "a named file sends the run to a model", named: "run: {review: true}", want: "named.yaml:1: run.review cannot be true"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, other := t.TempDir()+"/", t.TempDir()+"/"
			for name, text := range map[string]string{dir + "user.yaml": c.user, other + "named.yaml": c.named} {
				if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			loaded, err := LoadFrom(dir, []string{other + "named.yaml"})
			var defaults []Default
			if err == nil {
				defaults, err = loaded.RunDefaults()
			}
			var texts []string
			for _, d := range defaults {
				texts = append(texts, fmt.Sprintf("%s=%s@%s", d.Flag, d.Value, filepath.Base(d.At.String())))
			}
			if got := strings.Join(texts, " "); err == nil && got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			} else if err != nil && (c.want == "" || !strings.Contains(err.Error(), c.want)) {
				t.Errorf("got the error %q, want %q", err, c.want)
			}
		})
	}
}
