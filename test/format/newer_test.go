package format

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
	"tattle/internal/journal"
)

const upgradeMessage = "the run is in format 99, and this tattle reads up to format 1: upgrade tattle"

// newerStore returns a store in which the run "report" is in format 99, with a start
// event that format 1 cannot parse. The run "unfinished" is unchanged. The test fails if
// anything changes the newer run's files.
func newerStore(t *testing.T) store {
	s := newStore(t)
	text := bytes.Replace(s.journal(reportID), []byte(`"format":1,`), []byte(`"format":99,"pid":{"host":7},`), 1)
	text = bytes.Replace(text, []byte(`"workspace":"/home/me/shop"`), []byte(`"workspace":"`+s.home+`"`), 1)
	s.must(os.Remove(s.path("runs", reportID, "journal.jsonl.zst")))
	s.must(os.WriteFile(s.path("runs", reportID, "journal.jsonl"), text, 0o600))
	s.must(os.WriteFile(filepath.Join(s.home, "newer.jsonl"), text, 0o600))
	before := s.contents(reportID)
	t.Cleanup(func() {
		if diff := cmp.Diff(before, s.contents(reportID)); diff != "" {
			t.Errorf("the newer run's files changed (-before +after):\n%s", diff)
		}
	})
	return s
}

func (s store) contents(id string) map[string]string {
	dir, files := os.DirFS(s.path("runs", id)), map[string]string{}
	entries, err := fs.ReadDir(dir, ".")
	s.must(err)
	for _, entry := range entries {
		data, err := fs.ReadFile(dir, entry.Name())
		s.must(err)
		files[entry.Name()] = string(data)
	}
	return files
}

// forbiddenServer returns the URL of a server that fails the test if it gets any
// request.
func forbiddenServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("got the request %s %s, want none", r.Method, r.URL)
		w.WriteHeader(http.StatusBadRequest)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestEveryCommandRefusesANewerRun(t *testing.T) {
	s, server := newerStore(t), forbiddenServer(t)
	for _, command := range []string{
		"view", "view report", "view " + reportID, "view newer.jsonl", "view report --follow", "query report", "sql report SELECT(1)",
		"explain report 1", "check report", "check --label team=shop", "verify report", "verify newer.jsonl", "learn report",
		"compare unfinished report", "contention report", "contention --label team=shop", "diff report", "apply report", "ui report",
		"ignore report F1 --reason none", "review report --model m --url " + server, "export report --endpoint " + server,
		"export report -o out.jsonl", "export report -o out.html", "export report -o out.sarif", "export report -o out.md",
	} {
		t.Run(strings.ReplaceAll(command, server, "URL"), func(t *testing.T) {
			if out := s.in(t).try(strings.Fields(command)...); out.Exit != 1 || out.Stdout != "" || !strings.Contains(out.Stderr, upgradeMessage) {
				t.Errorf("tattle %s: got %+v, want exit status 1, no output and the error %q", command, out, upgradeMessage)
			}
		})
	}
	if left, _ := filepath.Glob(s.home + "/out.*"); left != nil {
		t.Errorf("a refused export left %v, want no file", left)
	}
}

func TestListsNameANewerRunAndShowTheRest(t *testing.T) {
	s := newerStore(t)
	runs := s.json("runs")
	if problem, _ := runs[1]["error"].(string); runs[0]["error"] != nil || runs[1]["name"] != "report" || !strings.Contains(problem, upgradeMessage) {
		t.Errorf("runs --json: got %v, want only the second run, report, to have the error %q", runs, upgradeMessage)
	}
	if out := s.try("runs"); !strings.Contains(out.Stdout, "format 99") {
		t.Errorf("runs: got %+v, want it to name format 99", out)
	}
	if out := s.try("query", "--all"); out.Exit != 1 || !strings.Contains(out.Stdout, unfinishedID) || !strings.Contains(out.Stderr, upgradeMessage) {
		t.Errorf("query --all: got %+v, want exit status 1, the other run's events and the error %q", out, upgradeMessage)
	}
	get := s.ui()
	for route, want := range map[string]bool{"runs": true, "runs/" + reportID + "/story": false, "runs/" + reportID + "/events": false} {
		if status, body := get(route); (status == http.StatusOK) != want || !bytes.Contains(body, []byte(upgradeMessage)) {
			t.Errorf("GET %s: got status %d and %s, want the error %q (with status 200: %v)", route, status, body, upgradeMessage, want)
		}
	}
}

func TestPruneKeepsANewerRun(t *testing.T) {
	out := newerStore(t).try("prune", "--max-size", "1", "--unshipped")
	if out.Exit != 0 || !strings.Contains(out.Stdout, unfinishedID) || !strings.Contains(out.Stderr, "Kept 1 in a newer format") {
		t.Errorf("prune: got %+v, want %s deleted and the newer run kept", out, unfinishedID)
	}
}

func TestShipSendsNothingOfANewerRun(t *testing.T) {
	s := newerStore(t)
	s.must(os.RemoveAll(s.path("runs", unfinishedID)))
	if out := s.try("ship", "--to", forbiddenServer(t)); out.Exit != 1 || !strings.Contains(out.Stderr, upgradeMessage) {
		t.Errorf("ship: got %+v, want exit status 1 and the error %q", out, upgradeMessage)
	}
}

// A later release may add kinds, ops and fields without a new format.
func TestUnknownKindsOpsAndFieldsAreTolerated(t *testing.T) {
	s := newStore(t)
	w, err := journal.OpenStore(s.path()).Create(event.AssertRedacted(&event.Event{Kind: event.Run, Op: event.Start, Name: "later", Config: []byte(`{"later":1}`)}))
	s.must(err)
	for _, e := range []*event.Event{{Kind: "device", Op: "claim", Proc: 1}, {Kind: event.File, Op: "clone", Proc: 1, Target: "/a"}} {
		s.must(w.Append(event.AssertRedacted(e)))
	}
	s.must(w.Close())
	path := filepath.Join(w.Run().Dir, "journal.jsonl")
	s.must(os.WriteFile(path, rechain(bytes.ReplaceAll(s.journal(w.Run().ID), []byte(`"kind":`), []byte(`"later":{"a":[1]},"kind":`))), 0o600))
	var ops []any
	for _, e := range s.json("query", "later") {
		ops = append(ops, e["op"])
	}
	if out := s.try("view", "later"); out.Exit != 0 || !slices.Equal(ops, []any{"start", "claim", "clone"}) {
		t.Errorf("got the ops %v from query and %+v from view, want [start claim clone] and exit status 0", ops, out)
	}
}

// rechain computes a journal's block lines again, as docs/record.md defines them.
func rechain(text []byte) (chained []byte) {
	var block []byte
	for line := range bytes.Lines(text) {
		if bytes.HasPrefix(line, []byte(`{"block":`)) {
			block = fmt.Appendf(nil, "%x", sha256.Sum256(block))
			chained = fmt.Appendf(chained, "{\"block\":%q}\n", block)
		} else {
			block, chained = append(block, line...), append(chained, line...)
		}
	}
	return chained
}
