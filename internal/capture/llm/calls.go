package llm

import (
	"slices"
	"strconv"
	"strings"
)

const (
	// ownPrefix starts the ids that tattle makes.
	ownPrefix = "tattle_"
	// maxIDs is how many of the providers' ids are remembered. Later calls all get
	// one of tattle's, since no other could be known to be unique.
	maxIDs = 1 << 18
	// minRandomID is the length below which an id, such as call_0, is taken for a
	// counter that other conversations use too.
	minRandomID = 12
)

// A knownCall is what is remembered of a call, to tie its result to it.
type knownCall struct {
	id          string // unique in the run
	given, name hash   // the provider's id, and the tool
}

// callIDs makes the ids of calls unique in a run.
type callIDs struct {
	authors map[hash]*turn // nil for an id from history, or one given twice
	made    int
}

// issue names a new call of turn t.
func (ids *callIDs) issue(c call, t *turn) knownCall {
	known := knownCall{label(c.id), hashOf(c.id), hashOf(c.name)}
	_, taken := ids.authors[known.given]
	switch {
	case taken:
		ids.authors[known.given] = nil
	case c.id != "" && len(c.id) <= maxName && !strings.HasPrefix(c.id, ownPrefix) && len(ids.authors) < maxIDs:
		if ids.authors == nil {
			ids.authors = map[hash]*turn{}
		}
		ids.authors[known.given] = t
		return known
	}
	ids.made++
	known.id = ownPrefix + strconv.Itoa(ids.made)
	return known
}

// recall names a call found in history. One with a random id may be there many
// times, and is the same call each time.
func (ids *callIDs) recall(c call) knownCall {
	if _, taken := ids.authors[hashOf(c.id)]; taken && len(c.id) >= minRandomID {
		return knownCall{label(c.id), hashOf(c.id), hashOf(c.name)}
	}
	return ids.issue(c, nil)
}

// author returns the one turn that made a call with this id, if the id is proof.
func (ids *callIDs) author(c call) *turn {
	if len(c.id) < minRandomID {
		return nil
	}
	return ids.authors[hashOf(c.id)]
}

func (t *turn) made(c call) bool {
	given := hashOf(c.id)
	return slices.ContainsFunc(t.calls, func(known knownCall) bool { return known.given == given })
}

// openCalls are the calls of one reply that a request has not answered yet.
type openCalls []knownCall

func newOpenCalls(calls []knownCall) openCalls {
	return slices.Clone(calls[:min(len(calls), maxCalls)])
}

// rename takes over the ids that an agent gave the calls in its history, in
// place of the provider's: its results will use them.
func (open *openCalls) rename(resent []call) {
	if len(resent) != len(*open) {
		return
	}
	for i, c := range resent {
		given := hashOf(c.id)
		if c.id != "" && !slices.ContainsFunc(*open, func(known knownCall) bool { return known.given == given }) {
			(*open)[i].given = given
		}
	}
}

// answer returns the id of the call that a result is for, or "". Where the
// provider gave no ids, results come in order, perhaps with the tool's name and
// an id that the agent made up.
func (open *openCalls) answer(of call) string {
	given, name, none := hashOf(of.id), hashOf(of.name), hashOf("")
	i := slices.IndexFunc(*open, func(c knownCall) bool { return of.id != "" && c.given == given })
	if i < 0 {
		i = slices.IndexFunc(*open, func(c knownCall) bool {
			return (of.id == "" || c.given == none) && (of.name == "" || c.name == name)
		})
	}
	if i < 0 {
		return ""
	}
	id := (*open)[i].id
	*open = slices.Delete(*open, i, i+1)
	return id
}
