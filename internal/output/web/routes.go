package web

import (
	"cmp"
	"fmt"
	"io/fs"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/explain"
	"tattle/internal/query/index"
	"tattle/internal/query/summary"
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
