package summary

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"tattle/internal/event"
	"tattle/internal/sys/safetext"
	"tattle/internal/sys/shell"
)

// Effects says what a set of actions amounted to.
type Effects struct {
	Events int64 `json:"events"`
	// Commands has an item for each program, by name; Detail is its first command line.
	Commands List `json:"commands,omitzero"`
	// Changed is the net change to each file. All within a folder such as .git or
	// node_modules is one item, whose Target ends in a slash.
	Changed List `json:"changed,omitzero"`
	// Read names files of the workspace and the home, outside caches and dependencies.
	Read  List `json:"read,omitzero"`
	Hosts List `json:"hosts,omitzero"`
	// Other has system actions, listening sockets, and whatever the policy or the
	// system refused.
	Other List `json:"other,omitzero"`
	// Reads counts every opening of a file or folder for reading, those in Read too.
	Reads int64 `json:"reads,omitempty"`
	// Temporary counts the files that were created and then removed or renamed.
	Temporary int64 `json:"temporary,omitempty"`
}

// A List holds the first MaxItems of Total distinct items. Read stops counting there.
type List struct {
	Items []Item `json:"items"`
	Total int    `json:"total"`
	// Estimated says that the run had too many targets to remember, so that Total
	// may count one more than once.
	Estimated bool `json:"estimated,omitempty"`
}

// MaxItems is the length of the longest List.
const MaxItems = 50

// maxRemembered bounds the items that a run's lists hold beyond those they show,
// and each of its tables of paths.
const maxRemembered = 50_000

// An Item stands for the actions on one target.
type Item struct {
	Seq     int64  `json:"seq"` // of the first, or of the last change to a file
	Op      string `json:"op"`
	Target  string `json:"target"`
	Detail  string `json:"detail,omitempty"`
	Error   string `json:"error,omitempty"` // set only if all of them failed
	Blocked bool   `json:"blocked,omitempty"`
	Count   int64  `json:"count"`
}

// The changes to a file.
const (
	Created  = "created"
	Modified = "modified"
	Deleted  = "deleted"
	Replaced = "wrote" // by a rename, which does not say whether the name was in use
)

type tally struct {
	place                                 *place
	events, reads, temporary              int64
	commands, changed, read, hosts, other items
}

type items struct {
	byKey     map[string]*Item
	forgotten int // actions on targets for which there was no room
}

func (t *tally) add(e *event.Attributed) {
	t.events++
	switch {
	case e.Blocked || e.Kind == event.System || e.Op == event.Listen:
		t.enter(&t.other, string(e.Op)+" "+e.Target, e, Object(e))
	case e.Op == event.Exec && e.Error == "":
		name := Program(e.Target, e.Script, e.Argv)
		if item := t.enter(&t.commands, name, e, name); item.Detail == "" {
			item.Detail = safetext.Excerpt(shell.Join(e.Argv), 300)
		}
	case e.Op == event.Read || e.Op == event.List:
		t.reads += e.Weight()
		if e.Op == event.Read && e.Error == "" && (len(t.read.byKey) < MaxItems || t.read.byKey[e.Target] != nil) && t.place.isNotable(e.Target) {
			t.enter(&t.read, e.Target, e, e.Target)
		}
	case e.Kind == event.File && e.Error == "":
		t.addChange(e)
	case e.Kind == event.File && !isDevice(e.Target) && (e.Error == "EACCES" || e.Error == "EPERM" || e.Error == "EROFS"):
		t.enter(&t.other, string(e.Op)+" "+e.Target, e, e.Target)
	case e.Op == event.Connect || e.Op == event.Send:
		// C libraries try local sockets that are rarely there, and names are told by their hosts.
		if (e.Proto != "unix" || e.Error == "") && (e.Proto != "udp" || !strings.HasSuffix(e.Target, ":53")) {
			t.enter(&t.hosts, Peer(e), e, Peer(e))
		}
	}
}

func (t *tally) addChange(e *event.Attributed) {
	file := cmp.Or(e.Dest, e.Target)
	folder := t.place.bookkeeping(file)
	switch {
	case isDevice(file) || e.Op == event.Lock:
	case folder != "":
		if e.Op == event.Rename && t.place.bookkeeping(e.Target) == "" {
			t.remove(e)
		}
		t.change(e, folder, Modified).Target = folder + "/"
	case e.Op == event.Delete:
		t.remove(e)
	case e.Op == event.Rename:
		if t.place.bookkeeping(e.Target) == "" {
			t.remove(e)
		}
		t.change(e, e.Dest, Replaced)
	case e.Op == event.Link || e.Op == event.Symlink:
		t.change(e, e.Dest, Created)
	case e.Created || e.Op == event.Mkdir:
		t.change(e, e.Target, Created)
	default:
		t.change(e, e.Target, Modified)
	}
}

func (t *tally) change(e *event.Attributed, path, change string) *Item {
	item := t.enter(&t.changed, path, e, path)
	switch {
	case item.Op == Deleted:
		item.Op = Modified
	case item.Op == string(e.Op):
		item.Op = change
	}
	item.Seq = e.Seq
	return item
}

func (t *tally) remove(e *event.Attributed) {
	if item := t.changed.byKey[e.Target]; item != nil && item.Op == Created {
		t.drop(&t.changed, e.Target)
		t.drop(&t.read, e.Target)
		t.temporary++
		return
	}
	item := t.enter(&t.changed, e.Target, e, e.Target)
	item.Op, item.Seq = Deleted, e.Seq
}

// isDevice reports whether writing to path leaves nothing behind.
func isDevice(path string) bool {
	switch path {
	case "/dev/null", "/dev/zero", "/dev/tty", "/dev/ptmx", "/dev/stdout", "/dev/stderr":
		return true
	}
	return !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "/dev/pts/")
}

// enter counts e in one of t's lists.
func (t *tally) enter(m *items, key string, e *event.Attributed, target string) *Item {
	if m.byKey == nil {
		m.byKey = map[string]*Item{}
	}
	item := m.byKey[key]
	if item == nil {
		// An event's strings may be parts of its whole line.
		item = &Item{Seq: e.Seq, Op: strings.Clone(string(e.Op)), Target: strings.Clone(target), Error: strings.Clone(e.Error)}
		if len(m.byKey) < MaxItems || t.place.items < maxRemembered {
			m.byKey[strings.Clone(key)] = item
			t.place.items++
		} else {
			m.forgotten++
		}
	}
	if e.Error == "" {
		item.Error = ""
	}
	item.Count += e.Weight()
	item.Blocked = item.Blocked || e.Blocked
	return item
}

func (t *tally) drop(m *items, key string) {
	if m.byKey[key] != nil {
		delete(m.byKey, key)
		t.place.items--
	}
}

func (m items) list() List {
	all := slices.SortedFunc(maps.Values(m.byKey), func(a, b *Item) int {
		return cmp.Or(cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.Op, b.Op))
	})
	list := List{Total: len(all) + m.forgotten, Estimated: m.forgotten > 0}
	for _, item := range all[:min(len(all), MaxItems)] {
		list.Items = append(list.Items, *item)
	}
	return list
}

func (t *tally) effects() Effects {
	return Effects{
		Events: t.events, Reads: t.reads, Temporary: t.temporary,
		Commands: t.commands.list(), Changed: t.changed.list(), Read: t.read.list(),
		Hosts: t.hosts.list(), Other: t.other.list(),
	}
}
