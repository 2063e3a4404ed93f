package compare

import "slices"

// A Difference is the result of comparing two graphs.
type Difference struct {
	Similarity float64 `json:"overall"`
	// Kinds has the similarity of each kind of edge that either graph has.
	Kinds map[Kind]float64 `json:"kinds"`
	// Only[0] has the edges that are only in the first graph, and Only[1] those only in the
	// second. Both has the shared edges, with the lesser weight. Each is sorted heaviest first.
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

// jaccard returns the weighted Jaccard index, Σmin / Σmax, given Σmin and the sum of both
// graphs' weights. It rounds down, so that only equal graphs get 1. Two empty graphs are equal.
func jaccard(shared, total int64) float64 {
	if total <= shared {
		return 1
	}
	return float64(shared*unitsPerWeight/(total-shared)) / unitsPerWeight
}
