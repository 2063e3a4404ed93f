//go:build full

package fleet

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/run/checkpoint"
	"tattle/test/harness"
	"tattle/test/sample"
	"tattle/test/servers"
)

// Live runs go to two shards while each server is killed and restarted, and the
// shipper is killed: also just after a server has stored a batch, before the shipper gets the response.
func TestNothingIsLostOrCountedTwice(t *testing.T) {
	nodes, u := servers.Old(t, nil, 2), newUser(t)
	u.ok("fleet", "init", "--cluster", servers.Cluster, nodes[0].URL, nodes[1].URL)
	for _, node := range nodes {
		must(t, open(t, node.URL).Exec(t.Context(), "SYSTEM STOP MERGES")) // which would hide the second copies
	}

	var shipper atomic.Pointer[exec.Cmd]
	var killOnInsert atomic.Bool
	var failures atomic.Int64
	target, _ := url.Parse(nodes[0].URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) {
		failures.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	}
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.StatusCode != http.StatusOK {
			failures.Add(1)
		} else if strings.Contains(r.Request.URL.RawQuery, "event_rows") && killOnInsert.Swap(false) {
			return shipper.Load().Process.Kill()
		}
		return nil
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Query().Get("query"), "INSERT INTO") {
			body, _ := io.ReadAll(r.Body)
			if r.Body = io.NopCloser(strings.NewReader(string(body))); string(body) != "SELECT toUnixTimestamp(now()) FORMAT TabSeparated" {
				t.Errorf("got statement %s, want only INSERTs and the query for the time", body)
			}
		}
		harness.Relay(proxy).ServeHTTP(w, r)
	}))
	defer front.Close()
	follow := func() {
		cmd := u.command("ship", "--follow", "--interval", "100ms", "--to", front.URL)
		must(t, cmd.Start())
		shipper.Store(cmd)
	}

	// With 24 runs, a shard gets none once in eight million times.
	sample.Large(t, u.store, 30_000)
	var live []*sample.Run
	for i := range 24 {
		live = append(live, sample.Begin(t, u.store, fmt.Sprint("live", i), time.Now().Add(-time.Hour)))
	}
	round := 0
	work := func() {
		round++
		for _, r := range live {
			r.Shell("", fmt.Sprint("make ", round), func(proc int) string {
				for i := range 50 {
					r.File(proc, event.Read, fmt.Sprintf("/srv/private/%d/%d", round, i%2))
				}
				return "made"
			})
			r.Flush()
		}
	}
	progress := func() {
		before := checkpoint.Load(live[0].Run).Seq
		work()
		until(t, "a live run to be shipped further", func() bool { return checkpoint.Load(live[0].Run).Seq > before })
	}

	follow()
	progress()
	for _, node := range []*servers.Server{nodes[1], nodes[0]} {
		before := failures.Load()
		work()
		node.Kill()
		work()
		until(t, "the shipper to meet the outage", func() bool { return failures.Load() > before })
		node.Restart()
		must(t, open(t, node.URL).Exec(t.Context(), "SYSTEM STOP MERGES"))
		progress()

		killOnInsert.Store(true)
		work()
		_ = shipper.Load().Wait() // killed
		follow()
		progress()
	}
	must(t, shipper.Load().Process.Kill())
	_ = shipper.Load().Wait()
	follow()
	live[0].Abandon()
	for _, r := range live[1:] {
		r.End("done")
	}
	runs, err := journal.Stores(u.store).List()
	must(t, err)
	for _, run := range runs {
		until(t, "every run to be shipped", func() bool { return !checkpoint.Unshipped(run) })
	}
	must(t, shipper.Load().Process.Kill())

	var events, findings int
	fields := []string{"id", "state", "events", "findings", "usage"}
	local := u.ok("runs", "--json")
	for _, line := range jsonFields(t, local, "events", "findings") {
		var e, f int
		_, err := fmt.Sscan(line, &e, &f)
		must(t, err)
		events, findings = events+e, findings+f
	}
	checkEqual(t, "runs", sorted(jsonFields(t, u.ok("runs", "--json", "--fleet", nodes[1].URL), fields...)), sorted(jsonFields(t, local, fields...)))
	var checks sync.WaitGroup
	for i, run := range runs {
		checks.Go(func() { u.checkSameFromFleet(nodes[i%2].URL, "query", run.ID, "--json") })
	}
	checks.Wait()
	for _, node := range nodes {
		checkEqual(t, "events", u.sql(node.URL, "SELECT (SELECT count() FROM events) + (SELECT count() FROM change_events)"), fmt.Sprint(events))
		checkEqual(t, "findings", u.sql(node.URL, "SELECT count() FROM findings"), fmt.Sprint(findings))
		checkEqual(t, "the shard has rows", u.sql(node.URL, "SELECT count() > 0 FROM event_rows_shard"), "1")
	}
	stored := u.sql(nodes[0].URL, "SELECT count() FROM event_rows")
	if t.Logf("%d events and %d findings, in %s rows", events, findings, stored); stored == fmt.Sprint(events) {
		t.Error("got no duplicate row, want some: without them the test shows nothing")
	}
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }
