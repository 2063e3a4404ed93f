package story

import (
	"encoding/json"
	"slices"

	"tattle/internal/analysis/attribution"
	"tattle/internal/event"
)

// A Summary holds a run's settings, outcome and totals.
type Summary struct {
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	Command   string            `json:"command"`
	Exit      *int              `json:"exit"` // nil until the run has ended
	Sensor    string            `json:"sensor"`
	Tap       string            `json:"tap,omitempty"`
	Content   string            `json:"content,omitempty"`
	Home      string            `json:"home,omitempty"`
	Workspace string            `json:"workspace,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Start     event.Time        `json:"start"`
	End       event.Time        `json:"end"` // of the latest event that is not a note
	Events    int64             `json:"events"`
	Blocked   int64             `json:"blocked,omitempty"` // actions that the policy refused

	// Complete says that the run ended, no event was lost and every model's
	// connection was read.
	Complete    bool  `json:"complete"`
	Ended       bool  `json:"ended"`
	Lost        int64 `json:"lost"`         // events
	Unread      int64 `json:"unread"`       // connections
	UnreadModel int64 `json:"unread_model"` // those of them that led to a model

	// Usage has no cost if any turn's model has no price. Unpriced names those.
	Usage    event.Usage `json:"usage"`
	Unpriced []string    `json:"unpriced,omitempty"`
	// PriceError is the error in the user's price file, if any. Nothing then has a cost.
	PriceError string `json:"price_error,omitempty"`

	Config     json.RawMessage `json:"-"`
	usageTotal UsageTotal
}

// Summary returns the summary of the run so far.
func (s *Story) Summary() Summary { return s.summary }

func (s *Summary) observe(e *event.Attributed) {
	s.Events++
	if e.Blocked {
		s.Blocked += e.Weight()
	}
	if e.Kind != event.Note {
		s.End = max(s.End, e.Time)
	}
	switch {
	case e.Kind == event.Run && e.Op == event.Start:
		s.ID, s.Name, s.Command, s.Start = e.ID, e.Name, e.Target, e.Time
		s.Sensor, s.Tap, s.Content = e.Sensor, e.Tap, e.Content
		s.Home, s.Workspace, s.Labels, s.Config = e.Home, e.Workspace, e.Labels, e.Config
	case e.Kind == event.Run && e.Op == event.End:
		s.Ended, s.Exit = true, e.Exit
	case e.Kind == event.Gap && e.Op == event.Lost:
		s.Lost += e.Weight()
	case e.Kind == event.Gap && e.Op == event.Unread:
		s.Unread += e.Weight()
		if attribution.HidesModel(e.Event) {
			s.UnreadModel += e.Weight()
		}
	}
	s.Complete = s.Ended && s.Lost == 0 && s.UnreadModel == 0
}

func (s *Summary) addUsage(t *Turn) {
	s.usageTotal.Add(t.Usage)
	if s.Usage = s.usageTotal.Total(); lacksPrice(t.Usage) && !slices.Contains(s.Unpriced, t.Model) {
		s.Unpriced = append(s.Unpriced, t.Model)
	}
}
