// Package compare reduces a run to a star graph of the resources that it used,
// and compares such graphs. docs/compare.md describes the method.
package compare

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"

	"tattle/internal/analysis/proctable"
	"tattle/internal/analysis/story"
	"tattle/internal/event"
)

// A Kind says how a run used a resource.
type Kind string

// The kinds.
const (
	Command Kind = "command"
	Read    Kind = "read"
	Write   Kind = "write"
	Host    Kind = "host"
)

// Kinds lists the kinds in the order in which they are shown.
var Kinds = []Kind{Command, Read, Write, Host}

// A Resource is a command, a file or a host, by its normalized name.
type Resource struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
}

func (r Resource) compare(other Resource) int {
	return cmp.Or(cmp.Compare(r.Kind, other.Kind), strings.Compare(r.Name, other.Name))
}

// An Edge is a run's use of a resource.
type Edge struct {
	Resource
	Weight float64 `json:"weight"`
}

// unitsPerWeight is the precision of a weight. Weights are added as whole units, whose sum
// does not depend on their order, so that similarity is exactly symmetric.
const unitsPerWeight = 10000

func (e Edge) units() int64 { return int64(math.Round(e.Weight * unitsPerWeight)) }

// A Graph is a run's edges, sorted by kind and then by name.
type Graph []Edge

// MaxEdges bounds a graph's edges of one kind. The lightest of any more are merged into one.
const MaxEdges = 1000

// Of returns the graph of a run's events, which it attributes first.
func Of(events iter.Seq2[*event.Event, error]) (Graph, error) {
	var b *Builder
	s := story.New(story.Options{}, func(e *event.Attributed) { b.Add(e) })
	b = NewBuilder(s.ProcessTable())
	for e, err := range events {
		if err != nil {
			return nil, err
		}
		s.Add(e)
	}
	s.Close()
	return b.Graph(), nil
}

// OfAttributed returns the graph of a run whose events already have their causes, such as
// those read back from an index.
func OfAttributed(events iter.Seq2[*event.Attributed, error]) (Graph, error) {
	table := proctable.New()
	b := NewBuilder(table)
	for e, err := range events {
		if err != nil {
			return nil, err
		}
		table.Apply(e)
		b.Add(e)
	}
	return b.Graph(), nil
}

// newGraph sorts edges, and merges those past MaxEdges.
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
		g = append(g, Edge{Resource{kind, "(the rest)"}, float64(units) / unitsPerWeight})
	}
	slices.SortFunc(g, func(a, b Edge) int { return a.compare(b.Resource) })
	return g
}

func heaviestFirst(a, b Edge) int {
	return cmp.Or(cmp.Compare(b.Weight, a.Weight), a.compare(b.Resource))
}
