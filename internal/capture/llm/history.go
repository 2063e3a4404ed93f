package llm

import (
	"cmp"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"tattle/internal/event"
)

// A history works out which earlier turn a request continues, and so which of its
// messages are new. It keeps hashes, never text.
//
// Agents do not resend a conversation faithfully: they change the system prompt,
// clear old results, drop the oldest turns and rewrite calls. So a request is not
// compared with the one before. Each turn is indexed under several keys (see
// replyKeys), and a request is searched from its end for an item that matches one.
type history struct {
	turns *simplelru.LRU[hash, []*turn]
	seen  *simplelru.LRU[hash, struct{}] // each item of each conversation
	ids   callIDs
}

func newHistory() history {
	return history{turns: newLRU[hash, []*turn](maxRemembered), seen: newLRU[hash, struct{}](maxRemembered)}
}

// A turn is what is remembered of one request and its response.
type turn struct {
	exchange, follows int
	conversation      hash
	pid               int
	model, tools      hash

	before     prefix      // the conversation up to the reply
	after      prefix      // the conversation including the reply
	calls      []knownCall // the reply's
	unanswered []knownCall // the latest calls before the request, which a retry may answer again

	failed    bool
	continued bool // a later turn follows this one
}

// A prefix identifies the start of a conversation by hashes of all its items, of
// its first and of its last. System messages are left out.
type prefix struct {
	all, first, last hash
	replied          bool // it includes a reply from the model
}

func (c prefix) extend(key hash, role event.Role) prefix {
	if role == event.RoleSystem {
		return c
	}
	if c.first == 0 {
		c.first = key
	}
	return prefix{c.all.combine(key), c.first, key, c.replied || role == event.RoleAssistant}
}

// key hashes the parts of an item that agents do not change when they resend it.
func (it *item) key() hash {
	if it.role != event.RoleAssistant {
		return hashOf(string(it.role), it.resultOf.id, it.text)
	}
	h := hashWords(append([]string{it.text}, it.moreText...)...)
	for _, c := range it.calls {
		h = h.combine(hashOf(c.name))
	}
	return h
}

// replyKeys returns the keys by which a reply is recognised when a later request
// resends it, from the most specific to the least.
func replyKeys(before prefix, reply *item) []hash {
	key, arguments := reply.key(), hash(0)
	for _, c := range reply.calls {
		arguments = arguments.combine(hashArguments(c.input))
	}
	return []hash{
		before.all.combine(key).combine(arguments).combine(hashOf("exact")),
		before.all.combine(key).combine(hashOf("history")),
		before.last.combine(key).combine(arguments).combine(hashOf("window")),   // old turns were dropped or edited
		before.first.combine(key).combine(arguments).combine(hashOf("opening")), // the last message was a reminder that is not resent
	}
}

func requestKey(c prefix) hash   { return c.all.combine(hashOf("request")) }
func responseKey(id string) hash { return hashOf("response", id) }

func childKey(parent int, reply *item) hash {
	return hashOf("child").combine(hash(parent)).combine(reply.key())
}

// index adds t under key. A key keeps several turns, because sub-agents with the
// same prompt produce the same keys.
func (h *history) index(key hash, t *turn) {
	const most = 16
	turns, _ := h.turns.Get(key)
	h.turns.Add(key, append(turns[max(0, len(turns)-most+1):], t))
}

// find returns the likeliest turn under key: one of the same process, then
// one that nothing continues yet, then the newest.
func (h *history) find(key hash, pid int) (best *turn) {
	turns, _ := h.turns.Get(key)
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
func (h *history) begin(p *prompt, pid int, e *event.Raw) *turn {
	t := &turn{exchange: e.Exchange, conversation: hash(e.Exchange), pid: pid, model: hashOf(p.model)}
	var named *turn // the turn that the request names, if the server keeps the conversation
	prefixes, keys := make([]prefix, len(p.items)+1), make([]hash, len(p.items))
	if p.previous != "" {
		prefixes[0] = prefix{all: hashOf(p.previous), replied: true}
		if turns, ok := h.turns.Get(responseKey(p.previous)); ok {
			named = turns[len(turns)-1]
			prefixes[0] = named.after
		}
	}
	for i := range p.items {
		keys[i] = p.items[i].key()
		prefixes[i+1] = prefixes[i].extend(keys[i], p.items[i].role)
	}
	t.before = prefixes[len(p.items)]
	t.after = t.before

	parent, firstNew := h.findParent(p, prefixes, t)
	if parent == nil {
		parent = named
	}
	if parent != nil {
		parent.continued = true
		t.follows, t.conversation, t.tools = parent.exchange, parent.conversation, parent.tools
		if t.unanswered = parent.calls; len(t.unanswered) == 0 {
			t.unanswered = parent.unanswered
		}
	}
	e.Follows, e.Messages = t.follows, h.newMessages(t, p.items, keys, firstNew)
	if tools := hashOf(p.tools...); len(p.tools) > 0 && tools != t.tools {
		t.tools = tools
		for _, name := range p.tools {
			e.Tools = append(e.Tools, detachName(name))
		}
	}
	h.index(requestKey(t.before), t)
	if p.conversation != "" {
		h.index(responseKey(p.conversation), t)
	}
	return t
}

// findParent returns the turn that the latest recognisable part of a request comes
// from, and the index of the first item after that part.
func (h *history) findParent(p *prompt, prefixes []prefix, t *turn) (*turn, int) {
	// An earlier request that this one repeats or extends, and where it ends.
	var repeated *turn
	var end int
	for i := len(p.items) - 1; i >= 0; i-- {
		switch it := &p.items[i]; {
		case it.role == event.RoleAssistant:
			author := h.findAuthor(prefixes[i], it, t.pid)
			// A reply that nothing continues yet belongs to a parallel, identical conversation,
			// so this request continues it and is not a retry.
			if author != nil && (repeated == nil || !author.continued) {
				return h.descend(author, p.items, i+1, t.pid)
			}
			if repeated != nil {
				return repeated, end
			}
		case it.role != event.RoleSystem && repeated == nil:
			// Two conversations may open with the same messages, so an opening request counts
			// as a retry only if the earlier one failed.
			c := prefixes[i+1]
			earlier := h.find(requestKey(c), t.pid)
			if earlier != nil && (c.replied || earlier.failed && earlier.model == t.model) {
				repeated, end = earlier, i+1
			}
		}
	}
	return repeated, end
}

// descend follows a conversation from t to its later turns, by matching the replies
// among items[firstNew:]. It finds those whose own keys no longer match, because the
// agent edited the messages around them.
func (h *history) descend(t *turn, items []item, firstNew, pid int) (*turn, int) {
	for i := firstNew; i < len(items); i++ {
		if it := &items[i]; it.role == event.RoleAssistant {
			child := h.find(childKey(t.exchange, it), pid)
			if child == nil {
				break
			}
			t, firstNew = child, i+1
		}
	}
	return t, firstNew
}

// findAuthor returns the turn that produced a resent reply, or nil.
func (h *history) findAuthor(before prefix, reply *item, pid int) *turn {
	for _, c := range reply.calls {
		if t := h.ids.author(c); t != nil {
			return t
		}
	}
	for _, key := range replyKeys(before, reply) {
		if t := h.find(key, pid); t != nil {
			return t
		}
	}
	return nil
}

// newMessages returns the messages to record: those from index firstNew on, and any
// earlier or system message that the conversation has not held before.
func (h *history) newMessages(t *turn, items []item, keys []hash, firstNew int) (messages []event.Message) {
	open := newOpenCalls(t.unanswered)
	if firstNew > 0 {
		open.rename(items[firstNew-1].calls)
	}
	for i := range items {
		it := &items[i]
		added := i >= firstNew && it.role != event.RoleSystem
		if !h.markSeen(t, keys[i]) && !added {
			continue
		}
		m := event.Message{Role: it.role, Text: detach(strings.Join(append([]string{it.text}, it.moreText...), "\n")), Failed: it.failed}
		switch {
		case it.role == event.RoleAssistant:
			var known []knownCall
			for _, c := range it.calls {
				known = append(known, h.ids.assignFromHistory(c))
				m.Calls = append(m.Calls, c.event(known[len(known)-1].id))
			}
			if i >= firstNew {
				t.unanswered, open = known, newOpenCalls(known)
			}
		case it.role == event.RoleTool && i >= firstNew:
			m.Call = cmp.Or(open.match(it.resultOf), detachName(it.resultOf.id))
		case it.role == event.RoleTool:
			m.Call = detachName(it.resultOf.id)
		}
		messages = append(messages, m)
	}
	return messages
}

// markSeen adds an item to a turn's conversation, and reports whether it was new.
func (h *history) markSeen(t *turn, key hash) bool {
	key = key.combine(t.conversation)
	_, seen := h.seen.Get(key)
	if !seen {
		h.seen.Add(key, struct{}{})
	}
	return !seen
}

// registerCall records a call of a turn's reply, and returns its id in the run.
func (h *history) registerCall(t *turn, c call) string {
	known := h.ids.assign(c, t)
	t.calls = append(t.calls, known)
	return known.id
}

// end records a turn's reply.
func (h *history) end(t *turn, id, text string, calls []event.Call, ok bool) {
	t.failed = !ok
	if id != "" {
		h.index(responseKey(id), t)
	}
	if text == "" && len(calls) == 0 {
		return
	}
	reply := &item{role: event.RoleAssistant, text: text}
	for _, c := range calls {
		reply.calls = append(reply.calls, call{name: c.Name, input: string(c.Arguments)})
	}
	for _, key := range replyKeys(t.before, reply) {
		h.index(key, t)
	}
	h.index(childKey(t.follows, reply), t)
	h.markSeen(t, reply.key())
	t.after = t.before.extend(reply.key(), event.RoleAssistant)
}
