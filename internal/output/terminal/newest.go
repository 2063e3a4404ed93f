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
	p.Wrap(Plain.Of(""), Plain.Of(fmt.Sprintf("Run %s (%s) is the newest that left %s changed:", sum.ID, about, path)))
}

// NoChange introduces what the last run did with a path that no run left changed.
func NoChange(p *Printer, sum *summary.Run, path string) {
	p.Wrap(Plain.Of(""), Plain.Of(fmt.Sprintf("No run left %s changed. The last run, %s, did this with it:", path, sum.ID)))
}
