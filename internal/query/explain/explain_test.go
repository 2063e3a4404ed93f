package explain

import (
	"path"
	"slices"
	"strings"
	"testing"

	"tattle/internal/event"
	"tattle/internal/query/index"
	"tattle/test/sample"
)

func TestChainNamesTheProgramThatRanAtTheTime(t *testing.T) {
	const command = "echo > early; cc main.c; git add late"
	r := sample.Begin(t, t.TempDir(), "exec", sample.Start)
	r.Prompt("Build it")
	r.Call("", "Bash", map[string]string{"command": command}, func() string {
		shell := r.Exec(1, "/usr/bin/bash", "-c", command)
		r.File(shell, event.Write, "early")
		r.File(r.Exec(shell, "/usr/bin/cc", "main.c"), event.Write, "a.out")
		r.Add(shell, event.Event{Kind: event.Process, Op: event.Exec, Target: "/usr/bin/git", Argv: []string{"git", "add", "late"}})
		r.File(shell, event.Read, "late")
		return ""
	})
	ix, err := index.Open(r.End(""))
	if err != nil {
		t.Fatal(err)
	}
	defer ix.Close()
	for _, c := range []struct{ name, file, want string }{
		{"the shell before its exec", "early", "prompt Bash bash write"},
		{"a child forked before the exec", "a.out", "prompt Bash bash cc write"},
		{"the shell after its exec", "late", "prompt Bash git read"},
	} {
		t.Run(c.name, func(t *testing.T) {
			x, err := Subject(ix, c.file, "/")
			if err != nil {
				t.Fatal(err)
			}
			if got := labels(x); got != c.want {
				t.Errorf("Subject(%q): got the steps %q, want %q", c.file, got, c.want)
			}
		})
	}
}

func TestAProgramIsShownOnce(t *testing.T) {
	r := sample.Begin(t, t.TempDir(), "pipe", sample.Start)
	r.Prompt("Send it")
	r.Call("", "Bash", map[string]string{"command": "cat key | curl"}, func() string {
		shell := r.Exec(1, "/usr/bin/bash", "-c", "cat key | curl")
		curl := r.Exec(shell, "/usr/bin/curl")
		r.File(r.Exec(shell, "/usr/bin/cat", "key"), event.Read, "key")
		r.File(curl, event.Write, "sent")
		return ""
	})
	ix, err := index.Open(r.End(""))
	if err != nil {
		t.Fatal(err)
	}
	defer ix.Close()
	events, err := ix.Collect(index.Filter{})
	if err != nil {
		t.Fatal(err)
	}
	x, err := buildTree(ix, "", slices.DeleteFunc(events, func(e *event.Attributed) bool {
		return !slices.Contains([]string{"curl", "key", "sent"}, path.Base(e.Target))
	}))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := labels(x), "prompt Bash bash cat read curl write"; got != want {
		t.Errorf("buildTree: got the steps %q, want %q", got, want)
	}
}

func labels(x *Explanation) string {
	var labels []string
	for _, step := range x.Steps {
		labels = append(labels, step.Label)
	}
	return strings.Join(labels, " ")
}
