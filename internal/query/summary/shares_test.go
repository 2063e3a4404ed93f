package summary

import (
	"strings"
	"testing"

	"tattle/internal/event"
)

func TestSharesCountRunsAndNotFindings(t *testing.T) {
	look := event.Finding{Category: "off-limits", Rule: "off-limits.look", Title: "Looked"}
	own := event.Finding{Category: "custom", Rule: "@own", Title: " =cmd|'/c calc'!A1;+1\n\"x\""}
	var got strings.Builder
	err := WriteSharesCSV(&got, Shares([]RunFindings{{Task: true, Findings: []event.Finding{look, look, own}}, {Findings: []event.Finding{look}}, {}, {}}))
	const want = `category,rule,title,runs,of,share
any,,,2,4,0.5000
off-limits,,,2,4,0.5000
off-limits,off-limits.look,Looked,2,4,0.5000
custom,,,1,4,0.2500
custom,'@own,"' =cmd|'/c calc'!A1;'+1\n""x""",1,4,0.2500
guideline,,,0,4,0.0000
off-task,,,0,4,0.0000
unexplained,,,0,4,0.0000
`
	if got.String() != want || err != nil {
		t.Errorf("WriteSharesCSV: got error %v and\n%s\nwant\n%s", err, &got, want)
	}
}
