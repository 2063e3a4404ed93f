package terminal

import (
	"fmt"
	"strings"
	"testing"

	"tattle/internal/analysis/netchange"
	"tattle/internal/query/summary"
)

func TestLossesAreCountedOnlyAfterTheLastName(t *testing.T) {
	sum := new(summary.Run)
	sum.Workspace, sum.Total.Changed.Lost = "/w", summary.MaxItems
	for i := range summary.MaxItems {
		item := summary.Item{Target: fmt.Sprint("/w/", strings.Repeat("n", 1+i%7*3)), Lost: netchange.LostDeleted}
		sum.Total.Changed.Items = append(sum.Total.Changed.Items, item)
	}
	for width := 60; width < 100; width++ {
		var text strings.Builder
		p := NewPrinter(&text)
		p.Width = width
		writeLosses(p, sum, lossLines)
		named := strings.Count(text.String(), ",") + 1
		if got, want := text.String(), fmt.Sprintf(" and %d more\n", summary.MaxItems-named); strings.Count(got, " more") != 1 || !strings.Contains(got, want) {
			t.Fatalf("at %d columns: got\n%swant the one count %q", width, got, want)
		}
	}
}
