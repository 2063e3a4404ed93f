package terminal

import (
	"tattle/internal/journal"
	"tattle/internal/query/summary"
)

// A Follower writes a live run as it goes, each part once.
type Follower struct {
	p       *Printer
	written map[part]bool
	open    string // the call on the last line, if any
}

type part struct {
	kind string
	key  any
}

// NewFollower returns a Follower that has written nothing yet.
func NewFollower(p *Printer) *Follower { return &Follower{p: p, written: map[part]bool{}} }

func (f *Follower) isNew(kind string, key any) bool {
	isNew := !f.written[part{kind, key}]
	f.written[part{kind, key}] = true
	return isNew
}

// Update writes what d adds. A call is written when it is made, and what it did
// when its result is in.
func (f *Follower) Update(d *summary.Digest) {
	p := f.p
	if f.isNew("heading", nil) {
		heading(p, d)
	}
	if (d.UnreadModel > 0 || d.Lost > 0) && f.isNew("warnings", [2]bool{d.UnreadModel > 0, d.Lost > 0}) {
		warnings(p, d)
	}
	byTurn := callsByTurn(d)
	for i := range d.Turns {
		t := &d.Turns[i]
		if t.Aside {
			continue
		}
		if t.Prompt != "" && f.isNew("prompt", t.N) {
			f.interrupt()
			prompt(p, d, t, 3)
		}
		if t.Text+t.Error != "" && f.isNew("reply", t.N) {
			f.interrupt()
			reply(p, t, 3)
		}
		for _, c := range byTurn[t.N] {
			f.call(d, c)
		}
	}
	for _, finding := range d.Findings {
		if f.isNew("finding", finding.ID) {
			f.interrupt()
			Finding(p, d, finding)
		}
	}
}

func (f *Follower) call(d *summary.Digest, c *summary.Call) {
	if f.isNew("call", c.ID) {
		callLine(f.p, d, c)
		f.open = c.ID
	}
	if (c.End != 0 || d.State != journal.Live) && f.isNew("effects", c.ID) && c.Effects.Events > 0 {
		if f.open != c.ID {
			callLine(f.p, d, c)
		}
		effects(f.p, d, c.Effects, 4)
		f.interrupt()
	}
}

// interrupt notes that the last line written is no longer a call's.
func (f *Follower) interrupt() { f.open = "" }

// Finish writes the rest, once the run has ended or the user has had enough.
func (f *Follower) Finish(d *summary.Digest) {
	f.Update(d)
	outside(f.p, d, layout{proseLines: 1, effectLines: 4})
	f.p.Line()
	f.p.Fit(Bold.Of(outcome(d)))
	warnings(f.p, d)
	totals(f.p, d)
}
