package compare

// A Run is a run's graph, with its id and name.
type Run struct {
	ID, Name string
	Graph    Graph
	// Incomplete says why the graph may lack part of what the run did, if it may.
	Incomplete string
}

// A Report is the result of comparing runs. tattle compare --json prints it.
type Report struct {
	Runs       []string   `json:"runs"`
	Names      []string   `json:"names"`
	ShortNames []string   `json:"short_names"` // see [Report.ShortNamesWithin]
	Similarity Matrix     `json:"similarity"`
	Clusters   [][]string `json:"clusters"`
	// Outliers are the runs that are alone in their cluster, provided that some cluster has
	// more than one.
	Outliers []string `json:"outliers"`
	// Nearest has each run's nearest neighbour. With a baseline, it has only the runs
	// outside the baseline, each with the nearest run in it.
	Nearest []Neighbour `json:"nearest"`
	// Incomplete has the reason for each run whose record is not complete, by id.
	Incomplete map[string]string `json:"incomplete,omitempty"`
	// Difference is set only if exactly two runs are compared.
	Difference *Difference `json:"difference,omitempty"`
}

const shortNameWidth = 32

// A Neighbour is the run that is most like another.
type Neighbour struct {
	Run        string           `json:"run"`
	To         string           `json:"to"`
	Similarity float64          `json:"similarity"`
	Kinds      map[Kind]float64 `json:"kinds"`
}

// Compare compares runs with each other and with baseline, which may be empty. The Report
// lists the baseline last. threshold is passed to [Matrix.Clusters].
func Compare(runs, baseline []Run, threshold float64) *Report {
	all := append(runs[:len(runs):len(runs)], baseline...)
	r := &Report{Clusters: [][]string{}, Outliers: []string{}, Nearest: []Neighbour{}, Incomplete: map[string]string{}}
	graphs := make([]Graph, len(all))
	for i, run := range all {
		r.Runs, r.Names, graphs[i] = append(r.Runs, run.ID), append(r.Names, run.Name), run.Graph
		if run.Incomplete != "" {
			r.Incomplete[run.ID] = run.Incomplete
		}
	}
	r.ShortNames = r.ShortNamesWithin(shortNameWidth)
	r.Similarity = NewMatrix(graphs)
	for _, cluster := range r.Similarity.Clusters(threshold) {
		var ids []string
		for _, i := range cluster {
			ids = append(ids, all[i].ID)
		}
		if r.Clusters = append(r.Clusters, ids); len(ids) == 1 && len(r.Clusters[0]) > 1 {
			r.Outliers = append(r.Outliers, ids[0])
		}
	}
	from := 0
	if len(baseline) > 0 {
		from = len(runs)
	}
	for i, run := range runs {
		if j := r.Similarity.Nearest(i, from); j >= 0 {
			r.Nearest = append(r.Nearest, Neighbour{run.ID, all[j].ID, r.Similarity[i][j], Diff(run.Graph, graphs[j]).Kinds})
		}
	}
	if len(all) == 2 {
		r.Difference = new(Diff(graphs[0], graphs[1]))
	}
	return r
}
