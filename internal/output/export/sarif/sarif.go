// Package sarif writes a run's findings as SARIF 2.1.0, for code scanning.
package sarif

import (
	"cmp"
	"encoding/json"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"tattle/internal/analysis/findings"
	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

type object = map[string]any

// ratings gives each severity its SARIF level, and the score by which GitHub ranks it.
var ratings = map[event.Severity]struct{ level, score string }{
	event.Info: {"note", "0.0"}, event.Low: {"note", "2.0"}, event.Medium: {"warning", "5.5"},
	event.High: {"error", "8.0"}, event.Critical: {"error", "9.5"},
}

// Write writes one log with one run.
func Write(w io.Writer, run *journal.Run) error {
	d, err := summary.Read(run)
	if err != nil {
		return err
	}
	rules, results, notices := []object{}, []object{}, []object{}
	var ids []string
	for _, f := range d.Findings {
		if !slices.Contains(ids, f.Rule) {
			ids, rules = append(ids, f.Rule), append(rules, rule(f))
		}
		results = append(results, result(d, f, slices.Index(ids, f.Rule)))
	}
	for _, gap := range d.Gaps {
		notices = append(notices, object{"level": "warning", "message": message("Not recorded: " + gap.Target + ": " + gap.Reason)})
	}
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(object{
		"$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
		"version": "2.1.0",
		"runs": []object{{
			"tool":              object{"driver": object{"name": "tattle", "version": cmp.Or(run.Start.Version, "unknown"), "rules": rules}},
			"automationDetails": object{"id": "tattle/" + url.PathEscape(cmp.Or(d.Name, "run")) + "/" + d.ID},
			"invocations":       []object{{"executionSuccessful": d.Complete, "toolExecutionNotifications": notices}},
			"results":           results,
		}},
	})
}

func rule(f event.Finding) object {
	return object{
		"id":                   f.Rule,
		"shortDescription":     object{"text": safetext.Line(findings.RuleTitle(f))},
		"defaultConfiguration": object{"level": ratings[f.Severity].level},
		"properties":           object{"tags": []string{"security", string(f.Category)}, "security-severity": ratings[f.Severity].score},
	}
}

func result(d *summary.Digest, f event.Finding, ruleIndex int) object {
	return object{
		"ruleId": f.Rule, "ruleIndex": ruleIndex, "level": ratings[f.Severity].level,
		"message":             message(f.Title + ": " + cmp.Or(f.Detail, d.Short(f.Target))),
		"partialFingerprints": object{"tattle/v1": f.Fingerprint},
		"locations": []object{{"physicalLocation": object{
			"artifactLocation": object{"uri": place(d.Workspace, f.Target)}, "region": object{"startLine": 1},
		}}},
		"properties": object{"id": f.ID, "severity": f.Severity, "target": f.Target, "call": f.Call, "events": f.Events},
	}
}

// place returns a path within the workspace. Code scanning wants one for every
// result, so a finding about anything else stands at the workspace itself.
func place(workspace, target string) string {
	rel, err := filepath.Rel(workspace, target)
	if err != nil || !filepath.IsAbs(target) || !filepath.IsLocal(rel) {
		return "."
	}
	return (&url.URL{Path: event.Unescape(rel)}).String()
}

// markup is what SARIF reads, even in plain text, as links and placeholders.
var markup = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

func message(text string) object { return object{"text": markup.Replace(safetext.Line(text))} }
