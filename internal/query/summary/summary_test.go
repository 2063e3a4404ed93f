package summary

import (
	"fmt"
	"strings"
	"testing"

	"tattle/internal/event"
)

// Each action is "op path [dest]", or "create path"; a leading ! makes it housekeeping.
func TestNetChanges(t *testing.T) {
	for actions, want := range map[string]string{
		"create a; write a":                               "created a",
		"write a; chmod a":                                "modified a",
		"create a; delete a":                              "",
		"create a; !delete a":                             "",
		"write a; !delete a":                              "modified a",
		"write a; delete a":                               "deleted a",
		"delete a; create a":                              "modified a",
		"create a.tmp; rename a.tmp a":                    "wrote a",
		"rename a b":                                      "deleted a; wrote b",
		"symlink /etc/passwd a":                           "created a",
		"write /dev/null; write /dev/pts/1; lock a":       "",
		"write /dev/sda":                                  "modified /dev/sda",
		"!create a":                                       "",
		"mkdir .git; create .git/a; rename .git/a .git/b": "created .git/",
		"create .git/hooks/x.sample; create .git/hooks/x": "modified .git/; created .git/hooks/x",
		"rename a node_modules/x/.git/a":                  "deleted a; modified node_modules/",
	} {
		// The workspace is itself in a tool folder, which must not hide it.
		const workspace = "/home/me/.cache/work"
		b, d := newBuilder(), &Digest{}
		b.place.workspace, d.Workspace = workspace, workspace
		for i, action := range strings.Split(actions, "; ") {
			e := &event.Attributed{Event: &event.Event{Seq: int64(i + 1), Kind: event.File}, Attribution: event.Attribution{Cause: event.ByCall, Call: "c"}}
			if rest, ok := strings.CutPrefix(action, "!"); ok {
				action, e.Attribution = rest, event.Attribution{Cause: event.ByHarness}
			}
			words := strings.Fields(action)
			for i, field := range []*string{&e.Target, &e.Dest}[:len(words)-1] {
				if *field = words[i+1]; !strings.HasPrefix(*field, "/") {
					*field = workspace + "/" + *field
				}
			}
			if e.Op = event.Op(words[0]); e.Op == "create" {
				e.Op, e.Created = event.Write, true
			}
			b.addAction(e)
		}
		var got []string
		for _, item := range b.total.effects().Changed.Items {
			got = append(got, fmt.Sprint(item.Op, " ", d.Short(item.Target)))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s: got %q, want %q", actions, got, want)
		}
	}
}

func TestProgramShowsADisguise(t *testing.T) {
	for _, c := range [][4]string{
		{"/usr/bin/python3.11", "", "python3", "python3"},
		{"/usr/bin/x86_64-linux-gnu-gcc-12", "", "gcc", "gcc"},
		{"/usr/bin/bash", "", "-bash", "bash"},
		{"/usr/bin/bash", "/w/build.sh", "bash", "build.sh"},
		{"/usr/bin/curl", "", "ls", "ls (curl)"},
	} {
		if got := Program(c[0], c[1], []string{c[2]}); got != c[3] {
			t.Errorf("%v: got %q", c, got)
		}
	}
}

func TestAFloodOfPathsIsCountedAndNotKept(t *testing.T) {
	const paths = maxRemembered + 1000
	b := newBuilder()
	for n := range paths {
		b.addAction(&event.Attributed{Event: &event.Event{Kind: event.File, Op: event.Write, Target: fmt.Sprint("/data/", n), Created: true}})
	}
	changed := b.total.effects().Changed
	if b.place.items > maxRemembered || len(b.makers) > maxRemembered || changed.Total != paths || !changed.Estimated {
		t.Errorf("%d items and %d makers are kept, of %d (estimated: %v)", b.place.items, len(b.makers), changed.Total, changed.Estimated)
	}
}
