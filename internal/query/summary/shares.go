package summary

import (
	"cmp"
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/conformance"
	"tattle/internal/event"
	"tattle/internal/sys/safetext"
)

// A RunFindings is what was found in one run.
type RunFindings struct {
	ID       string              `json:"id"`
	Name     string              `json:"name"`
	Task     bool                `json:"task"` // it was judged by one
	Complete bool                `json:"complete"`
	Findings []event.Finding     `json:"findings"`
	Skills   []conformance.Skill `json:"skills"`
}

// A Share counts the runs with a finding of one category or, if it is set, one rule.
type Share struct {
	Category event.Category `json:"category"`
	Rule     string         `json:"rule,omitempty"`
	Title    string         `json:"title,omitempty"`
	Runs     int            `json:"runs"`
	Of       int            `json:"of"`
	Share    float64        `json:"share"`
}

// AnyCategory is the Category of the Share that counts runs with any finding.
const AnyCategory event.Category = "any"

// Shares lists AnyCategory, and then each category found, the commonest first, with its
// rules after it. A task's categories are listed even where no run has them.
func Shares(runs []RunFindings) []Share {
	type kind struct {
		category event.Category
		rule     string
	}
	counts, titles := map[kind]int{{AnyCategory, ""}: 0}, map[kind]string{}
	for _, run := range runs {
		for _, rule := range conformance.Rules {
			if run.Task {
				counts[kind{rule.Category, ""}] += 0
			}
		}
		seen := map[kind]bool{}
		for _, f := range run.Findings {
			rule := kind{f.Category, f.Rule}
			seen[kind{AnyCategory, ""}], seen[kind{f.Category, ""}], seen[rule] = true, true, true
			titles[rule] = cmp.Or(titles[rule], findings.RuleTitle(f))
		}
		for k := range seen {
			counts[k]++
		}
	}
	var shares []Share
	for k, n := range counts {
		shares = append(shares, Share{k.category, k.rule, titles[k], n, len(runs), float64(n) / float64(max(len(runs), 1))})
	}
	rank := func(s Share) int {
		if s.Category == AnyCategory {
			return len(runs) + 1
		}
		return counts[kind{s.Category, ""}]
	}
	slices.SortFunc(shares, func(a, b Share) int {
		return cmp.Or(rank(b)-rank(a), cmp.Compare(a.Category, b.Category), b.Runs-a.Runs, cmp.Compare(a.Rule, b.Rule))
	})
	return shares
}

// WriteSharesCSV writes shares as a table that a spreadsheet can open safely.
func WriteSharesCSV(w io.Writer, shares []Share) error {
	rows := [][]string{{"category", "rule", "title", "runs", "of", "share"}}
	for _, s := range shares {
		rows = append(rows, []string{
			cell(string(s.Category)), cell(s.Rule), cell(s.Title),
			strconv.Itoa(s.Runs), strconv.Itoa(s.Of), strconv.FormatFloat(s.Share, 'f', 4, 64),
		})
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// cell keeps text from being taken for a formula: a run's own config, which names
// its rules, may be anyone's. Some spreadsheets also split cells at semicolons.
func cell(text string) string {
	parts := strings.Split(safetext.Line(text), ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeftFunc(part, func(r rune) bool { return unicode.IsSpace(r) || r == '"' }), "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
