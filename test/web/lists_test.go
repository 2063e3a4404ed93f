package web

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
	"tattle/test/sample"
)

func TestProcessesShowsTheCommandInPlaceOfThePreamble(t *testing.T) {
	const before, after = "source /home/me/.claude/shell-snapshots/snapshot-bash-1-a.sh 2>/dev/null || true && ", " < /dev/null && pwd -P >| /tmp/claude-2bb6-cwd"
	store := t.TempDir()
	r := sample.Begin(t, store, "wrapped", sample.Start)
	r.Call("", "Bash", map[string]string{"command": `echo "it's"`}, func() string {
		r.Exit(r.Exec(1, "/usr/bin/bash", "-c", before+`eval 'echo "it'"'"'s"'`+after))
		r.Exit(r.Exec(1, "/usr/bin/bash", "-c", before+`touch extra && eval 'ls'`+after))
		// A shell execs its last command.
		last := r.Exec(1, "/usr/bin/bash", "-c", "sleep 2\ntouch slept")
		r.Add(last, event.Event{Kind: event.Process, Op: event.Exec, Target: "/usr/bin/touch", Argv: []string{"touch", "slept"}})
		return ""
	})
	id := r.End("Done.").ID
	servedAndExported(t, store, id, func(_ *testing.T, p tab) {
		p.visit("#/run/%s/processes", id)
		p.wantTexts(".row code", "none", "agent --yes", `bash -c … echo "it's"`, "bash -c … touch extra && eval 'ls'",
			"bash -c 'sleep 2 ↵ touch slept' → touch slept")
		p.click(".row code", "echo")
		p.waitFor(".panel .fields", before)
		p.visit("#/run/%s/log?op=exec", id)
		p.waitFor(".row", `bash -c … echo "it's"`)
	})
	if out := tattle(t, store, "query", "--op", "exec"); !strings.Contains(out, `bash -c … echo "it's"`) {
		t.Errorf("query printed\n%s\nwant the command without the preamble", out)
	}
}

// followFigures is a script that follows the link of each figure in Files. For each it returns
// "PATH FIGURE", the log's total, and the log's rows.
const followFigures = `(async () => {
	const links = [...document.querySelectorAll(".counter a")].map((a) => [a.closest(".row").querySelector(".path a").title + " " + a.textContent, a.hash]);
	const until = async (test) => { while (!test()) await new Promise((done) => setTimeout(done)); };
	const found = [];
	for (const [figure, hash] of links) {
		const old = document.querySelector(".list, .empty");
		location.hash = hash;
		await until(() => !old.isConnected && document.querySelector(".total")?.textContent && !document.querySelector(".loading, .row:empty"));
		const rows = [...document.querySelectorAll(".row")].map((row) => row.querySelector(".verb").textContent + " " + row.querySelector("code").textContent.trim());
		found.push([figure, document.querySelector(".total").textContent, ...rows]);
	}
	return found;
})()`

func TestEachFigureOfFilesListsTheEventsThatItCounts(t *testing.T) {
	const dir = sample.Workspace + "/d[1]*"
	store := t.TempDir()
	r := sample.Begin(t, store, "files", sample.Start)
	r.Shell("", "make", func(proc int) string {
		for _, e := range []event.Event{
			{Op: event.Mkdir, Target: dir},
			{Op: event.Read, Target: dir + "/a"},
			{Op: event.Read, Target: dir + "/a", Count: 39},
			{Op: event.Lock, Target: dir + "/a"},
			{Op: event.Read, Target: dir + "/missing", Error: "ENOENT"},
			{Op: event.Write, Target: dir + "/a", Error: "EACCES"},
			{Op: event.Rename, Target: dir + "/a", Dest: sample.Workspace + "/d1"},
			{Op: event.Rename, Target: sample.Home + "/b", Dest: dir + "/b"},
			{Op: event.Read, Target: dir + "x"},
			{Op: event.List, Target: "/home"},
		} {
			e.Kind = event.File
			r.Add(proc, e)
		}
		return ""
	})
	id := r.End("Done.").ID

	// The agent's own read of the C library is housekeeping. Those of the shell and of make are not.
	lists := map[string][]string{
		dir + " 2 reads":          {"read d[1]*/a", "read d[1]*/a 39 times"},
		dir + " 2 writes":         {"mkdir d[1]*", "rename ~/b → d[1]*/b"},
		dir + " 1 delete":         {"rename d[1]*/a → d1"},
		dir + " 1 refused":        {"write d[1]*/a EACCES"},
		sample.Home + " 1 delete": {"rename ~/b → d[1]*/b"},
		"/home 1 read":            {"list /home"},
		"/ 3 reads":               {"read /usr/lib/libc.so.6", "read /usr/lib/libc.so.6", "list /home"},
	}
	servedAndExported(t, store, id, func(t *testing.T, p tab) {
		for query, wanted := range map[string]map[string][]string{
			"":                            lists,
			"show=all&search=libc":        {"/usr/lib/libc.so.6 3 reads": slices.Repeat([]string{"read /usr/lib/libc.so.6"}, 3)},
			"show=changed&search=shop/d1": {sample.Workspace + " 3 reads": {"read d[1]*/a", "read d[1]*/a 39 times", "read d[1]*x"}},
		} {
			p.visit("#/run/%s/files?list=paths&%s", id, query)
			got := map[string][]string{}
			for _, found := range eval[[][]string](p, "%s", followFigures) {
				figure, total, rows := found[0], strings.Fields(found[1])[0], found[2:]
				if got[figure] = rows; strings.Fields(figure)[1] != total || fmt.Sprint(len(rows)) != total {
					t.Errorf("%q: %s leads to %s events: %q", query, figure, total, rows)
				}
			}
			for figure, want := range wanted {
				if diff := cmp.Diff(want, got[figure]); diff != "" {
					t.Errorf("%q: %s mismatch (-want +got):\n%s", query, figure, diff)
				}
			}
		}
	})
}
