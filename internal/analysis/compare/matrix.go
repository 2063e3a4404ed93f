package compare

import "slices"

const (
	// MaxRuns is the most graphs that should be compared at once.
	MaxRuns = 5000
	// DefaultThreshold is the mean similarity at which two clusters become one.
	DefaultThreshold = 0.5
)

// A Matrix holds the similarity of each pair of graphs.
type Matrix [][]float64

// NewMatrix compares all pairs. An inverted index from each resource to the graphs that
// have it lets it visit only the edges that a pair shares.
func NewMatrix(graphs []Graph) Matrix {
	type posting struct {
		graph int
		units int64
	}
	postings := map[Resource][]posting{}
	m, totals, shared := make(Matrix, len(graphs)), make([]int64, len(graphs)), make([]int64, len(graphs))
	for i, g := range graphs {
		clear(shared)
		for _, e := range g {
			units, earlier := e.units(), postings[e.Resource]
			for _, p := range earlier {
				shared[p.graph] += min(units, p.units)
			}
			postings[e.Resource], totals[i] = append(earlier, posting{i, units}), totals[i]+units
		}
		m[i] = make([]float64, len(graphs))
		m[i][i] = 1
		for j := range i {
			m[i][j] = jaccard(shared[j], totals[i]+totals[j])
			m[j][i] = m[i][j]
		}
	}
	return m
}

// Nearest returns the index of the graph that is most like graph i, among those with an
// index of at least from. It returns -1 if there is none other than i.
func (m Matrix) Nearest(i, from int) int {
	best := -1
	for j := from; j < len(m); j++ {
		if j != i && (best < 0 || m[i][j] > m[i][best]) {
			best = j
		}
	}
	return best
}

// Clusters puts each graph in one cluster, by average linkage: two clusters join
// while the mean similarity between them reaches the threshold. The largest cluster
// comes first.
func (m Matrix) Clusters(threshold float64) [][]int {
	mean, members := make(Matrix, len(m)), make([][]int, len(m))
	for i := range m {
		mean[i], members[i] = slices.Clone(m[i]), []int{i}
	}
	// This is the nearest-neighbour chain algorithm, which takes quadratic time. The chain
	// ends in two clusters that are each other's nearest, and those can be joined at once.
	clusters := [][]int{}
	var chain []int
	for next := 0; next < len(m); {
		if len(chain) == 0 {
			if members[next] == nil {
				next++
				continue
			}
			chain = append(chain, next)
		}
		a, b := chain[len(chain)-1], -1
		if len(chain) > 1 {
			b = chain[len(chain)-2] // it wins ties, so that the chain has no cycle
		}
		for j := range m {
			if j != a && members[j] != nil && (b < 0 || mean[a][j] > mean[a][b]) {
				b = j
			}
		}
		switch {
		case b < 0 || mean[a][b] < threshold:
			slices.Sort(members[a])
			clusters, members[a], chain = append(clusters, members[a]), nil, chain[:len(chain)-1]
		case len(chain) > 1 && b == chain[len(chain)-2]:
			na, nb := float64(len(members[a])), float64(len(members[b]))
			for j := range m {
				// Rounding must not lift a mean above both of its parts.
				mean[b][j] = min((na*mean[a][j]+nb*mean[b][j])/(na+nb), max(mean[a][j], mean[b][j]))
				mean[j][b] = mean[b][j]
			}
			members[b], members[a], chain = append(members[b], members[a]...), nil, chain[:len(chain)-2]
		default:
			chain = append(chain, b)
		}
	}
	slices.SortFunc(clusters, func(a, b []int) int {
		if len(a) != len(b) {
			return len(b) - len(a)
		}
		return a[0] - b[0]
	})
	return clusters
}
