package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"os"
	"time"

	"tattle/internal/analysis/judge"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/output/fleet/clickhouse"
	"tattle/internal/query/summary"
)

const (
	parcelSize = 1 << 20
	// maxTouches bounds what a packer remembers. A touch that it has forgotten is sent again.
	maxTouches = 100_000
	// journalLag is how far a live journal may be behind the clock.
	journalLag = 2 * time.Second
)

// A parcel is a stretch of one run, with the shipment to note once it has arrived.
type parcel struct {
	run      *journal.Run
	day      uint16
	rows     [len(tables)]clickhouse.Rows
	events   int64
	shipment journal.Shipment
}

func (p *parcel) size() (n int) {
	for _, rows := range p.rows {
		n += len(rows)
	}
	return n
}

// A packer judges one run from its start, as attribution needs, and packs what lies
// beyond its shipment.
type packer struct {
	parcel
	judge    *judge.Judge
	machine  string
	common   clickhouse.Rows
	seq      int64      // of the latest event judged
	at       event.Time // its time on the server's clock, which never goes back
	touched  map[touch]struct{}
	findings map[string]string // as last packed, by id
	err      error

	shippedWhole bool // once before
}

func newPacker(run *journal.Run, shipment journal.Shipment) *packer {
	p := &packer{touched: map[touch]struct{}{}, findings: map[string]string{}, at: math.MinInt64}
	p.run, p.shipment, p.shippedWhole = run, shipment, shipment.Ended
	p.shipment.Ended, p.shipment.Notes = false, run.NotesSize()
	p.day = uint16(min(max(run.Start.Time.Add(shipment.ClockOffset).Wall().Unix()/86400, 0), math.MaxUint16))
	hostname, _ := os.Hostname()
	p.machine = cmp.Or(run.Start.Machine, hostname)
	p.common = p.common.Date(p.day).Text(run.ID).Text(p.machine)
	p.judge = judge.New(judge.Options{OnEvent: p.add})
	return p
}

// pack hands the run to send, parcel by parcel. At the end of a live journal it
// asks wait whether to go on.
func (p *packer) pack(ctx context.Context, now func() time.Time, send func(parcel) error, wait func() bool) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cut := func(state journal.State) {
		if p.err == nil && (p.events > 0 || state != journal.Live) {
			p.describe(state)
			p.err = cmp.Or(p.err, send(p.parcel))
			p.rows, p.events = [len(tables)]clickhouse.Rows{}, 0
		}
	}
	idle := func() {
		p.judge.Advance(event.At(now().Add(-journalLag)))
		if cut(journal.Live); p.err != nil || !wait() {
			stop()
		}
	}
	var damage error
	for e, err := range p.run.Follow(ctx, idle) {
		if damage = err; damage == nil {
			damage = p.judge.Add(e)
		}
		if p.size() >= parcelSize {
			cut(journal.Live)
		}
		if damage != nil || p.err != nil || ctx.Err() != nil {
			break
		}
	}
	if p.err != nil || ctx.Err() != nil || damage != nil && p.run.State() == journal.Live {
		return cmp.Or(p.err, damage)
	}
	// What a damaged journal still holds is shipped, and the run stays unshipped.
	p.judge.Close()
	if p.shipment.Ended = damage == nil; p.judge.Story().Summary().Ended {
		cut(journal.Sealed)
	} else if p.seq > 0 {
		cut(journal.Abandoned)
	}
	return cmp.Or(p.err, damage)
}

// row returns a table's rows, with a new one begun.
func (p *packer) row(table int) clickhouse.Rows { return append(p.rows[table], p.common...) }

func (p *packer) add(e *event.Attributed) {
	p.seq, p.at = e.Seq, max(p.at, e.Time.Add(p.shipment.ClockOffset))
	// A note that is added can renumber those after it.
	fresh := e.Seq > p.shipment.Seq || p.shippedWhole && e.Kind == event.Note
	for _, t := range touchesOf(e) {
		if _, known := p.touched[t]; t.name == "" || known {
			continue
		}
		if len(p.touched) == maxTouches {
			clear(p.touched)
		}
		if p.touched[t] = struct{}{}; fresh {
			p.rows[touchRows] = appendTouch(p.row(touchRows), t, e.Seq, p.at)
		}
	}
	if fresh {
		var err error
		p.rows[eventRows], err = appendEvent(p.row(eventRows), e, p.at)
		p.err, p.shipment.Seq = cmp.Or(p.err, err), max(p.shipment.Seq, e.Seq)
		p.events++
	}
}

// describe packs the run's own row, and the findings that are new or have grown.
func (p *packer) describe(state journal.State) {
	version := 2 * p.seq
	if state != journal.Live {
		version++
	}
	story, offset := p.judge.Story(), p.shipment.ClockOffset
	s := story.Summary()
	run := Run{Home: s.Home, ClockOffset: offset, Brief: summary.Brief{
		ID: p.run.ID, Name: s.Name, Command: s.Command, Workspace: s.Workspace, Labels: s.Labels, Sensor: s.Sensor,
		Machine: p.machine, Job: cmp.Or(s.Labels["job"], traceID(s.Labels[event.TraceLabel])),
		Start: s.Start.Add(offset), End: s.End.Add(offset), State: state, Exit: s.Exit, Protected: p.run.Protected,
		Complete: s.Complete, Events: p.seq, Calls: len(story.Calls()), Usage: s.Usage,
	}}
	for _, f := range p.judge.Findings() {
		run.Findings, run.Worst = run.Findings+1, max(run.Worst, f.Severity)
		text, err := json.Marshal(f)
		if p.err = cmp.Or(p.err, err); p.findings[f.ID] != string(text) {
			p.findings[f.ID] = string(text)
			p.rows[findingRows] = appendFinding(p.row(findingRows), version, &f, string(text))
		}
	}
	var err error
	p.rows[runRows], err = appendRun(p.row(runRows), version, &run, story.Turns())
	p.err = cmp.Or(p.err, err)
}
