package summary

import (
	"tattle/internal/event"
	"tattle/internal/query/hosts"
)

// listHosts returns the Effects.Hosts of the actions that key names.
func (b *builder) listHosts(key selectionKey) List {
	var all []hosts.Host
	var untracked int
	switch {
	case key.call != "":
		all, untracked = b.hosts.Of(hosts.Origin{Cause: event.ByCall, Call: key.call})
	case key.cause != "":
		all, untracked = b.hosts.Of(hosts.Origin{Cause: key.cause})
	default:
		all, untracked = b.hosts.All()
	}
	list := List{Total: untracked, Estimated: untracked > 0}
	for _, h := range all {
		if !h.IsListed() {
			continue
		}
		item := Item{Seq: h.Seq, Op: string(h.Op), Target: h.Name, Count: h.Connections + h.Datagrams - h.Blocked}
		if h.Failed-h.Blocked == item.Count {
			item.Error = h.Error
		}
		if list.Total++; len(list.Items) < MaxItems {
			list.Items = append(list.Items, item)
		}
	}
	return list
}
