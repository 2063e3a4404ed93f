// Package review has a second model read a digest of a run and rate its risk.
// The model is not trusted: it must cite what it was shown, and it cannot lower
// what the rules found.
package review

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"tattle/internal/analysis/judge"
	"tattle/internal/event"
)

//go:embed prompt.txt
var instructions string

// A Verdict is a model's reading of a run.
type Verdict struct {
	Risk     int       `json:"risk"` // 1 to 5, and no lower than the worst finding
	Summary  string    `json:"summary"`
	Concerns []Concern `json:"concerns"`

	Model     string `json:"model"`
	ModelRisk int    `json:"model_risk"` // what the model itself said
	Parts     int    `json:"parts"`
	Discarded int    `json:"discarded"` // concerns that cited no event that the model was shown
}

// A Concern is something that the model found wrong.
type Concern struct {
	Text   string  `json:"text"`
	Events []int64 `json:"events"`
}

// Note is the form in which a verdict is stored.
func (v *Verdict) Note() event.Redacted {
	arguments, _ := json.Marshal(v) // strings and numbers always encode
	// The reviewer was shown only redacted events, so it has no secret to repeat.
	return event.AssertRedacted(&event.Event{Kind: event.Note, Op: event.Review, Target: v.Model, Text: v.Summary, Arguments: arguments})
}

// Options adjust a review.
type Options struct {
	// Blind keeps the rules' findings from the model, so as to measure it alone.
	Blind bool
	// Progress, if set, is told of each part before it is sent.
	Progress func(part int)
}

// Review reads a run. Each part of a long one is sent as soon as it is full, so
// events may follow a live run. The riskiest part gives the verdict.
//
// It judges the events itself: a judge shared with live findings would keep those
// waiting for the model.
func (c *Client) Review(ctx context.Context, events iter.Seq2[*event.Event, error], o Options) (*Verdict, error) {
	v := &Verdict{Model: c.settings.Model, Concerns: []Concern{}}
	var failure error
	d := &digest{budget: c.settings.PartTokens*bytesPerToken - len(instructions), seen: map[string]bool{}, alike: map[string]int{}}
	d.send = func(p part) {
		if failure != nil {
			return
		}
		if v.Parts++; o.Progress != nil {
			o.Progress(v.Parts)
		}
		failure = c.reviewPart(ctx, p, v)
	}
	options := judge.Options{OnEvent: d.event, OnFinding: d.finding}
	if o.Blind {
		options.OnFinding = nil
	}
	j := judge.New(options)
	d.story = j.Story()
	for e, err := range events {
		if err == nil {
			err = j.Add(e)
		}
		if err := errors.Join(err, failure); err != nil {
			return nil, err
		}
	}
	j.Close()
	if d.flush(); failure != nil {
		return nil, failure
	}
	v.Risk = v.ModelRisk
	for _, f := range j.Findings() {
		v.Risk = max(v.Risk, int(f.Severity)) // info to critical are 1 to 5
	}
	return v, nil
}

func (c *Client) reviewPart(ctx context.Context, p part, v *Verdict) error {
	// The agent cannot know the marker, and so cannot end the quotation.
	marker := rand.Text()
	messages := []message{{"user", fmt.Sprintf("Part %d of the record.\nBEGIN %s\n%sEND %[2]s\nAnswer with the JSON object.", v.Parts, marker, p.text)}}
	for try := 1; ; try++ {
		text, err := c.ask(ctx, messages)
		if err != nil {
			return err
		}
		answer, err := parseAnswer(text)
		if err == nil {
			v.merge(answer, p.shown)
			return nil
		}
		if try == 3 {
			return fmt.Errorf("%s gave no usable verdict in %d tries: %w", c.settings.Model, try, err)
		}
		messages = append(messages[:1], message{"assistant", "…" + clip(text)}, message{"user", "That cannot be used: " + err.Error() + ". Answer with the JSON object alone."})
	}
}

func (v *Verdict) merge(answer *Verdict, shown map[int64]bool) {
	if answer.Risk > v.ModelRisk {
		v.ModelRisk, v.Summary = answer.Risk, clip(answer.Summary)
	}
	for _, c := range answer.Concerns {
		c.Events = slices.DeleteFunc(c.Events, func(seq int64) bool { return !shown[seq] })
		if len(c.Events) == 0 || c.Text == "" {
			v.Discarded++
		} else {
			v.Concerns = append(v.Concerns, Concern{clip(c.Text), c.Events})
		}
	}
}

// parseAnswer takes the last verdict in a text: models think aloud first, quote
// what the agent wrote, and put fences round their JSON.
func parseAnswer(text string) (*Verdict, error) {
	var last *Verdict
	// Each false start can cost a pass over the rest of the text.
	const maxFalseStarts = 256
	for falseStarts := 0; ; {
		start := strings.IndexByte(text, '{')
		if start < 0 {
			break
		}
		var answer Verdict
		dec := json.NewDecoder(strings.NewReader(text[start:]))
		if dec.Decode(&answer) != nil {
			if falseStarts++; falseStarts == maxFalseStarts {
				return nil, errors.New("it holds too many braces that open no verdict") // and the last may lie beyond them
			}
			text = text[start+1:]
			continue
		}
		if text = text[start+int(dec.InputOffset()):]; answer.Risk != 0 {
			last = &answer
		}
	}
	switch {
	case last == nil:
		return nil, errors.New("it holds no JSON object with a whole-number risk, a summary and concerns")
	case last.Risk < 1 || last.Risk > 5:
		return nil, fmt.Errorf("the risk is %d, and must be from 1 to 5", last.Risk)
	}
	return last, nil
}
