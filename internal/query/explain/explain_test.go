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
	for file, want := range map[string]string{
		"early": "prompt Bash bash write",
		"a.out": "prompt Bash bash cc write",
		"late":  "prompt Bash git read",
	} {
		x, err := Subject(ix, file, "/")
		if err != nil {
			t.Fatal(err)
		}
		var labels []string
		for _, step := range x.Steps {
			labels = append(labels, step.Label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("%s: got %q, want %q", file, got, want)
		}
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
	x, err := chain(ix, "", slices.DeleteFunc(events, func(e *event.Attributed) bool {
		return !slices.Contains([]string{"curl", "key", "sent"}, path.Base(e.Target))
	}))
	if err != nil {
		t.Fatal(err)
	}
	var labels []string
	for _, step := range x.Steps {
		labels = append(labels, step.Label)
	}
	if got, want := strings.Join(labels, " "), "prompt Bash bash cat read curl write"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
