package terminal

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"tattle/internal/analysis/compare"
)

// score formats a similarity. It rounds down, so that a run below --min is never shown
// as reaching it.
func score(s float64) Span {
	text := fmt.Sprintf("%.2f", math.Floor(s*100+1e-9)/100)
	switch {
	case s >= 0.8:
		return Green.Of(text)
	case s >= compare.DefaultThreshold:
		return Plain.Of(text)
	}
	return Dim.Of(text)
}

// Difference writes how alike two runs are, and what only one of them did.
func Difference(p *Printer, d compare.Difference, names [2]string) {
	line := []Span{Bold.Of(names[0] + " and " + names[1] + ": "), Bold.Of(score(d.Similarity).Text)}
	for _, kind := range compare.Kinds {
		if s, ok := d.Kinds[kind]; ok {
			line = append(line, Dim.Of(" · "+string(kind)+" "), score(s))
		}
	}
	p.Line(line...)
	for i, edges := range d.Only {
		if len(edges) == 0 {
			continue
		}
		p.Line()
		p.Line(Bold.Of("Only " + names[i]))
		for _, kind := range compare.Kinds {
			var only []string
			for _, e := range edges {
				if e.Kind == kind {
					only = append(only, e.Name)
				}
			}
			if len(only) > maxRows {
				only = append(only[:maxRows], fmt.Sprintf("and %d more", len(only)-maxRows))
			}
			if len(only) > 0 {
				p.Wrap(Dim.Of(fmt.Sprintf("  %-8s ", kind)), Plain.Of(strings.Join(only, ", ")))
			}
		}
	}
}

// RunNames maps each of a report's run ids to its short name.
func RunNames(r *compare.Report) map[string]string {
	names := map[string]string{}
	for i, id := range r.Runs {
		names[id] = r.ShortNames[i]
	}
	return names
}

// Comparison writes the matrix if it fits, the clusters and the outliers.
func Comparison(p *Printer, r *compare.Report) {
	names, position := RunNames(r), map[string]int{}
	for i, id := range r.Runs {
		position[id] = i
	}
	if order := slices.Concat(r.Clusters...); len(order) <= maxRows {
		const numberWidth, scoreWidth, narrowest = 4, 6, 12
		fitted := r.ShortNamesWithin(max(p.Width-numberWidth-scoreWidth*len(order), narrowest))
		rows := [][]Span{Header("", "RUN")}
		for i, a := range order {
			rows[0] = append(rows[0], Dim.Of(fmt.Sprint(i+1)))
			row := []Span{Dim.Of(fmt.Sprint(i + 1)), Bold.Of(fitted[position[a]])}
			for _, b := range order {
				row = append(row, score(r.Similarity[position[a]][position[b]]))
			}
			rows = append(rows, row)
		}
		p.Table(rows)
	} else {
		p.Line(Plain.Of(count(len(order), "run")), Dim.Of("; --json has the matrix, and tattle ui draws it"))
	}

	p.Line()
	if len(r.Clusters[0]) == 1 {
		p.Line(Plain.Of("No two runs are alike enough to form a cluster."))
		return
	}
	p.Line(Bold.Of("Clusters"))
	for _, cluster := range r.Clusters[:len(r.Clusters)-len(r.Outliers)] {
		var members []string
		var sum float64
		for i, a := range cluster {
			members = append(members, names[a])
			for _, b := range cluster[:i] {
				sum += r.Similarity[position[a]][position[b]]
			}
		}
		n := len(cluster)
		lead := fmt.Sprintf("  %s, mean ", count(n, "run"))
		p.Fit(Plain.Of(lead), score(sum/float64(n*(n-1)/2)), Plain.Of("  "+fitList(members, n, p.Width-len(lead)-6)))
	}
	if len(r.Outliers) > 0 {
		p.Line()
		p.Line(Bold.Of("Outliers"))
	}
	nearest := slices.SortedStableFunc(slices.Values(r.Nearest), func(a, b compare.Neighbour) int { return cmp.Compare(a.Similarity, b.Similarity) })
	for _, n := range nearest {
		if slices.Contains(r.Outliers, n.Run) {
			p.Fit(Yellow.Of("  "+names[n.Run]), Plain.Of("  nearest is "+names[n.To]+" at "), score(n.Similarity))
		}
	}
}
