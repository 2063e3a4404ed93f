package summary

import (
	"slices"
	"strings"

	"tattle/internal/analysis/netchange"
)

// listEntries returns the List of the entries of some changes.
func listEntries(entries []*netchange.Entry) (list List) {
	for _, e := range entries {
		n := 1
		if e.Partial {
			n = e.Files
		}
		if list.Total += n; e.Lost != "" {
			list.Lost += n
		}
	}
	for _, e := range firstEntries(entries) {
		item := Item{Seq: e.Seq, Op: string(e.Kind), Target: e.Path, From: e.From, Count: int64(e.Files), Lost: e.Lost, Partial: e.Partial}
		item.Shared = slices.ContainsFunc(e.Changes, func(c *netchange.Change) bool { return c.Shared })
		if e.IsDir {
			item.Target, item.hasGitSettings = strings.TrimSuffix(e.Path, "/")+"/", slices.ContainsFunc(e.Changes, isGitSettings)
		} else if e.Changes[0].Edits[0].MayHaveExisted {
			item.Op = Wrote
		}
		if !e.IsDir {
			item.Versions = versionsOf(e.Changes[0])
		}
		if e.IsDir && e.From != "" {
			item.From += "/"
		}
		list.Items = append(list.Items, item)
	}
	return list
}

// firstEntries returns the MaxItems entries to show. Directories have some of the places to
// themselves, since one may stand for most of the change, and losses never take them all.
func firstEntries(entries []*netchange.Entry) []*netchange.Entry {
	const forLosses, forDirectories = 25, 10
	shown := map[*netchange.Entry]bool{}
	show := func(places int, wanted func(*netchange.Entry) bool) {
		for _, e := range entries {
			if places > 0 && len(shown) < MaxItems && !shown[e] && wanted(e) {
				shown[e], places = true, places-1
			}
		}
	}
	show(forLosses, func(e *netchange.Entry) bool { return e.Lost != "" })
	show(forDirectories, func(e *netchange.Entry) bool { return e.Lost == "" && e.Folded && e.Files > 0 })
	show(MaxItems, func(e *netchange.Entry) bool { return e.Lost == "" })
	show(MaxItems, func(*netchange.Entry) bool { return true })
	return slices.DeleteFunc(slices.Clone(entries), func(e *netchange.Entry) bool { return !shown[e] })
}
