package terminal

import (
	"fmt"

	"tattle/internal/query/summary"
)

// NewestChange introduces the explanation of a path, for which no run was named.
func NewestChange(p *Printer, sum *summary.Run, path string) {
	about := date(sum.Start)
	if sum.Name != "" {
		about = sum.Name + ", " + about
	}
	p.Wrap(Plain.Of(""), Plain.Of(fmt.Sprintf("Run %s (%s) is the newest that changed %s:", sum.ID, about, path)))
}
