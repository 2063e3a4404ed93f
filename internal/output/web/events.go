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

// A row is an event with the words in which the log shows it.
type row struct {
	Event   *event.Attributed `json:"event"`
	Object  string            `json:"object,omitempty"` // where it is not the target
	Remarks []string          `json:"remarks,omitempty"`
}

func rowOf(e *event.Attributed) row {
	r := row{Event: e, Remarks: summary.Remarks(e)}
	if object := summary.Object(e); object != e.Target {
		r.Object = safetext.Excerpt(object, 500)
	}
	return r
}

type logPage struct {
	Total  int   `json:"total"`
	Offset int   `json:"offset"`
	Rows   []row `json:"rows"`
}

// An eventLog remembers the numbers of the events that were last selected, so
// that scrolling through them costs no search.
type eventLog struct {
	mu     sync.Mutex
	digest *summary.Digest // a new one stands for new events
	filter index.Filter
	seqs   []int64
}

const maxRows = 1000

func (l *eventLog) page(ix *index.Index, query url.Values) (*logPage, error) {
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
		Target: query.Get("target"), Exact: query.Get("exact"), Contains: query.Get("contains"),
		Call: query.Get("call"), Since: query.Get("since"), Until: query.Get("until"),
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
		seqs, err = l.selection(ix, filter)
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

func (l *eventLog) selection(ix *index.Index, filter index.Filter) ([]int64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if d := ix.Digest(); d != l.digest || !reflect.DeepEqual(filter, l.filter) {
		seqs, err := ix.Seqs(filter)
		if err != nil {
			return nil, err
		}
		l.digest, l.filter, l.seqs = d, filter, seqs
	}
	return l.seqs, nil
}
