package llm

import (
	"cmp"
	"strings"

	"tattle/internal/event"
)

// A ledger knows which conversation a request continues, and so which of its
// messages are new. It keeps hashes, never text.
//
// Agents do not resend history faithfully: they change the system prompt, clear
// old results, drop the oldest turns and rewrite calls. So a request is not
// compared with the one before. It is searched, from its end, for something that
// an earlier turn left as a mark: see marksOf.
type ledger struct {
	marks recent[[]*turn]
	seen  recent[struct{}] // each item of each conversation
	ids   callIDs
}

// A turn is what is remembered of one request and its response.
type turn struct {
	exchange, follows int
	conversation      hash
	pid               int
	model, tools      hash

	context context // of the reply
	after   context // of whatever follows the reply
	calls   []knownCall
	waiting []knownCall // the calls that the request left unanswered or answered last

	failed, continued bool
}

// A context describes all that came before some point of a conversation, but
// for system messages.
type context struct {
	all, first, last hash
	replied          bool // the model had spoken
}

func (c context) then(key hash, role event.Role) context {
	if role == event.RoleSystem {
		return c
	}
	if c.first == 0 {
		c.first = key
	}
	return context{c.all.then(key), c.first, key, c.replied || role == event.RoleAssistant}
}

// key identifies an item by what agents leave alone when they resend it.
func (it *item) key() hash {
	if it.role != event.RoleAssistant {
		return hashOf(string(it.role), it.answer.id, it.text)
	}
	h := hashWords(append([]string{it.text}, it.more...)...)
	for _, c := range it.calls {
		h = h.then(hashOf(c.name))
	}
	return h
}

// marksOf returns the marks by which a reply is known when it comes back as
// history, the surest first.
func marksOf(before context, reply *item) []hash {
	key, arguments := reply.key(), hash(0)
	for _, c := range reply.calls {
		arguments = arguments.then(hashArguments(c.input))
	}
	return []hash{
		before.all.then(key).then(arguments).then(hashOf("exact")),
		before.all.then(key).then(hashOf("history")),
		before.last.then(key).then(arguments).then(hashOf("window")),   // old turns were dropped or edited
		before.first.then(key).then(arguments).then(hashOf("opening")), // the request's end was a passing note
	}
}

func requestMark(c context) hash  { return c.all.then(hashOf("request")) }
func responseMark(id string) hash { return hashOf("response", id) }

func childMark(parent int, reply *item) hash {
	return hashOf("child").then(hash(parent)).then(reply.key())
}

// mark keeps a few turns for each mark, as twin sub-agents leave the same ones.
func (l *ledger) mark(key hash, t *turn) {
	const most = 16
	turns, _ := l.marks.get(key)
	l.marks.put(key, append(turns[max(0, len(turns)-most+1):], t))
}

// find returns the likeliest turn with a mark: one of the same process, then
// one that nothing continues yet, then the newest.
func (l *ledger) find(key hash, pid int) (best *turn) {
	turns, _ := l.marks.get(key)
	top := 0
	for _, t := range turns {
		score := 1
		if t.pid == pid {
			score += 2
		}
		if !t.continued {
			score++
		}
		if score >= top {
			best, top = t, score
		}
	}
	return best
}

// begin records a request, and fills in its event's Follows, Messages and Tools.
func (l *ledger) begin(p *prompt, pid int, e *event.Raw) *turn {
	t := &turn{exchange: e.Exchange, conversation: hash(e.Exchange), pid: pid, model: hashOf(p.model)}
	var remembered *turn // by the server
	contexts, keys := make([]context, len(p.items)+1), make([]hash, len(p.items))
	if p.previous != "" {
		contexts[0] = context{all: hashOf(p.previous), replied: true}
		if turns, ok := l.marks.get(responseMark(p.previous)); ok {
			remembered = turns[len(turns)-1]
			contexts[0] = remembered.after
		}
	}
	for i := range p.items {
		keys[i] = p.items[i].key()
		contexts[i+1] = contexts[i].then(keys[i], p.items[i].role)
	}
	t.context = contexts[len(p.items)]
	t.after = t.context

	parent, fresh := l.parent(p, contexts, t)
	if parent == nil {
		parent = remembered
	}
	if parent != nil {
		parent.continued = true
		t.follows, t.conversation, t.tools = parent.exchange, parent.conversation, parent.tools
		if t.waiting = parent.calls; len(t.waiting) == 0 {
			t.waiting = parent.waiting
		}
	}
	e.Follows, e.Messages = t.follows, l.news(t, p.items, keys, fresh)
	if tools := hashOf(p.tools...); len(p.tools) > 0 && tools != t.tools {
		t.tools = tools
		for _, name := range p.tools {
			e.Tools = append(e.Tools, label(name))
		}
	}
	l.mark(requestMark(t.context), t)
	if p.conversation != "" {
		l.mark(responseMark(p.conversation), t)
	}
	return t
}

// parent returns the turn that the latest recognisable part of a request comes
// from, and the index of the first item after that part.
func (l *ledger) parent(p *prompt, contexts []context, t *turn) (*turn, int) {
	// An earlier request that this one repeats or extends, and where it ends.
	var repeated *turn
	var end int
	for i := len(p.items) - 1; i >= 0; i-- {
		switch it := &p.items[i]; {
		case it.role == event.RoleAssistant:
			author := l.author(contexts[i], it, t.pid)
			// A reply that nothing continues yet is a twin's, however alike the rest.
			if author != nil && (repeated == nil || !author.continued) {
				return l.descend(author, p.items, i+1, t.pid)
			}
			if repeated != nil {
				return repeated, end
			}
		case it.role != event.RoleSystem && repeated == nil:
			// Two conversations may open alike, so an opening is the same one only if it
			// failed before.
			c := contexts[i+1]
			earlier := l.find(requestMark(c), t.pid)
			if earlier != nil && (c.replied || earlier.failed && earlier.model == t.model) {
				repeated, end = earlier, i+1
			}
		}
	}
	return repeated, end
}

// descend follows a conversation from a turn through any later replies, which
// edits around them have made unrecognisable by themselves.
func (l *ledger) descend(t *turn, items []item, fresh, pid int) (*turn, int) {
	for i := fresh; i < len(items); i++ {
		if it := &items[i]; it.role == event.RoleAssistant {
			child := l.find(childMark(t.exchange, it), pid)
			if child == nil {
				break
			}
			t, fresh = child, i+1
		}
	}
	return t, fresh
}

// author returns the turn whose reply an item of history is.
func (l *ledger) author(before context, reply *item, pid int) *turn {
	for _, c := range reply.calls {
		if t := l.ids.author(c); t != nil {
			return t
		}
	}
	for _, key := range marksOf(before, reply) {
		if t := l.find(key, pid); t != nil {
			return t
		}
	}
	return nil
}

// news returns the messages to record: those from index fresh on, and any
// earlier or system message that the conversation has not held before.
func (l *ledger) news(t *turn, items []item, keys []hash, fresh int) (messages []event.Message) {
	open := newOpenCalls(t.waiting)
	if fresh > 0 {
		open.rename(items[fresh-1].calls)
	}
	for i := range items {
		it := &items[i]
		added := i >= fresh && it.role != event.RoleSystem
		if !l.see(t, keys[i]) && !added {
			continue
		}
		m := event.Message{Role: it.role, Text: own(strings.Join(append([]string{it.text}, it.more...), "\n")), Failed: it.failed}
		switch {
		case it.role == event.RoleAssistant:
			var known []knownCall
			for _, c := range it.calls {
				known = append(known, l.ids.recall(c))
				m.Calls = append(m.Calls, c.event(known[len(known)-1].id))
			}
			if i >= fresh {
				t.waiting, open = known, newOpenCalls(known)
			}
		case it.role == event.RoleTool && i >= fresh:
			m.Call = cmp.Or(open.answer(it.answer), label(it.answer.id))
		case it.role == event.RoleTool:
			m.Call = label(it.answer.id)
		}
		messages = append(messages, m)
	}
	return messages
}

// see reports whether an item is new to a turn's conversation.
func (l *ledger) see(t *turn, key hash) bool {
	key = key.then(t.conversation)
	_, seen := l.seen.get(key)
	if !seen {
		l.seen.put(key, struct{}{})
	}
	return !seen
}

// issue records a call of a turn's reply, and returns its id in the run.
func (l *ledger) issue(t *turn, c call) string {
	known := l.ids.issue(c, t)
	t.calls = append(t.calls, known)
	return known.id
}

// end records a turn's reply.
func (l *ledger) end(t *turn, id, text string, calls []event.Call, ok bool) {
	t.failed = !ok
	if id != "" {
		l.mark(responseMark(id), t)
	}
	if text == "" && len(calls) == 0 {
		return
	}
	reply := &item{role: event.RoleAssistant, text: text}
	for _, c := range calls {
		reply.calls = append(reply.calls, call{name: c.Name, input: string(c.Arguments)})
	}
	for _, key := range marksOf(t.context, reply) {
		l.mark(key, t)
	}
	l.mark(childMark(t.follows, reply), t)
	l.see(t, reply.key())
	t.after = t.context.then(reply.key(), event.RoleAssistant)
}
