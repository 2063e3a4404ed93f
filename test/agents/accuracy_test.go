//go:build full

package agents

import (
	"flag"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"tattle/internal/event"
	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

var seed = flag.Uint64("seed", 2, "of the generated scripts")

// TestAccuracy gives the figures in docs/attribution.md. The agents take turns, as
// load would delay their commands past the baseline's window.
func TestAccuracy(t *testing.T) {
	for _, agent := range harness.Agents {
		t.Run(agent.Name, func(t *testing.T) {
			b := harness.New(t, &scriptedmodel.Server{Delay: time.Millisecond})
			b.Serve(sink, http.NotFoundHandler())
			b.Model.Steps = generate(b, *seed, 200)
			makeRepository(t, b)
			// In a long run Gemini asks a model whether it loops, and retries for minutes without a real verdict.
			b.Write("~/.gemini/settings.json", `{"model": {"disableLoopDetection": true}}`)
			r := b.RecordAgent(agent, "Do the task.")
			checkRecording(t, b, r)

			truth := groundTruth(b.Model.Log(), r.Events)
			acted := map[string]bool{}
			for _, call := range truth {
				acted[call] = true
			}
			for _, c := range b.Model.Calls() {
				if !acted[c.ID] {
					t.Errorf("call %v left no action", c)
				}
			}
			ours := score(r.Events, truth, func(e *event.Attributed) string { return e.Call })
			window := score(r.Events, truth, callWithin(500*time.Millisecond, r, truth))
			t.Logf("| %s | %d | %d | %d | %s | %s |", agent.Name, len(b.Model.Calls()), ours.actions, len(truth), ours, window)
			if ours.precision() < 0.99 || ours.recall() < 0.99 {
				t.Error("under 99%")
			}
			if len(ours.wrong) > 0 {
				t.Logf("%d wrong:\n%s", len(ours.wrong), list(ours.wrong))
			}
		})
	}
}

// An issue is a call as the model's log has it.
type issue struct {
	id       string
	shell    bool
	from, to event.Time // the request that it answered, and the next step's
}

// groundTruth finds each action's call from the marks and the model's log, with
// no help from package story. A process that ever has a call's mark in a shell's
// text is that call's, with its descendants. The agent's own action is that of a
// read or a write whose mark it names before the model is asked for its next step.
// Marks in other places are the agent's looking at what a command changed.
func groundTruth(log []scriptedmodel.Record, events []*event.Attributed) map[*event.Attributed]string {
	log = slices.DeleteFunc(log, func(rec scriptedmodel.Record) bool { return rec.Step == nil })
	issues := map[string][]issue{}
	for i, rec := range log {
		to := event.Time(math.MaxInt64)
		if i+1 < len(log) {
			to = event.At(log[i+1].Time)
		}
		for n, c := range rec.ToolCalls {
			mark := markPattern.FindString(fmt.Sprint(c.Arguments))
			issues[mark] = append(issues[mark], issue{c.ID, n < len(rec.Step.Shell), event.At(rec.Time), to})
		}
	}
	callAt := func(text string, at event.Time, inProcess bool) string {
		for _, is := range issues[markPattern.FindString(text)] {
			if is.from <= at && at <= is.to && (!inProcess || !is.shell) {
				return is.id
			}
		}
		return ""
	}

	owner, born := map[int]string{}, map[int]event.Time{}
	for _, e := range events {
		if e.Op == event.Fork {
			owner[e.Proc], born[e.Proc] = owner[e.Parent], e.Time
		} else if e.Op == event.Exec && owner[e.Proc] == "" {
			if at := slices.IndexFunc(e.Argv, func(arg string) bool { return strings.HasSuffix(arg, "/bash") }); at >= 0 {
				owner[e.Proc] = callAt(strings.Join(e.Argv[at:], " "), born[e.Proc], false)
			}
		}
	}
	truth := map[*event.Attributed]string{}
	for _, e := range events {
		call := owner[e.Proc]
		if call == "" && e.Kind == event.File && born[e.Proc] < event.At(log[0].Time) {
			call = callAt(e.Target+e.Dest, e.Time, true)
		}
		if call != "" && e.IsAction() {
			truth[e] = call
		}
	}
	return truth
}

// callWithin is the baseline, which goes by time alone. Where several calls fall
// in its window, it is given the benefit of the doubt.
func callWithin(window time.Duration, r *harness.Recording, truth map[*event.Attributed]string) func(*event.Attributed) string {
	return func(e *event.Attributed) (id string) {
		for _, c := range r.Story.Calls() {
			if c.Start <= e.Time && e.Time.Sub(c.Start) <= window && (id == "" || id != truth[e]) {
				id = c.ID
			}
		}
		return id
	}
}

type tally struct {
	actions, caused, given, right int
	wrong                         []*event.Attributed
}

func score(events []*event.Attributed, truth map[*event.Attributed]string, guess func(*event.Attributed) string) tally {
	t := tally{caused: len(truth)}
	for _, e := range events {
		if !e.IsAction() {
			continue
		}
		t.actions++
		call := guess(e)
		if call != "" {
			t.given++
		}
		if call != truth[e] {
			t.wrong = append(t.wrong, e)
		} else if call != "" {
			t.right++
		}
	}
	return t
}

func (t tally) precision() float64 { return float64(t.right) / float64(max(t.given, 1)) }
func (t tally) recall() float64    { return float64(t.right) / float64(max(t.caused, 1)) }

func (t tally) String() string {
	return fmt.Sprintf("%.2f%% | %.2f%%", 100*t.precision(), 100*t.recall())
}
