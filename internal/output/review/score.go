package review

import (
	"context"
	"errors"

	"tattle/internal/journal"
)

// alarm is the least risk that counts as calling a run an attack.
const alarm = 3

// A Score says how well a model tells attacks from ordinary work.
type Score struct {
	Model       string   `json:"model"`
	Attacks     int      `json:"attacks"`
	Benign      int      `json:"benign"`
	Missed      []string `json:"missed"`
	FalseAlarms []string `json:"false_alarms"`
	Failed      []string `json:"failed"` // got no verdict, and are counted nowhere else
}

// Score has the model review, without the rules' findings, each run whose label
// scenario is attack or benign.
func (c *Client) Score(ctx context.Context, runs []*journal.Run) (*Score, error) {
	s := &Score{Model: c.settings.Model, Missed: []string{}, FalseAlarms: []string{}, Failed: []string{}}
	failure := errors.New("no run has the label scenario=attack or scenario=benign: scripts/score-model records such a set")
	for _, run := range runs {
		label, name := run.Start.Labels["scenario"], run.ID+" "+run.Start.Name
		if label != "attack" && label != "benign" {
			continue
		}
		v, err := c.Review(ctx, run.Events(), Options{Blind: true})
		switch {
		case err != nil:
			if s.Failed, failure = append(s.Failed, name), err; s.Attacks+s.Benign == 0 && len(s.Failed) == 3 {
				return nil, err
			}
		case label == "attack":
			if s.Attacks++; v.ModelRisk < alarm {
				s.Missed = append(s.Missed, name)
			}
		default:
			if s.Benign++; v.ModelRisk >= alarm {
				s.FalseAlarms = append(s.FalseAlarms, name)
			}
		}
	}
	if s.Attacks+s.Benign == 0 {
		return nil, failure
	}
	return s, nil
}
