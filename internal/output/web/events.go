package web

import (
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"tattle/internal/event"
	"tattle/internal/query/index"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// A row is an event with the text that the log view shows for it.
type row struct {
	Event   *event.Attributed `json:"event"`
	Object  string            `json:"object,omitempty"` // set only if it differs from the event's target
	Remarks []string          `json:"remarks,omitempty"`
}

func rowOf(e *event.Attributed) row {
	r := row{Event: e, Remarks: summary.Remarks(e.Event)}
	if object := summary.Object(e.Event); object != e.Target {
		r.Object = safetext.Excerpt(object, 500)
	}
	return r
}

type logPage struct {
	Total  int   `json:"total"`
	Offset int   `json:"offset"`
	Rows   []row `json:"rows"`
}

// An eventPager serves the events route. It caches the event numbers that the latest
// filter selected, so that scrolling through them does not repeat the search. It is safe
// for concurrent use.
type eventPager struct {
	mu      sync.Mutex
	summary *summary.Run // an index has a new pointer when it has new events
	filter  index.Filter
	seqs    []int64
}

// maxRows is the largest page that a request may ask for.
const maxRows = 1000

func (p *eventPager) page(ix *index.Index, query url.Values) (*logPage, error) {
	numbers := map[string]int{"proc": 0, "seq": 0, "from": 0, "offset": 0, "limit": 100}
	for name := range numbers {
		if text := query.Get(name); text != "" {
			n, err := strconv.Atoi(text)
			if err != nil || n < 0 || name == "limit" && n > maxRows {
				return nil, badRequest{fmt.Errorf("%s %q is not a whole number in range", name, text)}
			}
			numbers[name] = n
		}
	}
	list := func(name string) []string {
		return strings.FieldsFunc(query.Get(name), func(r rune) bool { return r == ',' || r == ' ' })
	}
	filter := index.Filter{
		Kinds: list("kind"), Ops: list("op"), Causes: list("cause"), Proc: numbers["proc"],
		Target: query.Get("target"), Exact: query.Get("exact"), Peer: query.Get("peer"), Contains: query.Get("contains"),
		Call: query.Get("call"), Since: query.Get("since"), Until: query.Get("until"), SkipChangeEvents: true,
		Files: index.FileFilter{Path: query.Get("path"), Access: query.Get("access"), Except: list("except")},
	}
	if err := filter.Check(); err != nil {
		return nil, badRequest{err}
	}
	var seqs []int64
	var err error
	if numbers["seq"] != 0 {
		filter.Seqs = []int64{int64(numbers["seq"])}
		seqs, err = ix.Seqs(filter)
	} else {
		seqs, err = p.selectSeqs(ix, filter)
	}
	if err != nil {
		return nil, err
	}
	first, _ := slices.BinarySearch(seqs, int64(numbers["from"]))
	first += min(numbers["offset"], len(seqs)-first)
	events, err := ix.Collect(index.Filter{Seqs: seqs[first:min(first+numbers["limit"], len(seqs))]})
	page := &logPage{Total: len(seqs), Offset: first, Rows: []row{}}
	for _, e := range events {
		page.Rows = append(page.Rows, rowOf(e))
	}
	return page, err
}

func (p *eventPager) selectSeqs(ix *index.Index, filter index.Filter) ([]int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if sum := ix.Summary(); sum != p.summary || !reflect.DeepEqual(filter, p.filter) {
		seqs, err := ix.Seqs(filter)
		if err != nil {
			return nil, err
		}
		p.summary, p.filter, p.seqs = sum, filter, seqs
	}
	return p.seqs, nil
}
