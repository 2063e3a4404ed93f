//go:build full

package fleet

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/output/fleet"
	"tattle/internal/output/web"
	"tattle/internal/query/runlist"
	"tattle/test/sample"
	"tattle/test/servers"
)

// TestEveryStatement runs each SQL statement on both engines, and in both layouts.
func TestEveryStatement(t *testing.T) {
	for engine, start := range map[string]func(*testing.T) []*servers.Server{
		"18.16":   func(t *testing.T) []*servers.Server { return servers.Old(t, nil, 2) },
		"current": func(t *testing.T) []*servers.Server { return []*servers.Server{servers.Current(t)} },
	} {
		t.Run(engine, func(t *testing.T) {
			nodes := start(t)
			for name, test := range map[string]func(*user, string, []string){"reading": testReading, "jobs": testJobs, "retention": testRetention, "damage": testDamage, "costs": testCosts} {
				t.Run("node/"+name, func(t *testing.T) {
					url := nodes[0].URL + "/node_" + name
					test(newUser(t), url, []string{"fleet", "init", url})
				})
				t.Run("cluster/"+name, func(t *testing.T) {
					create := []string{"fleet", "init", "--cluster", servers.Cluster}
					for _, node := range nodes {
						create = append(create, node.URL+"/cluster_"+name)
					}
					test(newUser(t), create[len(create)-1], create)
				})
			}
		})
	}
}

// hostile would end a literal, a field or a row, if it were not escaped.
const hostile = "'); DROP TABLE x; -- a|b (c) \\' \\\\N \t\n\r\x00\b\f\x1b[2J \"é\u2028 <&> 100%_"

func testReading(u *user, url string, create []string) {
	t := u.t
	report, attack := sample.Report(t, u.store), sample.Hostile(t, u.store, hostile)
	u.exits(1, "tattle fleet init", "ship", "--to", url)
	checkEqual(t, "pruned before shipping", u.exits(0, "Kept 2", "prune", "--max-size", "1K"), "")
	u.ok(create...)
	u.ok(create...)
	events := len(jsonFields(t, u.ok("query", "--all", "--json")))
	u.exits(0, fmt.Sprintf("events %d, ended runs 2", events), "ship", "--to", url)
	u.exits(0, "events 0,", "ship", "--to", url)
	must(t, report.AddNote(event.AssertRedacted(&event.Event{Kind: event.Note, Op: event.Review, Target: "a model", Text: "fine"})))
	checkEqual(t, "pruned with a note unshipped", jsonFields(t, u.ok("prune", "--max-size", "1K", "--dry-run", "--json"), "id"), []string{attack.ID})
	u.exits(0, "events 1,", "ship", "--to", url)
	u.exits(0, fmt.Sprintf("events %d,", events+1), "ship", "--to", url, "--again")

	for _, run := range []string{"report", attack.ID, attack.ID[:7], "last"} {
		u.checkSameFromFleet(url, "query", run, "--json")
	}
	u.checkSameFromFleet(url, "view", "report")
	u.checkSameFromFleet(url, "view", "hostile", "--json")
	u.checkSameFromFleet(url, "query", "report")
	u.checkSameFromFleet(url, "sql", "report", "SELECT id, name FROM calls")
	for _, filter := range [][]string{
		{"--kind", "FILE,net", "--op", "read,connect"}, {"--cause", "call", "--limit", "7"}, {"--call", "call_2"}, {"--proc", "3"},
		{"--target", "./*.md"}, {"--target", "~/shop/**/sales.cs?"}, {"--target", "*.example.com"}, {"--target", "ledger"},
		{"--target", "/srv/[o-q]rivate/[!l]*"}, {"--target", `*a|b (c)*`}, {"--contains", "CAT sales"}, {"--contains", `\' \\N`},
		{"--contains", `100% "net"`}, {"--contains", "name", "--kind", "model,file"}, {"--since", "30ms", "--until", "60ms"}, {"--since", "2026-01-31T13:30:00Z"},
	} {
		args := append([]string{"query", "--all", "--json"}, filter...)
		checkEqual(t, fmt.Sprint(filter), jsonFields(t, u.ok(append(args, "--fleet", url)...), "run", "seq"), jsonFields(t, u.ok(args...), "run", "seq"))
	}
	fields := []string{"id", "name", "command", "labels", "state", "exit", "complete", "events", "calls", "findings", "worst", "usage", "prompt", "changes"}
	checkEqual(t, "runs", jsonFields(t, u.ok("runs", "--json", "--fleet", url), fields...), jsonFields(t, u.ok("runs", "--json"), fields...))
	for flag, want := range map[string][]string{
		"--label=sample=report": {"report"}, "--label=sample": {"report", "hostile"}, "--label=samp": nil, "--machine=it's": nil,
		"--touched=/srv/private/ledger": {"report"}, "--touched=/srv/priv*": {"report", "hostile"}, "--touched=shop/report.md": {"report"},
		"--touched=Files.Example.com": {"report"}, "--touched=*.anthropic.com": {"report", "hostile"}, "--touched=/srv/priv": nil,
		"--touched=/srv/": {"report", "hostile"}, "--touched=private": {"report", "hostile"}, "--touched=priv": nil,
		"--since=2026-01-30": {"report", "hostile"}, "--since=2026-02-02": nil, "--until=2026-01-30T00:00:00Z": nil,
		"--touched=report.md": {"report"}, "--touched=/srv//private/ledger": {"report"},
	} {
		checkEqual(t, flag, jsonFields(t, u.ok("runs", "--json", "--fleet", url, flag), "name"), want)
		if !strings.HasPrefix(flag, "--machine") {
			local := regexp.MustCompile(`,"change":"\w+"`).ReplaceAllString(u.ok("runs", "--json", flag), "") // a fleet has no net changes
			checkEqual(t, flag+" on this machine", jsonFields(t, local, "name", "touches"),
				jsonFields(t, u.ok("runs", "--json", "--fleet", url, flag), "name", "touches"))
		}
	}

	page := web.NewFleet(t.Context(), open(t, url))
	defer page.Close()
	for search, want := range map[string][]string{"sample=report": {"report"}, "sample=rep": nil, "SALES": {"report"}, "touched:report.md high": {"report"}} {
		filter, err := runlist.ParseQuery(map[string][]string{"search": {search}}, time.Now())
		must(t, err)
		runs, err := page.Runs(t.Context(), filter)
		must(t, err)
		var got []string
		for _, run := range runs {
			got = append(got, run.Name)
		}
		checkEqual(t, "the page's search for "+search, got, want)
	}

	findings := len(jsonFields(t, u.ok("sql", "report", "--json", "SELECT id FROM findings")+u.ok("sql", "hostile", "--json", "SELECT id FROM findings")))
	for query, want := range map[string]int{
		"SELECT count() FROM events": events + 1, "SELECT count() FROM runs": 2, "SELECT count() FROM findings": findings,
		"SELECT sum(input) FROM costs WHERE has_price = 1 AND NOT estimated": 6000, "SELECT count() FROM touches WHERE name = '/srv/private/ledger'": 1,
	} {
		checkEqual(t, query, u.sql(url, query), fmt.Sprint(want))
	}
	checkEqual(t, "values", u.ok("sql", "--fleet", url, "--json", "SELECT toUInt64(7) AS n, 'x' AS s, NULL AS z, ['a'] AS l;"), `{"n":7,"s":"x","z":null,"l":"[\"a\"]"}`+"\n")
	u.exits(2, "the views are", "sql", "--fleet", url, "SELECT * FROM nothing")
	u.exits(1, `no run "nothing"`, "view", "--fleet", url, "nothing")

	o, err := open(t, url).Overview(t.Context(), 30000)
	must(t, err)
	checkEqual(t, "overview", []int64{o.Runs, o.Events, o.ByMachine[0].Findings, o.ByModel[0].Input, o.ByLabel[0].Input}, []int64{2, int64(events + 1), int64(findings), 6000, 4000})
	if !slices.ContainsFunc(o.NewHosts, func(h fleet.NewHost) bool { return h.Name == "files.example.com" && h.Run == report.ID }) {
		t.Errorf("got new hosts %+v, want files.example.com from run %s", o.NewHosts, report.ID)
	}
	checkEqual(t, "pruned after shipping", len(jsonFields(t, u.ok("prune", "--max-size", "1K", "--json"))), 2)
}

func open(t testing.TB, url string) *fleet.DB {
	db, err := fleet.Open(url, config.Fleet{})
	must(t, err)
	return db
}

// skewed returns the shipper of a machine whose clock is ahead by skew.
func skewed(db *fleet.DB, store string, skew time.Duration) *fleet.Shipper {
	return &fleet.Shipper{
		DB: db, Now: func() time.Time { return time.Now().Add(skew) },
		Stores: fleet.LocalStores(journal.Stores(store)),
	}
}

// Three machines work in turn, a minute apart, while their clocks say the opposite.
func testJobs(u *user, url string, create []string) {
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	t, begin := u.t, time.Now().Add(-time.Hour)
	u.ok(create...)
	for i, skew := range []time.Duration{26 * time.Hour, 0, -3 * time.Hour} {
		store := t.TempDir()
		r := sample.BeginAs(t, store, event.Event{
			Time: event.At(begin.Add(time.Duration(i)*time.Minute + skew)), Machine: fmt.Sprint("m", i),
			Labels: map[string]string{event.TraceLabel: fmt.Sprintf("00-%s-%016d-01", trace, i+1), "odd": fmt.Sprint(i%2 == 1)},
		})
		r.Shell("", "cat /srv/private/ledger", func(proc int) string {
			r.File(proc, event.Read, "/srv/private/ledger")
			return ""
		})
		run := r.End("done")
		// A note from after the machine's clock was set back.
		must(t, run.AddNote(event.AssertRedacted(&event.Event{Time: run.Start.Time.Add(-time.Hour), Kind: event.Note, Op: event.Review})))
		must(t, skewed(open(t, url), store, skew).Once(t.Context()))
	}
	for job, want := range map[string][]string{trace: {"m0", "m1", "m2"}, "00-" + trace + "-00000000000000ff-01": {"m0", "m1", "m2"}, "odd=false": {"m0", "m2"}} {
		events := u.ok("query", "--fleet", url, "--job", job, "--json")
		checkEqual(t, job, slices.Compact(jsonFields(t, events, "machine")), want)
		seqs := jsonFields(t, events, "seq")
		for i, seq := range seqs {
			checkEqual(t, "order", seq, fmt.Sprint(1+i%(len(seqs)/len(want))))
		}
	}
	job, err := open(t, url).Job(t.Context(), trace)
	must(t, err)
	if job.Start.Wall().Sub(begin).Abs() > 10*time.Second || job.Usage.Input != 6000 || len(job.Findings) != 3*job.Runs[0].Findings || len(job.Findings) == 0 {
		t.Errorf("got job %+v, want a start near %s, 6000 input tokens and each run's findings", job, begin)
	}
	if view := u.ok("view", "--fleet", url, "--job", trace); !strings.Contains(view, "3 runs on 3 machines") {
		t.Errorf("got view:\n%s\nwant 3 runs on 3 machines", view)
	}
}

func testRetention(u *user, url string, create []string) {
	t := u.t
	u.ok(create...)
	for age := range 5 {
		sample.Begin(t, u.store, "", time.Now().Add(time.Duration(-age)*48*time.Hour)).End("done")
	}
	u.ok("ship", "--to", url)
	checkEqual(t, "runs", u.sql(url, "SELECT count() FROM runs"), "5")
	for _, step := range [][2]string{{"--retention=21d", "21"}, {"--json", "21"}, {"--retention=5d", "5"}, {"--retention=0", "0"}} {
		checkEqual(t, step[0], jsonFields(t, u.ok(append(create, "--json", step[0])...), "retention_days")[0], step[1])
	}
	for _, view := range []string{"runs", "events", "touches"} {
		checkEqual(t, view, u.sql(url, "SELECT uniqExact(run) FROM "+view), "3")
	}
}

// The current engine refuses an INSERT that spans more than 100 days.
func TestALongBacklog(t *testing.T) {
	url, u := servers.Current(t).URL, newUser(t)
	u.ok("fleet", "init", url)
	for age := range 110 {
		sample.Begin(t, u.store, "", sample.Start.AddDate(0, 0, -age)).Abandon()
	}
	u.exits(0, "ended runs 110", "ship", "--to", url)
}

func TestAccess(t *testing.T) {
	nodes := servers.Old(t, nil, 2)
	s, u := nodes[0], newUser(t)
	u.exits(1, "has 2 nodes", "fleet", "init", "--cluster", servers.Cluster, s.URL)
	u.exits(1, "each node once", "fleet", "init", "--cluster", servers.Cluster, s.URL, s.URL)
	u.exits(1, `no cluster "other"`, "fleet", "init", "--cluster", "other", s.URL)
	u.ok("fleet", "init", s.URL)
	u.exits(1, "made for one node", "fleet", "init", "--cluster", servers.Cluster, s.URL, nodes[1].URL)
	u.exits(2, "readonly", "sql", "--fleet", s.URL, "DROP TABLE run_rows")
	u.exits(1, "FORMAT", "sql", "--fleet", s.URL, "SELECT 1 FORMAT CSV")
	u.exits(2, "TATTLE_FLEET_PASSWORD", "ship", "--to", "http://a:b@127.0.0.1")

	sample.Report(t, u.store)
	u.exits(1, "TATTLE_FLEET_CA", "ship", "--to", s.TLSURL)
	plain := slices.Clip(append(u.env, "TATTLE_FLEET_CA="+s.CA))
	u.env = append(plain, "TATTLE_FLEET_USER="+servers.User, "TATTLE_FLEET_PASSWORD=wrong")
	u.exits(1, "TATTLE_FLEET_PASSWORD", "ship", "--to", s.TLSURL)
	file := t.TempDir() + "/credentials"
	must(t, os.WriteFile(file, []byte("\uFEFF"+servers.User+":"+servers.Password+"\r\n"), 0o600))
	u.env = append(plain, "TATTLE_FLEET_CREDENTIALS="+file)
	u.exits(0, "ended runs 1", "ship", "--to", s.TLSURL)
	checkEqual(t, "user", u.sql(s.TLSURL, "SELECT user FROM system.processes WHERE query LIKE '%processes%'"), servers.User)
	u.checkSameFromFleet(s.TLSURL, "query", "--json")

	// Reading reports rows that the database has lost, and --again restores them.
	must(t, open(t, s.URL).Exec(t.Context(), "TRUNCATE TABLE tattle.event_rows"))
	u.exits(1, "ship --again", "view", "--fleet", s.TLSURL)
	u.ok("ship", "--again", "--to", s.TLSURL)
	u.checkSameFromFleet(s.TLSURL, "view")
}
