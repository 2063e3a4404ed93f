package index

import (
	"cmp"
	"math"

	"tattle/internal/query/hosts"
)

// Hosts lists the servers that the run connected or sent to, without their Events.
func (ix *Index) Hosts() ([]hosts.Host, error) {
	return ix.readHosts(hosts.New(math.MaxInt), "run", "net", "gap")
}

// HostEvents returns the numbers of each host's events, by the host's name.
func (ix *Index) HostEvents() (map[string][]int64, error) {
	table := hosts.New(math.MaxInt)
	table.KeepEvents = true
	list, err := ix.readHosts(table, "run", "net", "gap", "http", "model", "mcp")
	events := map[string][]int64{}
	for _, h := range list {
		events[h.Name] = h.Events
	}
	return events, err
}

func (ix *Index) readHosts(table *hosts.Table, kinds ...string) ([]hosts.Host, error) {
	for e, err := range ix.Events(Filter{Kinds: kinds}) {
		if err != nil {
			return nil, err
		}
		table.Add(e)
	}
	list, _ := table.All() // the table has no limit
	return list, nil
}

// addPeerFilter adds the condition for Filter.Peer.
func (w *whereBuilder) addPeerFilter(name string) {
	if name == "" {
		return
	}
	events, err := w.ix.HostEvents()
	w.err = cmp.Or(w.err, err)
	w.anyOf(w.bind("e.seq IN (SELECT value FROM json_each(?))", events[name]))
}
