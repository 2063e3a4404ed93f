package story

import (
	"encoding/json"
	"slices"

	"tattle/internal/analysis/attribution"
	"tattle/internal/event"
)

// A Summary is a run at a glance.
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
	End       event.Time        `json:"end"` // of the latest event, notes aside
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
	// PriceError says why nothing has a cost, if the user's price file is at fault.
	PriceError string `json:"price_error,omitempty"`

	Config json.RawMessage `json:"-"`
	bill   Bill
}

// Summary sums up the run so far.
func (s *Story) Summary() Summary { return s.summary }

func (s *Summary) count(e *event.Attributed) {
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

func (s *Summary) charge(t *Turn) {
	s.bill.Add(t.Usage)
	if s.Usage = s.bill.Total(); lacksPrice(t.Usage) && !slices.Contains(s.Unpriced, t.Model) {
		s.Unpriced = append(s.Unpriced, t.Model)
	}
}
