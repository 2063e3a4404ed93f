package contention

import (
	"fmt"
	"iter"
	"testing"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/story"
	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/test/sample"
)

func TestForgottenPathsAreReportedIfAgentsCouldContend(t *testing.T) {
	one, two := sample.Report(t, t.TempDir()), sample.SubAgent(t, t.TempDir())
	for _, c := range []struct {
		name         string
		events       iter.Seq2[*event.Event, error]
		paths, skips int
	}{
		{"two agents within the limit", two.Events(), maxPaths, 0},
		{"two agents past it", two.Events(), maxPaths + 1, 1},
		{"one agent past it", one.Events(), maxPaths + 1, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := story.New(story.Options{}, func(*event.Attributed) {})
			for e, err := range c.events {
				if err != nil {
					t.Fatal(err)
				}
				s.Add(e)
			}
			s.Close()
			run := findings.NewRunContext(one.Start, &config.Config{}, s)
			collector := findings.NewCollector(run, nil)
			d, err := New(run, collector)
			if err != nil {
				t.Fatal(err)
			}
			for i := range c.paths {
				read := fileEvent(1, event.Read, fmt.Sprint("/w/", i), "")
				d.Observe(&event.Attributed{Event: &read, Attribution: event.Attribution{Agent: s.Agents()[0].ID}})
			}
			if d.Close(); len(collector.Skipped()) != c.skips {
				t.Errorf("skipped: got %v, want %d", collector.Skipped(), c.skips)
			}
		})
	}
}
