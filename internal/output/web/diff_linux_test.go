package web

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"tattle/internal/event"
	"tattle/internal/query/index"
	"tattle/test/sample"
)

func TestDiffRoute(t *testing.T) {
	store := t.TempDir()
	h := handler(t, store)
	tree := sample.BeginTree(t, store, `printf 'PASSWORD=hunter2\nkept=%s\n' 424242 >.env`)
	tree.Script(`sed -i s/2$/3/ .env`)
	tree.Flush()
	run := "runs/" + tree.ID + "/diff?"
	want := func(route string, status int, text string) {
		t.Helper()
		w := get(h, "http://localhost/api/v1/"+route+"&token=secret")
		if body := w.Body.String(); w.Code != status || !strings.Contains(body, text) || strings.Contains(body, "hunter") {
			t.Errorf("GET %s: got %d and %.500s, want %d and %s", route, w.Code, body, status, text)
		}
	}
	want(run+"turn=1", 200, `{"kind":"added","text":"+PASSWORD=[secret:`)

	// The live run goes on.
	tree.Script(`seq 5000 >long; printf '%05000d\377\n' 0 >wide; printf '\377\033' >odd`)
	tree.Script(`for i in $(seq 60); do echo $i >many$i; done`)
	ended := tree.End()
	want(run+"path="+tree.Workspace+"/long", 200, `{"kind":"added","text":"+999"}],"omitted":4001}],"more":false`)
	want(run+"call=call_2", 200, `"+`+strings.Repeat("0", maxLineLength-1)+`…"`)
	want(run+"call=call_2", 200, `"+\\xff\\x1b"`)
	want(run+"call=call_3", 200, `"more":true`)
	want(run+"path=/etc/passwd", 200, `{"files":[],"more":false}`)
	want(run+"call=", 404, "does not exist")
	want(run+"turn=x", 400, "turn")

	machine, _ := os.Hostname()
	want("runs/"+sample.BeginAs(t, store, event.Event{Machine: machine + "2", UID: os.Geteuid()}).End("").ID+"/diff?", 404, "another machine")
	want("runs/"+sample.BeginAs(t, store, event.Event{Machine: machine, UID: os.Geteuid() + 1}).End("").ID+"/diff?", 404, "another user")
	if _, err := diffs(new(Fleet), tree.ID, nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a fleet's diff: got the error %v, want one that gives status 404", err)
	}

	ix, err := index.Open(ended)
	if err != nil {
		t.Fatal(err)
	}
	defer ix.Close()
	s, err := takeSnapshot(ix, maxExported)
	if text, _ := json.Marshal(s); err != nil || strings.Contains(string(text), "kept=42424") {
		t.Errorf("an exported page: got the error %v or a line of a file, want neither", err)
	}
}
