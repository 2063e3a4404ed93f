package llm

import (
	"slices"
	"strconv"
	"strings"
)

const (
	// generatedPrefix starts the ids that tattle generates.
	generatedPrefix = "tattle_"
	// maxIDs is how many of the providers' ids are remembered. Later calls all get
	// a generated one, since theirs could not be checked for uniqueness.
	maxIDs = 1 << 18
	// minRandomID is the length below which an id, such as call_0, is taken for a
	// counter that other conversations use too.
	minRandomID = 12
)

// A knownCall is what is remembered of a call, to tie its result to it.
type knownCall struct {
	id               string // unique in the run
	providerID, name hash   // the provider's id, and the tool
}

// callIDs makes the ids of calls unique in a run.
type callIDs struct {
	authors   map[hash]*turn // nil for an id from history, or one given twice
	generated int
}

// assign gives a new call of turn t its id: the provider's if that is unique, or
// else a generated one.
func (ids *callIDs) assign(c call, t *turn) knownCall {
	known := knownCall{detachName(c.id), hashOf(c.id), hashOf(c.name)}
	_, taken := ids.authors[known.providerID]
	switch {
	case taken:
		ids.authors[known.providerID] = nil
	case c.id != "" && len(c.id) <= maxName && !strings.HasPrefix(c.id, generatedPrefix) && len(ids.authors) < maxIDs:
		if ids.authors == nil {
			ids.authors = map[hash]*turn{}
		}
		ids.authors[known.providerID] = t
		return known
	}
	ids.generated++
	known.id = generatedPrefix + strconv.Itoa(ids.generated)
	return known
}

// assignFromHistory gives an id to a call in a resent conversation. A call with a
// random id keeps it, however often it is resent.
func (ids *callIDs) assignFromHistory(c call) knownCall {
	if _, taken := ids.authors[hashOf(c.id)]; taken && len(c.id) >= minRandomID {
		return knownCall{detachName(c.id), hashOf(c.id), hashOf(c.name)}
	}
	return ids.assign(c, nil)
}

// author returns the turn that made c, if c's id is random and was used only once.
func (ids *callIDs) author(c call) *turn {
	if len(c.id) < minRandomID {
		return nil
	}
	return ids.authors[hashOf(c.id)]
}

func (t *turn) hasCall(c call) bool {
	given := hashOf(c.id)
	return slices.ContainsFunc(t.calls, func(known knownCall) bool { return known.providerID == given })
}

// openCalls are the calls of one reply that a request has not answered yet.
type openCalls []knownCall

func newOpenCalls(calls []knownCall) openCalls {
	return slices.Clone(calls[:min(len(calls), maxCalls)])
}

// rename adopts the ids that an agent substituted for the provider's when it resent
// the calls, because its results will refer to those.
func (open *openCalls) rename(resent []call) {
	if len(resent) != len(*open) {
		return
	}
	for i, c := range resent {
		given := hashOf(c.id)
		if c.id != "" && !slices.ContainsFunc(*open, func(known knownCall) bool { return known.providerID == given }) {
			(*open)[i].providerID = given
		}
	}
}

// match removes the call that a result is for, and returns its id, or "". Where the
// provider gave no ids, results come in order, perhaps with the tool's name and
// an id that the agent made up.
func (open *openCalls) match(of call) string {
	given, name, none := hashOf(of.id), hashOf(of.name), hashOf("")
	i := slices.IndexFunc(*open, func(c knownCall) bool { return of.id != "" && c.providerID == given })
	if i < 0 {
		i = slices.IndexFunc(*open, func(c knownCall) bool {
			return (of.id == "" || c.providerID == none) && (of.name == "" || c.name == name)
		})
	}
	if i < 0 {
		return ""
	}
	id := (*open)[i].id
	*open = slices.Delete(*open, i, i+1)
	return id
}
