package web

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/explain"
	"tattle/internal/query/index"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
	"tattle/internal/sys/shell"
)

// runRoutes are the routes below runs/ID/ that take no parameters. An exported page
// holds the response of each.
var runRoutes = map[string]func(*index.Index) (any, error){
	"story":     func(ix *index.Index) (any, error) { return ix.Summary().WithContents(ix.Run()), nil },
	"files":     func(ix *index.Index) (any, error) { return ix.Files() },
	"graph":     func(ix *index.Index) (any, error) { return ix.Graph() },
	"progress":  progress,
	"processes": processes,
	"hosts":     hosts,
	"marks":     marks,
}

func explainFinding(ix *index.Index, id string) (any, error) {
	f := ix.Summary().Finding(id)
	if f == nil {
		return nil, fmt.Errorf("finding %q: %w", id, fs.ErrNotExist)
	}
	return explain.Finding(ix, *f)
}

// progress is the small response that the page polls, to learn when to load the rest
// again.
func progress(ix *index.Index) (any, error) {
	sum := ix.Summary()
	return struct {
		State    journal.State `json:"state"`
		Events   int64         `json:"events"`
		Findings int           `json:"findings"`
	}{sum.State, sum.Events, len(sum.Findings)}, nil
}

type process struct {
	Proc   int         `json:"proc"`
	Parent int         `json:"parent,omitempty"`
	PID    int         `json:"pid"`
	Name   string      `json:"name"`
	Args   string      `json:"args,omitempty"`
	Before []string    `json:"before,omitempty"` // the programs that it ran earlier
	Forked bool        `json:"forked,omitempty"` // it still runs its parent's program
	Seq    int64       `json:"seq"`              // of its last exec, or else its fork
	Start  event.Time  `json:"start"`
	End    event.Time  `json:"end,omitempty"`
	Exit   *int        `json:"exit,omitempty"`
	Signal string      `json:"signal,omitempty"`
	Cause  event.Cause `json:"cause,omitempty"`
	Call   string      `json:"call,omitempty"`
	Agent  string      `json:"agent,omitempty"`
}

func processes(ix *index.Index) (any, error) {
	all, err := ix.Processes()
	list := make([]process, len(all))
	for i, p := range all {
		list[i] = process{
			Proc: p.Proc, Parent: p.Parent, PID: p.PID, Name: summary.Program(p.Exe, p.Script, p.Argv),
			Forked: p.ExecSeq < p.Seq, Seq: max(p.Seq, p.ExecSeq),
			Start: p.Start, End: p.End, Exit: p.Exit, Signal: p.Signal, Cause: p.Cause, Call: p.Call, Agent: p.Agent,
		}
		for _, earlier := range p.Execs[:max(len(p.Execs)-1, 0)] {
			list[i].Before = appendDistinct(list[i].Before, summary.Program(earlier.Exe, earlier.Script, earlier.Argv))
		}
		if !list[i].Forked && len(p.Argv) > 1 {
			list[i].Args = safetext.Excerpt(shell.Join(p.Argv[1:]), 300)
		}
	}
	return list, err
}

type host struct {
	Name        string        `json:"name"`
	Exact       string        `json:"exact"` // the value of the exact filter that selects its events
	Addresses   []string      `json:"addresses"`
	Connections int64         `json:"connections"`
	Failed      int64         `json:"failed"`
	Sent        int64         `json:"sent"`
	Received    int64         `json:"received"`
	Unread      int64         `json:"unread"`
	Causes      []event.Cause `json:"causes"`
	Calls       []string      `json:"calls"`
}

// hosts sums up the peers that the run connected or sent to.
func hosts(ix *index.Index) (any, error) {
	list := []*host{}
	byName, byConn := map[string]*host{}, map[int64]*host{}
	filter := index.Filter{Kinds: []string{"net", "gap"}, Ops: []string{"connect", "send", "close", "unread"}}
	for e, err := range ix.Events(filter) {
		if err != nil {
			return nil, err
		}
		if e.Op == event.Close || e.Op == event.Unread {
			if h := cmp.Or(byConn[e.Conn], byName[summary.Peer(e.Event)]); h != nil && e.Op == event.Unread {
				h.Unread += e.Weight()
			} else if h != nil {
				h.Sent, h.Received = h.Sent+e.Sent, h.Received+e.Received
			}
			continue
		}
		if e.Proto == "unix" && e.Error == "ENOENT" {
			continue // C libraries probe sockets that rarely exist, such as nscd's
		}
		h := byName[summary.Peer(e.Event)]
		if h == nil {
			h = &host{Name: summary.Peer(e.Event), Exact: cmp.Or(e.Host, e.Target), Addresses: []string{}, Causes: []event.Cause{}, Calls: []string{}}
			byName[h.Name], list = h, append(list, h)
		}
		if e.Conn != 0 {
			byConn[e.Conn] = h
		}
		if h.Connections += e.Weight(); e.Error != "" {
			h.Failed += e.Weight()
		}
		h.Addresses, h.Causes, h.Calls = appendDistinct(h.Addresses, e.Target), appendDistinct(h.Causes, e.Cause), appendDistinct(h.Calls, e.Call)
	}
	return list, nil
}

// appendDistinct appends value to list, unless it is empty, is already there, or the
// list is full.
func appendDistinct[S ~string](list []S, value S) []S {
	if value == "" || len(list) == summary.MaxItems || slices.Contains(list, value) {
		return list
	}
	return append(list, value)
}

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
