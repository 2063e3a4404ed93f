package story

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"tattle/internal/analysis/attribution"
	"tattle/internal/analysis/price"
	"tattle/internal/event"
	"tattle/internal/sys/safetext"
)

// A Summary holds a run's settings, outcome and totals.
type Summary struct {
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	Command   string            `json:"command"`
	Exit      *int              `json:"exit"`             // nil until the run has ended
	Signal    string            `json:"signal,omitempty"` // that killed the command
	Sensor    string            `json:"sensor"`
	Tap       string            `json:"tap,omitempty"`
	Content   string            `json:"content,omitempty"`
	Home      string            `json:"home,omitempty"`
	Workspace string            `json:"workspace,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Start     event.Time        `json:"start"`
	End       event.Time        `json:"end"` // of the latest event that is not a note
	Events    int64             `json:"events"`
	Enforced  bool              `json:"enforced,omitempty"`
	Blocked   int64             `json:"blocked,omitempty"` // actions that the policy refused

	// Descriptors are the open files that the command was given, whose use leaves no event.
	Descriptors []event.Descriptor `json:"descriptors,omitempty"`

	// Complete says that the run ended, its journal is undamaged, no event was lost and
	// every model's connection was read. Otherwise Incomplete gives the reasons.
	Complete   bool   `json:"complete"`
	Incomplete string `json:"incomplete,omitempty"`
	Damage     string `json:"damage,omitempty"` // how the journal fails its check
	// Restored says what the run removed of its own record, which the recorder saved again.
	Restored string `json:"restored,omitempty"`
	// Snapshot is when the run was exported, if it was still live then.
	Snapshot event.Time `json:"snapshot,omitempty"`

	Ended       bool  `json:"ended"`
	Lost        int64 `json:"lost"`         // events
	Unread      int64 `json:"unread"`       // connections
	UnreadModel int64 `json:"unread_model"` // those of them that led to a model

	// Usage has no cost if any turn's model has no price. Unpriced names those.
	Usage    event.Usage `json:"usage"`
	Unpriced []string    `json:"unpriced,omitempty"`
	// Uncounted is the number of turns whose response stated no tokens. Usage then has no cost either.
	Uncounted int `json:"uncounted_turns,omitempty"`
	// Estimates says how the models were priced whose cost is an estimate.
	Estimates []price.Estimate `json:"estimates,omitempty"`
	// PriceError is the error in the user's price file, if any. Nothing then has a cost.
	PriceError string `json:"price_error,omitempty"`

	Config     json.RawMessage `json:"-"`
	usageTotal UsageTotal
	// These describe the first gap of each sort.
	firstLost, firstUnread string
}

// Summary returns the summary of the run so far.
func (s *Story) Summary() Summary { return s.summary }

// Observe counts the run's next event. It is all that a reader needs in order to know
// whether a run is complete.
func (s *Summary) Observe(e *event.Event) {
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
		s.Sensor, s.Tap, s.Content, s.Descriptors = e.Sensor, e.Tap, e.Content, e.Descriptors
		s.Home, s.Workspace, s.Labels, s.Config = e.Home, e.Workspace, e.Labels, e.Config
		s.Enforced = e.Mode == event.ModeEnforce
	case e.Kind == event.Run && e.Op == event.End:
		s.Ended, s.Exit, s.Signal = true, e.Exit, e.Signal
	case e.Kind == event.Note && e.Op == event.Restored:
		s.Restored = e.Text
	case e.IsSnapshotGap():
		s.Snapshot = e.Time
	case e.Kind == event.Gap && e.Op == event.Damaged:
		s.Damage = cmp.Or(safetext.Excerpt(e.Reason, maxReason), unknownDamage)
	case e.Kind == event.Gap && e.Op == event.Lost:
		s.Lost += e.Weight()
		s.firstLost = cmp.Or(s.firstLost, describeGap(e))
	case e.Kind == event.Gap && e.Op == event.Unread:
		s.Unread += e.Weight()
		if attribution.HidesModel(e) {
			s.UnreadModel += e.Weight()
			s.firstUnread = cmp.Or(s.firstUnread, describeGap(e))
		}
	case !e.Unverified || s.Damage != "":
		return
	}
	if e.Unverified {
		s.Damage = cmp.Or(s.Damage, unknownDamage)
	}
	s.Incomplete = s.reasons()
	s.Complete = s.Incomplete == ""
}

const (
	// unknownDamage stands in for the reason until the gap that gives it has been read.
	unknownDamage = "it does not match its hash chain or its seal"
	maxReason     = 600
	// maxModels limits Unpriced and Estimates, since an agent can make up any number of names.
	maxModels = 100
)

func describeGap(e *event.Event) string {
	parts := slices.DeleteFunc([]string{cmp.Or(e.Host, e.Target), e.Reason, e.Remedy}, func(s string) bool { return s == "" })
	return strings.Clone(safetext.Excerpt(strings.Join(parts, ": "), maxReason))
}

func (s *Summary) reasons() string {
	var list []string
	if s.Damage != "" {
		list = append(list, "the journal is damaged, so its events are unverified ("+s.Damage+")")
	} else if s.Snapshot != 0 {
		list = append(list, "it is a snapshot, taken at "+s.Snapshot.Wall().Format(time.RFC3339)+" while the run was live")
	} else if !s.Ended {
		list = append(list, "the record has no end (the run is live, its recorder died, or the file was cut)")
	}
	if s.Lost == 1 {
		list = append(list, "the recorder lost an event ("+s.firstLost+")")
	} else if s.Lost > 1 {
		list = append(list, fmt.Sprintf("the recorder lost %d events (%s)", s.Lost, s.firstLost))
	}
	if s.UnreadModel > 0 {
		list = append(list, "a model's connection was not read ("+s.firstUnread+")")
	}
	return strings.Join(list, "; ")
}

// Spent returns the run's tokens so far, with the cost of the turns that have a price.
func (s *Summary) Spent() event.Usage { return s.usageTotal.AtLeast() }

func (s *Summary) addUsage(u event.Usage, cost price.Cost) {
	s.usageTotal.Add(u)
	s.Usage = s.usageTotal.Total()
	s.Unpriced, s.Estimates = appendNew(s.Unpriced, cost.Unpriced), appendNew(s.Estimates, cost.Estimates)
}

func (s *Summary) addUncounted() {
	s.Uncounted++
	s.usageTotal.AddUncounted()
	s.Usage = s.usageTotal.Total()
}

// appendNew appends the items that list lacks, up to maxModels in all.
func appendNew[T comparable](list, items []T) []T {
	for _, item := range items {
		if len(list) < maxModels && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
