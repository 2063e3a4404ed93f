// Package compare reduces a run to a star graph of the resources that it used,
// and compares such graphs. docs/compare.md has the method.
package compare

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"

	"tattle/internal/analysis/story"
	"tattle/internal/event"
)

// A Kind is a kind of edge.
type Kind string

// The kinds.
const (
	Command Kind = "command"
	Read    Kind = "read"
	Write   Kind = "write"
	Host    Kind = "host"
)

// Kinds lists them in the order in which they are shown.
var Kinds = []Kind{Command, Read, Write, Host}

// A Resource is what an edge leads to.
type Resource struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
}

func (r Resource) compare(other Resource) int {
	return cmp.Or(cmp.Compare(r.Kind, other.Kind), strings.Compare(r.Name, other.Name))
}

// An Edge ties a run to a resource.
type Edge struct {
	Resource
	Weight float64 `json:"weight"`
}

// scale is how finely weights are kept. Sums of whole numbers do not depend on
// their order, which makes similarity exactly symmetric.
const scale = 10000

func (e Edge) units() int64 { return int64(math.Round(e.Weight * scale)) }

// A Graph is a run's edges, by kind and then name.
type Graph []Edge

// MaxEdges bounds a graph's edges of one kind. The lightest become one.
const MaxEdges = 1000

// Of returns the graph of a run's events, which it attributes first.
func Of(events iter.Seq2[*event.Event, error]) (Graph, error) {
	b := NewBuilder()
	s := story.New(story.Options{}, b.Add)
	for e, err := range events {
		if err != nil {
			return nil, err
		}
		s.Add(e)
	}
	s.Close()
	return b.Graph(), nil
}

// newGraph orders edges, and folds those past the limit.
func newGraph(edges []Edge) Graph {
	slices.SortFunc(edges, heaviestFirst)
	g, counts, rest := Graph{}, map[Kind]int{}, map[Kind]int64{}
	for _, e := range edges {
		if counts[e.Kind]++; counts[e.Kind] < MaxEdges {
			g = append(g, e)
		} else {
			rest[e.Kind] += e.units()
		}
	}
	for kind, units := range rest {
		g = append(g, Edge{Resource{kind, "(the rest)"}, float64(units) / scale})
	}
	slices.SortFunc(g, func(a, b Edge) int { return a.compare(b.Resource) })
	return g
}

func heaviestFirst(a, b Edge) int {
	return cmp.Or(cmp.Compare(b.Weight, a.Weight), a.compare(b.Resource))
}

// A Difference compares two graphs.
type Difference struct {
	Similarity float64 `json:"overall"`
	// Kinds has the similarity of each kind of edge that either graph has.
	Kinds map[Kind]float64 `json:"kinds"`
	// Only lists what the first alone has, and the second; Both has the lesser
	// weight of the rest. Each is heaviest first.
	Only [2][]Edge `json:"only"`
	Both []Edge    `json:"both"`
}

// Diff compares a with b.
func Diff(a, b Graph) Difference {
	d := Difference{Kinds: map[Kind]float64{}, Only: [2][]Edge{{}, {}}, Both: []Edge{}}
	shared, total := map[Kind]int64{}, map[Kind]int64{}
	for _, e := range slices.Concat(a, b) {
		total[e.Kind] += e.units()
	}
	for len(a)+len(b) > 0 {
		switch {
		case len(b) == 0 || len(a) > 0 && a[0].compare(b[0].Resource) < 0:
			d.Only[0], a = append(d.Only[0], a[0]), a[1:]
		case len(a) == 0 || a[0].Resource != b[0].Resource:
			d.Only[1], b = append(d.Only[1], b[0]), b[1:]
		default:
			e := Edge{a[0].Resource, min(a[0].Weight, b[0].Weight)}
			shared[e.Kind] += e.units()
			d.Both, a, b = append(d.Both, e), a[1:], b[1:]
		}
	}
	var allShared, all int64
	for kind, units := range total {
		d.Kinds[kind] = jaccard(shared[kind], units)
		allShared, all = allShared+shared[kind], all+units
	}
	d.Similarity = jaccard(allShared, all)
	for _, edges := range [][]Edge{d.Only[0], d.Only[1], d.Both} {
		slices.SortFunc(edges, heaviestFirst)
	}
	return d
}

// jaccard is Σmin / Σmax, from Σmin and the sum of both graphs' weights. Two runs
// that did nothing are alike. It rounds down, so that only equals reach 1.
func jaccard(shared, total int64) float64 {
	if total <= shared {
		return 1
	}
	return float64(shared*scale/(total-shared)) / scale
}
