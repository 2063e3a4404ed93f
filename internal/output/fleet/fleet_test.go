package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/run/checkpoint"
	"tattle/test/property"
	"tattle/test/sample"
)

func TestTheClockIsMeasuredWithinItsSteps(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		offset := time.Duration(rapid.OneOf(rapid.Just[int64](0), rapid.Int64Range(-1e15, 1e15)).Draw(t, "offset"))
		latency := time.Duration(rapid.Int64Range(1, 1e9).Draw(t, "one way"))
		now := sample.Start.Add(time.Duration(rapid.Int64Range(0, 1e9).Draw(t, "phase")))
		got, err := measure(func() time.Time { return now }, func() (time.Time, error) {
			now = now.Add(2 * latency)
			return now.Add(offset - latency).Truncate(time.Second), nil
		}, func(d time.Duration) { now = now.Add(d) })
		if err != nil || (got-offset).Abs() > 4*latency+25*time.Millisecond || offset == 0 && got != 0 {
			t.Fatalf("measure: got %v, %v, want about %v", got, err, offset)
		}
	})
}

// fakeDB returns a database on a fake server, which refuses the INSERTs into one table.
func fakeDB(t *testing.T, table *atomic.Value) *DB {
	var seconds atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query().Get("query"); query == "" {
			fmt.Fprintln(w, seconds.Add(1)+sample.Start.Unix())
		} else if strings.Contains(query, table.Load().(string)) {
			http.Error(w, "Code: 252. DB::Exception: Too many parts", http.StatusInternalServerError)
		}
	}))
	t.Cleanup(server.Close)
	db, err := Open(server.URL, config.Fleet{})
	if err != nil {
		t.Fatal(err)
	}
	return db
}

func shipperOf(db *DB, store string) *Shipper {
	return &Shipper{DB: db, Stores: LocalStores(journal.Stores(store))}
}

func TestARunIsKeptUntilEveryTableHasIt(t *testing.T) {
	var refused atomic.Value
	store := t.TempDir()
	run, db := sample.Report(t, store), fakeDB(t, &refused)
	expired := func() int {
		s := journal.OpenStore(store)
		runs, err := s.Expired(journal.Retention{MaxSize: 1, Keep: checkpoint.KeepUnshipped(s, false)}, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		return len(runs)
	}
	if got := expired(); got != 1 {
		t.Errorf("in a store that is not shipped: got %d expired runs, want 1", got)
	}
	var offset time.Duration
	for i, table := range tables {
		refused.Store(table.name)
		err := shipperOf(db, store).Once(t.Context())
		if i == 0 {
			offset = checkpoint.Load(run).ClockOffset
		}
		if s := checkpoint.Load(run); err == nil || err.Error() != "Too many parts" || s.Seq != 0 || s.ClockOffset != offset || expired() != 0 {
			t.Errorf("with %s refused: got error %v, checkpoint %+v and %d expired runs, want the server's error, no progress and none", table.name, err, s, expired())
		}
	}
	refused.Store("no table")
	// Another database gets all of it again.
	for i, db := range []*DB{db, db, fakeDB(t, &refused)} {
		s, want := shipperOf(db, store), []int64{1, 0, 1}[i]*run.End().Seq
		if err := s.Once(t.Context()); err != nil || s.Events.Load() != want || expired() != 1 {
			t.Errorf("shipment %d: got error %v, %d events and %d expired runs, want none, %d and 1", i, err, s.Events.Load(), expired(), want)
		}
	}
}

func TestALiveRunIsShippedPieceByPiece(t *testing.T) {
	var refused atomic.Value
	refused.Store("no table")
	store := t.TempDir()
	r, s := sample.Begin(t, store, "", time.Now().Add(-time.Hour)), shipperOf(fakeDB(t, &refused), store)
	r.Flush()
	if err := s.Once(t.Context()); err != nil || s.Events.Load() == 0 || !checkpoint.Unshipped(r.Run) {
		t.Fatalf("Once on a live run: got error %v and checkpoint %+v, want some events and no end", err, checkpoint.Load(r.Run))
	}
	s.Interval, s.Warn = 10*time.Millisecond, func(err error) { t.Error(err) }
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	go func() {
		for ctx.Err() == nil && checkpoint.Unshipped(r.Run) {
			sleep(ctx, time.Millisecond)
		}
		stop()
	}()
	run := r.End("done")
	if s.Follow(ctx); s.Events.Load() != run.End().Seq || checkpoint.Unshipped(run) {
		t.Errorf("Follow: got %d events and checkpoint %+v, want %d and an end", s.Events.Load(), checkpoint.Load(run), run.End().Seq)
	}
}

func TestOneBadRunHoldsUpNoOther(t *testing.T) {
	var refused atomic.Value
	refused.Store("no table")
	store := t.TempDir()
	good, bad := sample.Report(t, store), sample.Report(t, store)
	if err := os.Mkdir(filepath.Join(bad.Dir, "shipment.json"), 0o700); err != nil {
		t.Fatal(err)
	}
	err := shipperOf(fakeDB(t, &refused), store).Once(t.Context())
	if err == nil || !strings.Contains(err.Error(), bad.ID) || checkpoint.Unshipped(good) || !checkpoint.Unshipped(bad) {
		t.Errorf("Once: got error %v and the good run at %+v, want an error for the bad run alone", err, checkpoint.Load(good))
	}
}

func TestAnEventIsJSONWhateverItsRunIsCalled(t *testing.T) {
	run := new(Run)
	run.ID, run.Machine = "a\x1b\"", "b\a"
	text, err := Event{&event.Attributed{Event: &event.Event{Seq: 1}}, run, 0}.AppendJSON(nil)
	var got struct{ Run, Machine string }
	if err != nil || json.Unmarshal(text, &got) != nil || got.Run != run.ID || got.Machine != run.Machine {
		t.Errorf("AppendJSON: got %s, %v, want JSON with run %q and machine %q", text, err, run.ID, run.Machine)
	}
}
