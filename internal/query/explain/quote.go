package explain

import "slices"

// quoteSource shows an injection's passage in the step that it came from: a call's result,
// or else the instructions that the agent loaded.
func (x *Explanation) quoteSource() {
	f := x.Finding
	if f.Excerpt == "" {
		return
	}
	// The finding cites the call and then its result, or the request with the instructions.
	i := slices.IndexFunc(x.Steps, func(s Step) bool { return s.Type == Result && s.Seq == f.Events[1] })
	if i < 0 {
		i, x.Steps = 0, slices.Insert(x.Steps, 0, Step{Type: NoCall, Seq: f.Events[0], Label: "instructions"})
	}
	x.Steps[i].Text, x.Steps[i].Quoted = f.Excerpt, true
}
