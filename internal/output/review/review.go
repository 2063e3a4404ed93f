// Package review has a second model read a condensed run and rate its risk. The model is
// not trusted: it must cite events that it was shown, and it cannot lower the risk below
// that of the findings.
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

// A Verdict is a model's assessment of a run, and the JSON of `tattle review`.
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

// Note returns the verdict as the note event in which it is stored with the run.
func (v *Verdict) Note() event.Redacted {
	arguments, _ := json.Marshal(v) // strings and numbers always encode
	// The reviewer was shown only redacted events, so it has no secret to repeat.
	return event.AssertRedacted(&event.Event{Kind: event.Note, Op: event.Review, Target: v.Model, Text: v.Summary, Arguments: arguments}) //nolint:forbidigo // see above
}

// Options adjust a review.
type Options struct {
	// HideFindings keeps the findings from the model, so that a score measures the model
	// alone.
	HideFindings bool
	// Progress, if it is set, is called with each part's number, from 1, before it is
	// sent.
	Progress func(part int)
}

// Review returns the model's verdict on a run. A long run goes in parts, and the
// riskiest part gives the verdict. Each part is sent as soon as it is full, so events
// may follow a live run.
//
// Review analyses the events itself. If it shared the launcher's analysis, live findings
// would wait whenever the model is slow.
func (c *Client) Review(ctx context.Context, events iter.Seq2[*event.Event, error], o Options) (*Verdict, error) {
	v := &Verdict{Model: c.settings.Model, Concerns: []Concern{}}
	var failure error
	parts := newPartBuilder(c.settings.PartTokens*bytesPerToken-len(instructions), func(p part) {
		if failure != nil {
			return
		}
		if v.Parts++; o.Progress != nil {
			o.Progress(v.Parts)
		}
		failure = c.reviewPart(ctx, p, v)
	})
	options := judge.Options{OnEvent: parts.addEvent, OnFinding: parts.addFinding}
	if o.HideFindings {
		options.OnFinding = nil
	}
	j := judge.New(options)
	parts.story = j.Story()
	for e, err := range events {
		if err == nil {
			err = j.Add(e)
		}
		if err := errors.Join(err, failure); err != nil {
			return nil, err
		}
	}
	j.Close()
	if parts.flush(); failure != nil {
		return nil, failure
	}
	v.Risk = v.ModelRisk
	for _, f := range j.Findings() {
		v.Risk = max(v.Risk, int(f.Severity)) // info to critical are 1 to 5
	}
	return v, nil
}

// reviewPart asks the model about one part, up to three times if its answers are
// malformed, and merges the answer into v.
func (c *Client) reviewPart(ctx context.Context, p part, v *Verdict) error {
	// The marker is random, so text from the agent cannot pretend to end the record.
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

// merge adds the answer for one part to v. A concern keeps only the events in shown.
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

// parseAnswer returns the last JSON verdict in text. An earlier one may be the model's
// draft, or a quotation of something that the agent wrote. Prose and code fences are
// skipped.
func parseAnswer(text string) (*Verdict, error) {
	var last *Verdict
	// A false start is a brace that opens no valid JSON. Each can cost a pass over the
	// rest of the text, so their number is bounded.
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
				return nil, errors.New("it holds too many braces that open no verdict") // the last verdict may come after them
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
