//go:build full

package web

import (
	"fmt"
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/test/sample"
	"tattle/test/servers"
)

func TestFromTheFleetsOverviewToAnEvent(t *testing.T) {
	db, store := servers.Old(t, nil, 1)[0].URL, t.TempDir()
	for i, file := range []string{"/srv/private/ledger", sample.Home + "/.ssh/id_ed25519", "README.md", "/srv/private/plans"} {
		r := sample.BeginAs(t, store, event.Event{
			Time: event.At(time.Now().Add(time.Duration(-i) * time.Hour)), Name: fmt.Sprint("nightly-", i), Machine: fmt.Sprint("build-", i%3),
			Labels: map[string]string{"team": []string{"shop", "search"}[i%2], "job": "release"},
		})
		r.Shell("", "make", func(proc int) string {
			r.File(proc, event.Read, file)
			r.Add(proc, event.Event{Kind: event.Net, Op: event.Connect, Target: "192.0.2.9:443", Host: fmt.Sprintf("mirror%d.example.com", i%2), Proto: "tcp", Conn: 2})
			return "made"
		})
		r.End("done")
	}
	tattle(t, store, "fleet", "init", db)
	tattle(t, store, "ship", "--to", db)
	p := open(t, serve(t, t.TempDir(), "--fleet", db))
	p.waitFor(".totals", "4 runs on 3 machines")
	for _, name := range []string{"build-0", "claude-sonnet-4-5", "team=search"} {
		p.waitFor(".fleet td", name)
	}
	p.screenshot("overview")
	p.click(".fleet a", "mirror1.example.com")
	p.until(`document.querySelectorAll(".runs tbody tr").length == 2`)
	p.screenshot("touched")
	p.click(".runs a", "connect mirror1.example.com")
	p.waitFor(".run-name", "nightly-1")
	p.waitFor("aside", "192.0.2.9:443")
	p.screenshot("event")
	if !eval[bool](p, `fetch("api/v1/runs/" + location.hash.split("/")[2] + "/diff" + location.search).then((r) => r.status === 404)`) {
		t.Error("the fleet's server answers the route diff, want status 404")
	}
}
