package tlskeys

import (
	"cmp"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	// DefaultTimeout bounds one search, and so how long it can delay the client.
	DefaultTimeout = 10 * time.Second
	// maxCandidates bounds the candidates of one pass, and keptCandidates those of its result.
	maxCandidates  = 1 << 19
	keptCandidates = 4096
)

// A Searcher searches for the keys of a run's connections, one at a time. Its zero value
// is ready to use, and it is safe for concurrent use.
type Searcher struct {
	// ExtraBytes is how much memory around a key is searched once the key is found, for the
	// keys of the other direction and of other connections. That saves further searches.
	ExtraBytes int
	// Timeout replaces DefaultTimeout, unless it is 0.
	Timeout time.Duration

	mu sync.Mutex
	// These describe the last process that was searched. Its keys tend to lie close
	// together, so the next search starts at the last key, after trying the candidates
	// around that.
	pid        int
	near       uint64
	candidates []candidate
}

// Search looks for the key of a sample. buffer is the address at which the process had
// some of the connection's bytes, and is where its first search starts.
func (sr *Searcher) Search(m *Memory, s *Sample, buffer uint64) Keys {
	sr.mu.Lock()
	defer sr.mu.Unlock()
	if sr.pid != m.pid {
		sr.pid, sr.near, sr.candidates = m.pid, buffer, nil
	}
	// Trying a traffic secret is too slow to be worth a guess.
	if i := slices.IndexFunc(sr.candidates, func(c candidate) bool { return !c.isSecret && s.try(c) != nil }); i >= 0 {
		return Keys{candidates: nearest(sr.candidates, sr.candidates[i].address)}
	}
	maps, err := os.ReadFile(m.path("maps"))
	if err = cmp.Or(m.err, err); err != nil {
		return Keys{err: unreadableMemory(err)}
	}
	pagemap, err := os.Open(m.path("pagemap"))
	if err != nil {
		return Keys{err: unreadableMemory(err)}
	}
	defer pagemap.Close()
	began := time.Now()
	deadline := began.Add(cmp.Or(sr.Timeout, DefaultTimeout))
	for i, p := range s.passes() {
		r := &pageReader{mem: m.mem, pagemap: pagemap}
		seen, found := sr.runPass(p, s, r, writableWindows(string(maps)), deadline)
		slog.Debug("searched for a session key", "pass", i, "found", found, "bytes", r.total, "took", time.Since(began))
		if found {
			sr.candidates = nearest(seen, sr.near)
			return Keys{candidates: sr.candidates}
		}
		if time.Now().After(deadline) {
			return Keys{err: errTimeout}
		}
	}
	return Keys{}
}

// runPass returns the candidates that it met, and whether the sample's key is among them.
func (sr *Searcher) runPass(p pass, s *Sample, r *pageReader, windows []window, deadline time.Time) (seen []candidate, found bool) {
	sortByDistance(windows, sr.near)
	for len(windows) > 0 && len(seen) < maxCandidates && time.Now().Before(deadline) {
		first := len(seen)
		for address, memory := range r.resident(windows[0]) {
			for offset, value := range p.recognize(memory) {
				seen = append(seen, candidate{address + uint64(offset), slices.Clone(value), p.isSecret})
			}
		}
		windows = windows[1:]
		if found {
			continue
		}
		if i := slices.IndexFunc(seen[first:], func(c candidate) bool { return s.try(c) != nil }); i >= 0 {
			found, sr.near = true, seen[first+i].address
			sortByDistance(windows, sr.near)
			windows = windows[:min(len(windows), sr.ExtraBytes/windowSize)]
		}
	}
	return seen, found
}

// nearest returns a new list of the candidates that are nearest to an address, in order.
func nearest(candidates []candidate, address uint64) []candidate {
	sorted := slices.SortedFunc(slices.Values(candidates), func(a, b candidate) int {
		return cmp.Compare(distance(a.address, address), distance(b.address, address))
	})
	return slices.Clone(sorted[:min(len(sorted), keptCandidates)])
}
