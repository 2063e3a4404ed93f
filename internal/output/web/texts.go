package web

import (
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"

	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/query/index"
)

// A wholeText is a call's result or a turn's thinking, of which the summary has only a part.
type wholeText struct {
	Seq  int64  `json:"seq"` // of the event that holds it
	Call string `json:"call,omitempty"`
	Turn int    `json:"turn,omitempty"`
	Text string `json:"text"`
}

// wholeTexts returns, in order, the texts that the summary shortens. The parameters from and
// to select the numbers of their events, and are inclusive.
func wholeTexts(ix *index.Index, query url.Values) ([]wholeText, error) {
	bounds := map[string]int64{"from": 0, "to": math.MaxInt64}
	for name := range bounds {
		if text := query.Get(name); text != "" {
			n, err := strconv.ParseInt(text, 10, 64)
			if err != nil || n < 0 {
				return nil, badRequest{fmt.Errorf("%s %q is not an event's number", name, text)}
			}
			bounds[name] = n
		}
	}
	isWanted := func(seq int64) bool { return seq >= bounds["from"] && seq <= bounds["to"] }
	sum, seqs, resultSeqs := ix.Summary(), []int64{}, map[string]int64{}
	for _, c := range sum.Calls {
		if isWanted(c.ResultSeq) && strings.HasPrefix(c.ResultTail, "…") {
			seqs, resultSeqs[c.ID] = append(seqs, c.ResultSeq), c.ResultSeq
		}
	}
	for _, t := range sum.Turns {
		if isWanted(t.ResponseSeq) && strings.HasSuffix(t.Thinking, "…") {
			seqs = append(seqs, t.ResponseSeq)
		}
	}
	texts := []wholeText{}
	for e, err := range ix.Events(index.Filter{Seqs: seqs}) {
		if err != nil {
			return nil, err
		}
		if e.Op == event.Response {
			texts = append(texts, wholeText{Seq: e.Seq, Turn: e.Turn, Text: e.Thinking})
		}
		for _, m := range e.Messages {
			if m.Role == event.RoleTool && resultSeqs[m.Call] == e.Seq {
				texts = append(texts, wholeText{Seq: e.Seq, Call: m.Call, Text: catalog.ReadResult(m.Text, m.Failed).Output})
				delete(resultSeqs, m.Call) // as in the story, a call's first result counts
			}
		}
	}
	return texts, nil
}
