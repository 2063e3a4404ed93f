package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"os"
	"time"

	"tattle/internal/analysis/judge"
	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/output/fleet/clickhouse"
	"tattle/internal/query/runlist"
	"tattle/internal/query/summary"
	"tattle/internal/run/checkpoint"
)

const (
	runBatchSize = 1 << 20
	// maxTouches bounds the touches that an encoder remembers. A forgotten one is sent again.
	maxTouches = 100_000
	// journalLag is how far a live journal may be behind the clock.
	journalLag = 2 * time.Second
)

// A runBatch is one run's part of a batch, with the checkpoint to save once the server
// has confirmed it.
type runBatch struct {
	run      *journal.Run
	day      uint16
	rows     [len(tables)]clickhouse.Rows
	events   int64
	progress checkpoint.Checkpoint
}

func (b *runBatch) size() (n int) {
	for _, rows := range b.rows {
		n += len(rows)
	}
	return n
}

// An encoder turns one run into rows. It analyses the run from its start, as attribution
// requires, and encodes only the events after the run's checkpoint.
type encoder struct {
	runBatch
	judge    *judge.Judge
	machine  string
	common   clickhouse.Rows // the values of commonColumns
	seq      int64           // of the latest event analysed
	at       event.Time      // its time on the server's clock, which never goes back
	touched  map[runlist.Access]struct{}
	findings map[string]string // as last encoded, by id
	err      error

	shipped     int64 // the checkpoint's Seq at the start
	wasComplete bool  // the run had been shipped to its end, so only notes can be new
}

func newEncoder(run *journal.Run, progress checkpoint.Checkpoint, options story.Options) *encoder {
	enc := &encoder{touched: map[runlist.Access]struct{}{}, findings: map[string]string{}, at: math.MinInt64}
	enc.run, enc.progress, enc.shipped, enc.wasComplete = run, progress, progress.Seq, progress.Ended
	enc.progress.Ended, enc.progress.Notes = false, run.NotesSize()
	enc.day = uint16(min(max(run.Start.Time.Add(progress.ClockOffset).Wall().Unix()/86400, 0), math.MaxUint16))
	hostname, _ := os.Hostname()
	enc.machine = cmp.Or(run.Start.Machine, hostname)
	enc.common = enc.common.Date(enc.day).Text(run.ID).Text(enc.machine)
	enc.judge = judge.New(judge.Options{Story: options, OnEvent: enc.add})
	return enc
}

// encode passes the run to send, one runBatch at a time. At the end of a live journal it
// calls wait, which says whether to go on.
func (enc *encoder) encode(ctx context.Context, now func() time.Time, send func(runBatch) error, wait func() bool) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	emit := func(state journal.State) {
		if enc.err == nil && (enc.events > 0 || state != journal.Live) {
			enc.addSummary(state)
			enc.err = cmp.Or(enc.err, send(enc.runBatch))
			enc.rows, enc.events = [len(tables)]clickhouse.Rows{}, 0
		}
	}
	idle := func() {
		enc.judge.Advance(event.At(now().Add(-journalLag)))
		if emit(journal.Live); enc.err != nil || !wait() {
			stop()
		}
	}
	var readErr error
	for e, err := range enc.run.Follow(ctx, idle) {
		if readErr = err; readErr == nil {
			readErr = enc.judge.Add(e)
		}
		if enc.size() >= runBatchSize {
			emit(journal.Live)
		}
		if readErr != nil || enc.err != nil || ctx.Err() != nil {
			break
		}
	}
	if enc.err != nil || ctx.Err() != nil || readErr != nil && enc.run.State() == journal.Live {
		return cmp.Or(enc.err, readErr)
	}
	// What was read before an error is shipped, and the run stays unshipped.
	enc.judge.Close()
	s := enc.judge.Story().Summary()
	if enc.progress.Ended = readErr == nil; s.Ended && (s.Damage == "" || enc.run.State() == journal.Sealed) {
		emit(journal.Sealed)
	} else if enc.seq > 0 {
		emit(journal.Abandoned)
	}
	return cmp.Or(enc.err, readErr)
}

// row returns a table's rows with the common columns of a new row appended.
func (enc *encoder) row(table int) clickhouse.Rows { return append(enc.rows[table], enc.common...) }

func (enc *encoder) add(e *event.Attributed) {
	enc.seq, enc.at = e.Seq, max(enc.at, e.Time.Add(enc.progress.ClockOffset))
	// A note that is added can renumber those after it.
	unsent := e.Seq > enc.progress.Seq || enc.wasComplete && e.Kind == event.Note
	for _, t := range runlist.Accesses(e) {
		if _, known := enc.touched[t]; t.Name == "" || known {
			continue
		}
		if len(enc.touched) == maxTouches {
			clear(enc.touched)
		}
		if enc.touched[t] = struct{}{}; unsent {
			enc.rows[touchRows] = appendTouch(enc.row(touchRows), t, e.Seq, enc.at)
		}
	}
	if unsent {
		var err error
		enc.rows[eventRows], err = appendEvent(enc.row(eventRows), e, enc.at)
		enc.err, enc.progress.Seq = cmp.Or(enc.err, err), max(enc.progress.Seq, e.Seq)
		enc.events++
	}
}

// addSummary adds the run's own row, and the findings that are new or have changed.
func (enc *encoder) addSummary(state journal.State) {
	story, offset := enc.judge.Story(), enc.progress.ClockOffset
	s, events := story.Summary(), enc.seq
	if s.Damage != "" {
		events = max(events, enc.shipped) // the database may hold events that the journal has lost
	}
	version := 2 * events // a later row replaces an earlier one, and a final one a live one
	if state != journal.Live {
		version++
	}
	findings := enc.judge.Findings()
	run := Run{ClockOffset: offset, RunInfo: summary.RunInfo{
		ID: enc.run.ID, Name: s.Name, Command: s.Command, Workspace: s.Workspace, Home: s.Home, Labels: s.Labels, Sensor: s.Sensor,
		Machine: enc.machine, Job: cmp.Or(s.Labels["job"], traceID(s.Labels[event.TraceLabel])),
		Start: s.Start.Add(offset), End: s.End.Add(offset), State: state, Exit: s.Exit, Signal: s.Signal, Protected: enc.run.Protected,
		Analysis: summary.Analyse(story, findings),
	}}
	run.Events = events
	for _, f := range findings {
		text, err := json.Marshal(f)
		if enc.err = cmp.Or(enc.err, err); enc.findings[f.ID] != string(text) {
			enc.findings[f.ID] = string(text)
			enc.rows[findingRows] = appendFinding(enc.row(findingRows), version, &f, string(text))
		}
	}
	var err error
	enc.rows[runRows], err = appendRun(enc.row(runRows), version, &run, story.Turns())
	enc.err = cmp.Or(enc.err, err)
}
