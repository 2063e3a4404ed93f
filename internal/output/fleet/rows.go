package fleet

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"tattle/internal/analysis/story"
	"tattle/internal/event"
	"tattle/internal/output/fleet/clickhouse"
	"tattle/internal/query/runlist"
)

// This file turns events, findings and runs into the rows of schema.go, and back.

// appendEvent puts the fields that have no column into rest, as JSON.
func appendEvent(r clickhouse.Rows, e *event.Attributed, at event.Time) (clickhouse.Rows, error) {
	var evidence string
	for i, kind := range e.Evidence {
		if evidence += string(kind); i+1 < len(e.Evidence) {
			evidence += ","
		}
	}
	r = r.Int(e.Seq).Int(int64(e.Time)).Int(int64(at)).Text(string(e.Kind)).Text(string(e.Op)).Text(e.Target).Text(e.Dest).Text(e.Host).
		Text(e.Error).Bool(e.Blocked).Int32(e.PID).Int32(e.Proc).Text(string(e.Cause)).Text(e.Call).Text(evidence).Text(e.Agent).Int32(e.Turn)
	var rest []byte
	for _, f := range restFields {
		if f.IsEmpty(e) {
			continue
		}
		buffer := bytes.NewBuffer(append(append(append(rest, ',', '"'), f.Name...), '"', ':'))
		encoder := json.NewEncoder(buffer)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(f.Of(e).Interface()); err != nil {
			return r, err
		}
		rest = buffer.Bytes()[:buffer.Len()-1]
	}
	if rest != nil {
		rest[0] = '{'
		rest = append(rest, '}')
	}
	return append(r.Array(len(rest)), rest...), nil
}

var restFields = func() (fields []*event.Field) {
	columns := tables[eventRows].columnNames()[3:] // an event's own machine is only in its run's start
	for i, f := range event.Fields {
		if !slices.Contains(columns, f.Name) {
			fields = append(fields, &event.Fields[i])
		}
	}
	return fields
}()

// An eventRow receives eventColumns from Select.
type eventRow struct {
	run, evidence, rest string
	at                  event.Time
	columns             event.Event
	attribution         event.Attribution
}

const eventColumns = "run, seq, time, at, kind, op, target, dest, host, error, blocked, pid, proc, cause, call, evidence, agent, turn, rest"

func (r *eventRow) into() []any {
	e, a := &r.columns, &r.attribution
	return []any{
		&r.run, &e.Seq, &e.Time, &r.at, &e.Kind, &e.Op, &e.Target, &e.Dest, &e.Host, &e.Error, &e.Blocked, &e.PID, &e.Proc,
		&a.Cause, &a.Call, &r.evidence, &a.Agent, &a.Turn, &r.rest,
	}
}

func (r *eventRow) event() (*event.Attributed, error) {
	e := event.Attributed{Event: new(r.columns), Attribution: r.attribution}
	for kind := range strings.FieldsFuncSeq(r.evidence, func(c rune) bool { return c == ',' }) {
		e.Evidence = append(e.Evidence, event.Evidence(kind))
	}
	if r.rest == "" {
		return &e, nil
	}
	return &e, json.Unmarshal([]byte(r.rest), &e)
}

func appendTouch(r clickhouse.Rows, t runlist.Access, seq int64, at event.Time) clickhouse.Rows {
	return r.Text(t.Kind).Text(t.Name).Text(string(t.Op)).Text(t.Error).Int(seq).Int(int64(at))
}

func appendFinding(r clickhouse.Rows, version int64, f *event.Finding, text string) clickhouse.Rows {
	return r.Int(version).Text(f.ID).Text(f.Fingerprint).Text(f.Rule).Text(string(f.Category)).Text(f.Severity.String()).
		Int32(int(f.Severity)).Text(f.Title).Text(f.Target).Text(f.Call).Text(text)
}

func appendRun(r clickhouse.Rows, version int64, run *Run, turns []*story.Turn) (clickhouse.Rows, error) {
	r = r.Int(version).Text(run.Name).Text(run.Command).Text(run.Job).Text(traceID(run.Labels[event.TraceLabel])).Array(len(run.Labels))
	for _, key := range slices.Sorted(maps.Keys(run.Labels)) {
		r = r.Text(key + "=" + run.Labels[key])
	}
	r = r.Text(string(run.State)).Int(int64(run.Start)).Int(int64(run.End)).Int(int64(run.ClockOffset)).Int(run.Events).Int(int64(run.Findings))

	spent := spentByModel(turns)
	var models, inputs, outputs, costs, priced clickhouse.Rows
	for _, model := range slices.Sorted(maps.Keys(spent)) {
		u := spent[model].Total()
		models, inputs, outputs = models.Text(model), inputs.Int(u.Input), outputs.Int(u.Output)
		costs, priced = costs.Float(*cmp.Or(u.CostUSD, new(0.0))), append(priced, pricedState(u))
	}
	for _, values := range []clickhouse.Rows{models, inputs, outputs, costs, priced} {
		r = append(r.Array(len(spent)), values...)
	}
	text, err := json.Marshal(run)
	return r.Text(string(text)), err
}

// spentByModel sums the usage of turns under the models that did the work.
func spentByModel(turns []*story.Turn) map[string]story.UsageTotal {
	spent := map[string]story.UsageTotal{}
	add := func(model string, u event.Usage) {
		if total := spent[model]; u.Input+u.Output > 0 {
			total.Add(u)
			spent[model] = total
		}
	}
	for _, turn := range turns {
		if turn.UsageByModel == nil {
			add(turn.Model, turn.Usage)
		}
		for model, u := range turn.UsageByModel {
			add(model, u)
		}
	}
	return spent
}

// pricedState returns a model's value in the column priced: 0 without a price, 1 with one, and
// 2 with an estimate. A column of its own would be empty in the rows of machines that have not
// been upgraded, and ARRAY JOIN needs arrays of one length.
func pricedState(u event.Usage) byte {
	switch {
	case u.CostUSD == nil:
		return 0
	case u.CostEstimated:
		return 2
	}
	return 1
}

// traceID returns the trace that a TRACEPARENT is part of, or "".
func traceID(traceparent string) string {
	parts := strings.Split(strings.ToLower(traceparent), "-")
	if len(parts) < 4 || len(parts[1]) != 32 || strings.Trim(parts[1], "0") == "" {
		return ""
	}
	return parts[1]
}
