package terminal

import (
	"fmt"
	"slices"
	"strings"

	"tattle/internal/analysis/netchange"
	"tattle/internal/event"
	"tattle/internal/query/summary"
	"tattle/internal/sys/safetext"
)

// An effectGroup is the targets that share a verb, written as "created a, b".
type effectGroup struct {
	verb  Span
	names []string
	total int
}

// groupEffects groups effects by verb, the most important first.
func groupEffects(sum *summary.Run, fx summary.Effects) []effectGroup {
	var all []effectGroup
	add := func(verb Span, name string) {
		for i := range all {
			if all[i].verb == verb {
				all[i].names, all[i].total = append(all[i].names, name), all[i].total+1
				return
			}
		}
		all = append(all, effectGroup{verb, []string{name}, 1})
	}
	each := func(list summary.List, verb func(summary.Item) Span) {
		list = list.WithoutRoutine()
		slices.SortStableFunc(list.Items, func(a, b summary.Item) int { return min(len(b.Finding), 1) - min(len(a.Finding), 1) })
		for _, item := range list.Items {
			add(verb(item), itemName(sum, item))
		}
		if unlisted := list.Total - len(list.Items); unlisted > 0 && len(list.Items) > 0 {
			all[len(all)-1].total += unlisted
		}
	}
	fx.Changed = fx.Changed.WithoutRoutine()
	addChanges := func(lost bool) {
		unlisted := fx.Changed.Total - fx.Changed.Lost
		if lost {
			unlisted = fx.Changed.Lost
		}
		items := slices.DeleteFunc(slices.Clone(fx.Changed.Items), func(item summary.Item) bool { return (item.Lost != "") != lost })
		for _, item := range items {
			if unlisted--; item.Partial {
				unlisted -= int(item.Count) - 1
			}
		}
		for _, item := range items {
			add(changeVerb(item, unlisted > 0), changeName(sum, item))
		}
		if unlisted > 0 && len(items) > 0 {
			all[len(all)-1].total += unlisted
		}
	}
	addChanges(true)
	each(fx.Other, func(item summary.Item) Span {
		switch {
		case item.Blocked:
			return Red.Of("blocked " + item.Op)
		case item.Error != "":
			return Yellow.Of("failed " + item.Op)
		}
		return Yellow.Of(item.Op)
	})
	each(fx.Hosts, func(item summary.Item) Span {
		if item.Error != "" || item.Blocked {
			return Yellow.Of("could not reach")
		} else if item.Op == string(event.Send) { // a datagram may reach nobody
			return Magenta.Of("sent to")
		}
		return Magenta.Of("reached")
	})
	addChanges(false)
	each(fx.Read, func(summary.Item) Span { return Blue.Of("read") })
	each(fx.Commands, func(summary.Item) Span { return Dim.Of("ran") })
	return all
}

// changeVerb returns the verb of a changed item. If some items are unlisted, they may be of
// any kind, so all get one verb.
func changeVerb(item summary.Item, someUnlisted bool) Span {
	switch {
	case item.Lost != "" && someUnlisted:
		return Alarm.Of("lost")
	case item.Lost != "":
		return Alarm.Of(string(item.Lost))
	case someUnlisted:
		return Green.Of("changed")
	case item.Op == string(netchange.Deleted):
		return Red.Of(item.Op)
	case item.Op == string(netchange.Mode):
		return Green.Of("changed the mode of")
	}
	return Green.Of(item.Op)
}

func itemName(sum *summary.Run, item summary.Item) string {
	name := sum.Short(item.Target)
	if item.Error != "" && !item.Blocked {
		name += " (" + item.Error + ")"
	}
	if item.Op == "exec" && item.Count > 1 {
		name += fmt.Sprintf(" ×%d", item.Count)
	}
	return name
}

// maxTargets is how many of a call's findings get a line for their target.
const maxTargets = 3

// writeTargets writes what findings are about, whole and on a line each. It returns the
// effects that are left to write.
func writeTargets(p *Printer, sum *summary.Run, fx summary.Effects, findings []event.Finding) summary.Effects {
	var written []string
	for _, f := range findings {
		if len(written) == maxTargets || f.Target == "" || slices.Contains(written, f.Target) {
			continue
		}
		isTarget := func(item summary.Item) bool { return item.Finding == f.ID }
		lostWithTarget := func(item summary.Item) bool {
			return item.Lost != "" && item.IsFolded() && strings.HasPrefix(f.Target, item.Target)
		}
		only := func(list summary.List) (part summary.List) {
			if i := slices.IndexFunc(list.Items, isTarget); i >= 0 {
				part = summary.List{Items: list.Items[i : i+1], Total: 1, Lost: min(len(list.Items[i].Lost), 1)}
			}
			return part
		}
		groups := groupEffects(sum, summary.Effects{Changed: only(fx.Changed), Read: only(fx.Read), Other: only(fx.Other)})
		switch {
		case len(groups) > 0:
			for _, group := range groups {
				writeTarget(p, group.verb.Style.Of(callIndent+group.verb.Text+" "), Plain.Of(group.names[0]))
			}
			fx.Changed, fx.Read, fx.Other = fx.Changed.Without(isTarget), fx.Read.Without(isTarget), fx.Other.Without(isTarget)
		case slices.ContainsFunc(fx.Changed.Items, lostWithTarget):
			continue // lost work is written first, with the whole directory
		case strings.HasPrefix(f.Target, "/"):
			writeTarget(p, severityStyle(f.Severity).Of(callIndent+f.ID+" "), Plain.Of(sum.Short(f.Target)))
		default:
			continue
		}
		written = append(written, f.Target)
	}
	return fx
}

// writeEffects writes the paths that findings are about, and then the effects that are not
// routine on at most limit lines. It drops the least important groups if they do not fit.
func writeEffects(p *Printer, sum *summary.Run, fx summary.Effects, findings []event.Finding, limit int) {
	fx = writeTargets(p, sum, fx, findings)
	const indent, separator, shortest = "  ", "  ", 28
	line, room := []Span{Plain.Of(indent)}, p.Width-len(indent)
	all := groupEffects(sum, fx)
	for i, group := range all {
		text := func(width int) string {
			return " " + fitList(group.names, group.total, width-len(separator+group.verb.Text)-1)
		}
		whole := text(p.Width - len(indent))
		needed := safetext.Width(separator + group.verb.Text + whole)
		if needed > room && limit > 1 && len(line) > 1 {
			p.Fit(line...)
			line, room, limit = []Span{Plain.Of(indent)}, p.Width-len(indent), limit-1
		}
		if limit == 1 && i < len(all)-1 && needed > room-shortest && room >= 3*shortest {
			whole = text(room - shortest) // leave room for one more
		} else if needed > room && room >= shortest {
			whole = text(room)
		} else if needed > room {
			line = append(line, Dim.Of(" …"))
			break
		}
		line = append(line, Plain.Of(separator), group.verb, Plain.Of(whole))
		room -= safetext.Width(separator + group.verb.Text + whole)
	}
	if len(line) > 1 {
		p.Fit(line...)
	}
}
