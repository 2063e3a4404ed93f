package runlist

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/period"
	"tattle/internal/query/runcache"
	"tattle/internal/query/summary"
	"tattle/test/sample"
)

func check[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s: mismatch (-want +got):\n%s", what, diff)
	}
}

func find(t *testing.T, store string, f Filter) List {
	t.Helper()
	list, err := new(Lister).Find(t.Context(), listAll(t, store), f, 0)
	must(t, err)
	return list
}

func names(runs []Run) string {
	var list []string
	for _, run := range runs {
		list = append(list, run.Name)
	}
	return strings.Join(list, " ")
}

// write records a run that began that many hours after sample.Start, and writes files.
func write(t *testing.T, store, name string, hours int, workspace, prompt string, files ...string) *sample.Run {
	run := sample.BeginAs(t, store, event.Event{
		Time: event.At(sample.Start.Add(time.Duration(hours) * time.Hour)), Name: name, Workspace: workspace,
		Labels: map[string]string{"pr": fmt.Sprint(hours)},
	})
	run.Prompt(prompt)
	run.Shell("Writing.", "touch", func(proc int) string {
		for _, file := range files {
			run.File(proc, event.Write, file)
		}
		return "a result"
	})
	return run
}

func TestQueries(t *testing.T) {
	store := t.TempDir()
	write(t, store, "one", 1, "/w/shop", "Do the following", "src/main.go", "app/[id]/page.js", "api.anthropic.com").End("Done.")
	write(t, store, "twelve", 12, "/w/shop2", "Why is the rate\nlimit so low?", "main.go").End("Überall.")
	sample.Report(t, store)
	for query, want := range map[string]string{
		"": "twelve one report", "pr=1": "one", "pr=": "", "label:pr": "twelve one", "pr=1 pr=12": "",
		"low": "", `"low"`: "twelve", "*low": "twelve one", "high": "report", "sealed one": "one", "live": "",
		`"rate limit"`: "twelve", "limit rate": "twelve", `"limit rate"`: "", "üBER": "twelve", "shop2": "twelve",
		"result": "", "touch writing": "twelve one", "command": "", "folder:/w/shop": "one",
		"since:2026-01-31T15:00:00.010Z": "twelve one", "since:2026-01-31T15:01:00Z": "twelve", "until:2026-01-31T15:00:00Z": "one report",
		"touched:/w/shop": "one", "touched:/w/shop/": "one", "touched:/w/sho": "", "touched:/w/sho*": "twelve one",
		"touched:main.go": "twelve one", "touched:ain.go": "", "touched:src/main.go": "one", "touched:src": "one", "touched:*.go": "twelve one",
		"touched:/w/**/main.g[a-z]": "twelve one", "touched:**/src/": "one",
		"touched:app/[id]/page.js": "one", "touched:/w/shop/app/[id]": "one", "touched:Files.Example.com": "report", "touched:example.com": "",
		"touched:/srv/private/ledger": "report",
	} {
		t.Run(query, func(t *testing.T) {
			f, err := ParseQuery(url.Values{"search": {query}}, time.Now())
			must(t, err)
			check(t, "runs", names(find(t, store, f).Runs), want)
		})
	}
	for _, run := range find(t, store, Filter{Touched: "api.anthropic.com"}).Runs {
		for _, touch := range run.Touches {
			check(t, "a name that is a host's and a file's", touch.Kind, Host)
		}
	}
	for _, f := range []Filter{{}, {Search: []string{"*e"}}} {
		list, err := new(Lister).Find(t.Context(), listAll(t, store), f, 2)
		must(t, err)
		check(t, "with a limit", fmt.Sprint(names(list.Runs), " of ", list.Total), "twelve one of 3")
	}
}

func TestFiltersOfTheWorkingDirectory(t *testing.T) {
	store, top := t.TempDir(), t.TempDir()
	top, _ = filepath.EvalSymlinks(top)
	for _, dir := range []string{"repo/.git", "repo/web/deep", "repo/api", "repo2"} {
		must(t, os.MkdirAll(filepath.Join(top, dir), 0o700))
	}
	must(t, os.WriteFile(top+"/repo/api/a.go", nil, 0o600))
	must(t, os.Symlink("repo", top+"/link"))
	for i, dir := range []string{"repo2", "repo/api", "repo/web/deep", "repo", "."} {
		write(t, store, dir, -i, filepath.Join(top, dir), "", "a.go").End("")
	}
	t.Setenv("HOME", top)
	for name, c := range map[string]struct {
		dir  string
		f    Filter
		want string
	}{
		"here at the top":    {"repo", Filter{Here: true}, "repo/api repo/web/deep repo"},
		"here inside":        {"link/web", Filter{Here: true}, "repo/web/deep repo"},
		"here without git":   {"repo2", Filter{Here: true}, "repo2"},
		"a file that exists": {"link/api", Filter{Touched: "a.go"}, "repo/api"},
		"one that does not":  {"repo/web", Filter{Touched: "deep/a.go"}, "repo/web/deep"},
		"a deleted file":     {"repo2", Filter{Touched: "./a.go"}, "repo2"},
		"the parent":         {"link/web/deep", Filter{Touched: ".."}, "repo/web/deep"},
		"a glob":             {"link", Filter{Touched: "./*/a.go"}, "repo/api repo/web/deep"},
		"from home":          {"repo2", Filter{Touched: "~/link/a.go"}, "repo"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(filepath.Join(top, c.dir))
			check(t, "runs", names(find(t, store, c.f).Runs), c.want)
		})
	}
}

func TestPromptIsTheUsers(t *testing.T) {
	store := t.TempDir()
	aside := func(run *sample.Run, text string) {
		e := event.Event{Kind: event.Model, Op: event.Request, Target: "small", Exchange: 100, Conn: 1}
		e.Messages = []event.Message{{Role: event.RoleUser, Text: text}}
		run.Add(1, e)
	}
	agent := sample.Begin(t, store, "agent", sample.Start)
	aside(agent, "Write a title")
	agent.Prompt("<system-reminder>be good</system-reminder>\nFix the build")
	agent.End("")
	script := sample.Begin(t, store, "script", sample.Start.Add(-time.Hour))
	aside(script, "Translate this")
	script.Abandon()
	runs := find(t, store, Filter{}).Runs
	check(t, "prompts", []string{runs[0].Prompt, runs[1].Prompt}, []string{"Fix the build", "Translate this"})
	check(t, "runs that mention a title", names(find(t, store, Filter{Search: []string{"title"}}).Runs), "")
}

func TestRowAgreesWithTheSummary(t *testing.T) {
	store := t.TempDir()
	sample.Report(t, store)
	sample.SubAgent(t, store)
	write(t, store, "folded", 1, "", "", "a", "node_modules/x/a", "node_modules/x/b").End("")
	for _, pass := range []string{"cold", "warm"} {
		rows := find(t, store, Filter{}).Runs
		for i, run := range listAll(t, store) {
			sum, err := summary.Read(run)
			must(t, err)
			r := rows[i]
			check(t, pass+" "+r.Name, []any{r.End, r.State, r.Exit, r.Events, r.Calls, *r.Changes, r.Findings, r.Usage, r.Incomplete},
				[]any{sum.End, sum.State, sum.Exit, sum.Events, len(sum.Calls), sum.Total.Changed.Total, len(sum.Findings), sum.Usage, sum.Incomplete})
		}
	}
}

func TestCacheFollowsTheRun(t *testing.T) {
	store, settings := t.TempDir(), t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", settings)
	server := &Lister{Remember: true}
	row := func() Run {
		t.Helper()
		served, err := server.Find(t.Context(), listAll(t, store), Filter{}, 0)
		must(t, err)
		check(t, "a server's list", served, find(t, store, Filter{}))
		return served.Runs[0]
	}
	live := write(t, store, "a", 0, "", "the words", "a")
	live.Flush()
	check(t, "state", row().State, journal.Live)
	run := live.End("")
	before := row()
	check(t, "state", before.State, journal.Sealed)

	file := filepath.Join(run.Dir, cacheName)
	cached, err := os.ReadFile(file)
	must(t, err)
	for name, content := range map[string][]byte{"empty": nil, "cut": cached[:len(cached)/2], "altered": bytes.Replace(cached, []byte("the words"), []byte("not these"), 1)} {
		must(t, os.WriteFile(file, content, 0o600))
		check(t, "with a cache that is "+name, row(), before)
	}

	must(t, run.AddNote(event.AssertRedacted(&event.Event{Kind: event.Note, Op: event.Review, Text: "fine"})))
	check(t, "events after a note", row().Events, before.Events+1)

	must(t, os.MkdirAll(settings+"/tattle/models", 0o700))
	must(t, os.WriteFile(settings+"/tattle/models/prices.yaml", []byte("models:\n  claude-sonnet-4-5: {input: 250, output: 5000}\n"), 0o600))
	check(t, "cost with new prices", *row().Usage.CostUSD, 1)

	sealed := filepath.Join(run.Dir, "journal.jsonl.zst")
	info, err := os.Stat(sealed)
	must(t, err)
	must(t, os.Truncate(sealed, info.Size()-30))
	if got := row(); got.Damage == "" {
		t.Errorf("got %+v for a journal that was cut, want damage", got)
	}
	if _, err := os.Stat(filepath.Join(run.Dir, "index.db")); err == nil {
		t.Error("got an index, want none built")
	}

	listed := listAll(t, store)
	must(t, run.Remove())
	list, err := new(Lister).Find(t.Context(), listed, Filter{Search: []string{"words"}}, 0)
	must(t, err)
	check(t, "a run that was deleted after it was listed", list, List{Runs: []Run{}})
	left, _ := filepath.Glob(store + "/*/*")
	check(t, "files left", left, nil)
}

// A forged entry is read, like a forged journal. It must not pass for another run's.
func TestCacheCannotNameOrProtectARun(t *testing.T) {
	store := t.TempDir()
	sample.Report(t, store)
	run := listAll(t, store)[0]
	file := runcache.For(run, cacheName)
	forged := &entry{row: row{Analysis: summary.Analysis{Prompt: "forged"}}}
	must(t, file.Replace(func(f *os.File) error { return forged.encode(f, file.Key) }))
	got := find(t, store, Filter{}).Runs[0]
	check(t, "row", []any{got.ID, got.Name, got.Protected, got.Prompt}, []any{run.ID, "report", false, "forged"})
	must(t, os.Chmod(file.Path, 0o666))
	if got := find(t, store, Filter{}).Runs[0]; got.Prompt == "forged" {
		t.Error("got the prompt from a cache that anyone can write, want the journal's")
	}
}

func TestConcurrentReaders(t *testing.T) {
	store := t.TempDir()
	for i := range 4 {
		write(t, store, fmt.Sprint(i), i, "", "the words", "a").End("")
	}
	server := &Lister{Remember: true}
	var readers sync.WaitGroup
	for _, l := range []*Lister{server, server, {}, {}} {
		runs := listAll(t, store)
		readers.Go(func() {
			if list, err := l.Find(t.Context(), runs, Filter{Search: []string{"words"}, Touched: "a"}, 0); err != nil || names(list.Runs) != "3 2 1 0" {
				t.Errorf("got the runs %q and the error %v, want all four", names(list.Runs), err)
			}
		})
	}
	readers.Wait()
	left, _ := filepath.Glob(store + "/runs/*/.*")
	check(t, "temporary files", left, nil)
}

func TestUnreadableRunsAreReported(t *testing.T) {
	store := t.TempDir()
	sample.Report(t, store)
	must(t, os.Mkdir(store+"/runs/broken", 0o700))
	if runs := find(t, store, Filter{}).Runs; len(runs) != 2 || runs[0].Error == "" {
		t.Errorf("got %+v, want the unreadable run too", runs)
	}
	for _, f := range []Filter{{Search: []string{"x"}}, {Touched: "/x"}, {Worst: event.Low}} {
		if list := find(t, store, f); list.Total != 0 || len(list.Unsearched) != 1 {
			t.Errorf("%+v: got %+v, want no match and one run that was not searched", f, list)
		}
	}
	report, err := new(Lister).Usage(t.Context(), listAll(t, store), Filter{}, "", time.UTC)
	must(t, err)
	check(t, "usage", []any{report.Total.UnreadableRuns, report.Total.Complete, report.Total.CostUSD}, []any{[]string{"broken"}, false, (*float64)(nil)})
}

func TestChanged(t *testing.T) {
	store := t.TempDir()
	write(t, store, "old", 0, "/w", "", "src/a").End("")
	moved := write(t, store, "moved", 1, "/w", "")
	moved.Shell("", "mv", func(proc int) string {
		moved.File(proc, event.Read, "read")
		moved.Add(proc, event.Event{Kind: event.File, Op: event.Rename, Target: "/w/src/a", Dest: "/w/c"})
		return ""
	})
	moved.End("")
	write(t, store, "live", 2, "/w", "", "c").Flush()
	for path, want := range map[string]string{"/w/src/a": "moved old", "/w/src": "moved old", "/w/sr": "", "/w/c": "live moved", "/w/read": ""} {
		var got []string
		for run, err := range Changed(listAll(t, store), path) {
			must(t, err)
			got = append(got, run.Start.Name)
		}
		check(t, path, strings.Join(got, " "), want)
	}
}

func TestUsage(t *testing.T) {
	store, zone := t.TempDir(), time.FixedZone("", 10*3600) // sample.Start is midnight there
	turn := func(run *sample.Run, exchange int, model string, u *event.Usage) {
		e := event.Event{Kind: event.Model, Op: event.Request, Target: model, Provider: "anthropic", Exchange: exchange, Conn: 1}
		run.Add(1, e)
		e.Op, e.Usage = event.Response, u
		run.Add(1, e)
	}
	overnight := sample.Begin(t, store, "overnight", sample.Start.Add(-15*time.Millisecond))
	overnight.Turn("before midnight")
	turn(overnight, 100, "claude-sonnet-4-5", &event.Usage{Input: 3000, Output: 100, CacheRead: 1000, Parts: []event.UsagePart{
		{Input: 2000, Output: 100, CacheRead: 1000}, {Model: "claude-haiku-4-5", Input: 1000},
	}})
	sum, err := summary.Read(overnight.End("after"))
	must(t, err)
	day := func(n int) *sample.Run {
		return sample.BeginAs(t, store, event.Event{Time: event.At(sample.Start.AddDate(0, 0, n)), Workspace: "/w"})
	}
	unpriced, uncounted, unread, abandoned := day(1), day(2), day(3), day(4)
	turn(unpriced, 100, "nameless", &event.Usage{Input: 7})
	unpriced.End("")
	turn(uncounted, 100, "claude-sonnet-4-5", nil)
	uncounted.End("")
	unread.Add(1, event.Event{Kind: event.Gap, Op: event.Unread, Host: "api.anthropic.com"})
	unread.Add(0, event.Event{Kind: event.Run, Op: event.End, Exit: new(0)})
	unread.Abandon()
	sample.BeginAs(t, store, event.Event{Time: event.At(sample.Start.AddDate(0, 0, 3)), Tap: "off"}).Abandon()
	abandoned.Turn("")
	abandoned.Abandon()

	usage := func(by Grouping, since, until string) (rows []string) {
		p, err := period.New(since, until, time.Now().In(zone))
		must(t, err)
		report, err := new(Lister).Usage(t.Context(), listAll(t, store), Filter{Period: p}, by, zone)
		must(t, err)
		for _, g := range append(report.Groups, report.Total) {
			rows = append(rows, fmt.Sprintf("%s: %d runs, %d turns, %d in, $%.5f, counted %t, priced %t", g.Name, g.Runs, g.Turns, g.Input, g.CostAtLeastUSD, g.Complete, g.CostUSD != nil))
		}
		return rows
	}
	check(t, "by day", usage(ByDay, "", ""), []string{
		"2026-01-31: 1 runs, 1 turns, 1000 in, $0.00375, counted true, priced true",
		"2026-02-01: 1 runs, 2 turns, 4000 in, $0.00955, counted true, priced true",
		"2026-02-02: 1 runs, 2 turns, 1007 in, $0.00375, counted true, priced false",
		"2026-02-03: 1 runs, 2 turns, 1000 in, $0.00375, counted false, priced false",
		"2026-02-04: 2 runs, 0 turns, 0 in, $0.00000, counted false, priced false",
		"2026-02-05: 1 runs, 1 turns, 1000 in, $0.00375, counted false, priced false",
		"total: 6 runs, 8 turns, 8007 in, $0.02455, counted false, priced false",
	})
	check(t, "by model, of half a run", usage(ByModel, "2026-02-01", "2026-02-01"), []string{
		"claude-sonnet-4-5: 1 runs, 2 turns, 3000 in, $0.00855, counted true, priced true",
		"claude-haiku-4-5: 1 runs, 1 turns, 1000 in, $0.00100, counted true, priced true",
		"total: 1 runs, 2 turns, 4000 in, $0.00955, counted true, priced true",
	})
	check(t, "by agent, of a run that was not read", usage(ByAgent, "2026-02-04", "2026-02-04")[0], "(unknown): 2 runs, 0 turns, 0 in, $0.00000, counted false, priced false")
	check(t, "by folder, as the summary has it", usage(ByFolder, "", "2026-02-01")[0],
		fmt.Sprintf("%s: 1 runs, %d turns, %d in, $%.5f, counted true, priced true", sample.Workspace, len(sum.Turns), sum.Usage.Input, *sum.Usage.CostUSD))
}

func FuzzParseQuery(f *testing.F) {
	for _, seed := range []string{`pr=1 "a b" label:"x=\"y\\" since:7d`, `"`, "touched:[z-a]", "touched:~/*[", "\xff\u2003*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseQuery(url.Values{"search": {text}}, time.Now()) // it must not panic
		text = strings.ToValidUTF8(text, "")
		got := tokenise(`"` + strings.NewReplacer(`"`, `\"`, `\`, `\\`).Replace(text) + `"`)
		if len(got) != 1 || got[0] != (token{text, true}) {
			t.Errorf("got %+v for %q in quotes, want it whole", got, text)
		}
	})
}

func FuzzDecode(f *testing.F) {
	var archive bytes.Buffer
	must(f, analyse(sample.Report(f, f.TempDir()), allParts, nil).encode(&archive, "key"))
	f.Add(archive.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		if decode(bytes.NewReader(data), int64(len(data)), "key", allParts) != nil && decode(bytes.NewReader(data), int64(len(data)), "other", 0) != nil {
			t.Error("got an entry under two keys, want at most one")
		}
	})
}

func TestAForgedPartIsNotExpanded(t *testing.T) {
	var e entry
	forged := "[" + strings.Repeat("{},", maxCommas+1) + "{}]"
	if err := (member{"passages", &e.passages}).unmarshal([]byte(forged)); err == nil || e.passages != nil {
		t.Errorf("got %d passages and the error %v, want none and an error", len(e.passages), err)
	}
}
