//go:build full

package fleet

import (
	"strings"
	"testing"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/test/sample"
	"tattle/test/servers"
)

func TestAMigrationKeepsTheRunsAndResumes(t *testing.T) {
	db, err := Open(servers.Old(t, nil, 1)[0].URL, config.Fleet{})
	if err != nil {
		t.Fatal(err)
	}
	known := migrations
	defer func() { migrations = known }()
	migrate := func(wantErr string, statements ...string) {
		t.Helper()
		if migrations = known; statements != nil {
			migrations = append(known[:len(known):len(known)], func(layout) []string { return statements })
		}
		schemas, err := Init(t.Context(), []*DB{db}, "", KeepRetention)
		if err == nil && (wantErr != "" || schemas[0].Version != len(migrations)) || err != nil && (wantErr == "" || !strings.Contains(err.Error(), wantErr)) {
			t.Fatalf("Init: got %+v, %v, want version %d or else the error %q", schemas, err, len(migrations), wantErr)
		}
	}
	store := t.TempDir()
	ship := func(want int) {
		t.Helper()
		sample.Report(t, store)
		if err := shipperOf(db, store).Once(t.Context()); err != nil {
			t.Fatal(err)
		}
		if runs, err := db.Runs(t.Context(), Selection{}); len(runs) != want {
			t.Fatalf("Runs: got %d, %v, want %d", len(runs), err, want)
		}
	}
	migrate("")
	ship(1)
	migrate("Syntax error", "cut off")
	add := "ALTER TABLE tattle.run_rows ADD COLUMN later String"
	migrate("", add)
	migrate("", add) // fails if it is run again
	ship(2)
	migrate("upgrade tattle")
}

func TestChangeEventsHaveTheirOwnView(t *testing.T) {
	store := t.TempDir()
	run := sample.Begin(t, store, "", sample.Start)
	run.Add(1, event.Event{Kind: event.Change, Op: event.Before, Target: "/a"})
	run.End("done")
	for _, url := range []string{servers.Old(t, nil, 1)[0].URL, servers.Current(t).URL} {
		db, err := Open(url, config.Fleet{})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Init(t.Context(), []*DB{db}, "", KeepRetention); err != nil {
			t.Fatal(err)
		}
		if err := shipperOf(db, store).Once(t.Context()); err != nil {
			t.Fatal(err)
		}
		for view, want := range map[string]int{"events": 0, "change_events": 1} {
			var got int
			if err := db.Select(t.Context(), "SELECT countIf(kind = 'change') FROM "+db.table(view), nil, &got); err != nil || got != want {
				t.Errorf("%s: got %d change events, %v, want %d", view, got, err, want)
			}
		}
	}
}

func TestInsertsAreSyncedWhereTheServerCan(t *testing.T) {
	for _, c := range []struct {
		name, url string
		want      int
	}{
		{"18.16", servers.Old(t, nil, 1)[0].URL, 0},
		{"current", servers.Current(t).URL, len(tables)},
	} {
		t.Run(c.name, func(t *testing.T) {
			db, err := Open(c.url, config.Fleet{})
			if err != nil {
				t.Fatal(err)
			}
			for _, days := range []int{30, 0} {
				if _, err := Init(t.Context(), []*DB{db}, "", days); err != nil {
					t.Fatal(err)
				}
			}
			store := t.TempDir()
			sample.Report(t, store)
			if err := shipperOf(db, store).Once(t.Context()); err != nil {
				t.Fatal(err)
			}
			var got int
			const query = "SELECT count() FROM system.tables WHERE engine_full LIKE '%fsync_after_insert = 1%fsync_part_directory = 1%'"
			if err := db.Select(t.Context(), query, nil, &got); err != nil || got != c.want {
				t.Errorf("tables that sync: got %d, %v, want %d", got, err, c.want)
			}
		})
	}
}
