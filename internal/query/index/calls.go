package index

import (
	"tattle/internal/analysis/story"
	"tattle/internal/query/summary"
)

// A callRow is a row of the view calls: a call with its whole result, and what a
// [summary.Call] says of how it ended.
type callRow struct {
	story.Call
	Status      string `json:"status,omitempty"`
	WentWrong   bool   `json:"went_wrong,omitempty"`
	ResultTail  string `json:"result_tail,omitempty"`
	ResultBytes int    `json:"result_bytes,omitempty"`
	Added       *int   `json:"added,omitempty"` // lines, if it is an edit
	Removed     *int   `json:"removed,omitempty"`
}

func callRowOf(whole *story.Call, c *summary.Call) callRow {
	row := callRow{Call: *whole, Status: c.Status, WentWrong: c.WentWrong, ResultTail: c.ResultTail, ResultBytes: c.ResultBytes}
	if c.Edit != nil {
		row.Added, row.Removed = &c.Edit.Added, &c.Edit.Removed
	}
	return row
}
