package web

import (
	"tattle/internal/event"
	"tattle/internal/query/index"
)

// A mark is a finding, a gap or a wait for a lock, with its time, which the summary does
// not have. The timeline draws it.
type mark struct {
	Type  string     `json:"type"` // finding, gap or wait
	Label string     `json:"label"`
	Seq   int64      `json:"seq"`
	Agent string     `json:"agent,omitempty"`
	Start event.Time `json:"start"`
	End   event.Time `json:"end"`
}

func marks(ix *index.Index) (any, error) {
	list := []mark{}
	findings, seqs := map[int64][]string{}, []int64{}
	for _, f := range ix.Summary().Findings {
		if len(f.Events) > 0 {
			last := f.Events[len(f.Events)-1]
			findings[last], seqs = append(findings[last], f.ID), append(seqs, last)
		}
	}
	for e, err := range ix.Events(index.Filter{Seqs: seqs}) {
		if err != nil {
			return nil, err
		}
		for _, id := range findings[e.Seq] {
			list = append(list, mark{"finding", id, e.Seq, e.Agent, e.Time, e.Time})
		}
	}
	for e, err := range ix.Events(index.Filter{Ops: []string{"lock", "lost", "unread", "damaged"}}) {
		switch {
		case err != nil:
			return nil, err
		case e.Kind == event.Gap:
			list = append(list, mark{"gap", string(e.Op) + ": " + e.Target, e.Seq, e.Agent, e.Time, e.Time})
		case e.Waited > 0:
			list = append(list, mark{"wait", "lock on " + e.Target, e.Seq, e.Agent, e.Time - event.Time(e.Waited), e.Time})
		}
	}
	return list, nil
}
