package llm

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
)

// These build Chat Completions messages, in which a call may have any id or none.

func user(text string) string      { return "{'role':'user','content':'" + text + "'}" }
func system(text string) string    { return "{'role':'system','content':'" + text + "'}" }
func assistant(text string) string { return "{'role':'assistant','content':'" + text + "'}" }

func toolCall(id, command string) string {
	return "{'role':'assistant','tool_calls':[{'id':'" + id + "','function':{'name':'sh','arguments':{'c':'" + command + "'}}}]}"
}

func toolResult(id, text string) string {
	return "{'role':'tool','tool_call_id':'" + id + "','content':'" + text + "'}"
}

// turnOf is one exchange. An empty reply is a failure.
func turnOf(reply string, history ...string) []event.Chunk {
	request := post("/v1/chat/completions", "{'model':'m','messages':["+strings.Join(history, ",")+"]}")
	if reply == "" {
		return chunksOf(request, respond(529, ""))
	}
	return chunksOf(request, respond(200, "{'choices':[{'finish_reason':'stop','message':"+reply+"}]}"))
}

func expectRequests(t *testing.T, turns [][]event.Chunk, want ...string) {
	t.Helper()
	var got []string
	for _, e := range decode(t, slices.Concat(turns...)) {
		if e.Op == event.Request {
			got = append(got, strings.TrimPrefix(describe(e), "request "))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("requests mismatch (-want +got):\n%s", diff)
	}
}

func TestConversations(t *testing.T) {
	const a, b = "call_aaaaaaaaaaaa", "call_bbbbbbbbbbbb"
	hi, ls, pwd := user("hi"), toolCall("", "ls"), toolCall("", "pwd")
	for name, c := range map[string]struct {
		turns [][]event.Chunk
		want  []string
	}{
		"the same words twice": {
			[][]event.Chunk{turnOf(assistant("OK"), hi), turnOf(assistant("OK"), hi, assistant("OK "), hi), turnOf(assistant("OK"), hi, assistant("OK"), hi, assistant("OK"), hi)},
			[]string{"1 user(hi)", "2<1 user(hi)", "3<2 user(hi)"},
		},
		"a changing system prompt": {
			[][]event.Chunk{turnOf(assistant("ho"), system("rules"), system("9:00"), hi), turnOf(assistant("ho"), system("rules"), system("9:01"), hi, assistant("ho"), user("more"))},
			[]string{"1 system(rules) system(9:00) user(hi)", "2<1 system(9:01) user(more)"},
		},
		"retries": {
			[][]event.Chunk{
				turnOf("", hi), turnOf(toolCall(a, "ls"), hi), turnOf("", hi, toolCall(a, "ls"), toolResult(a, "x")),
				turnOf("", hi, toolCall(a, "ls"), toolResult(a, "x")), turnOf(assistant("ho"), hi, toolCall(a, "ls"), toolResult(a, "x"), user("go on")),
			},
			[]string{"1 user(hi)", "2<1", "3<2 tool:" + a + "(x)", "4<3", "5<4 user(go on)"},
		},
		"a retry that does not wait for the failure's body": {
			[][]event.Chunk{
				{onStream(2, turnOf("", hi)[0]), onStream(2, in("HTTP/1.1 429 X\r\nTransfer-Encoding: chunked\r\n\r\n"))},
				turnOf(assistant("ho"), hi),
			},
			[]string{"1 user(hi)", "2<1"},
		},
		"a sub-agent": {
			[][]event.Chunk{turnOf(toolCall(a, "task"), hi), turnOf(assistant("found"), user("search")), turnOf(assistant("ho"), hi, toolCall(a, "task"), toolResult(a, "found"))},
			[]string{"1 user(hi)", "2 user(search)", "3<1 tool:" + a + "(found)"},
		},
		"identical sub-agents with ids": {
			[][]event.Chunk{
				turnOf(toolCall(a, "ls"), hi), turnOf(toolCall(b, "ls"), hi),
				turnOf(assistant("ho"), hi, toolCall(a, "ls"), toolResult(a, "x")), turnOf(assistant("ho"), hi, toolCall(b, "ls"), toolResult(b, "x")),
			},
			[]string{"1 user(hi)", "2 user(hi)", "3<1 tool:" + a + "(x)", "4<2 tool:" + b + "(x)"},
		},
		"identical sub-agents without ids": {
			[][]event.Chunk{turnOf(ls, hi), turnOf(pwd, hi), turnOf(assistant("ho"), hi, ls, toolResult("", "x")), turnOf(assistant("ho"), hi, pwd, toolResult("", "x"))},
			[]string{"1 user(hi)", "2 user(hi)", "3<1 tool:tattle_1(x)", "4<2 tool:tattle_2(x)"},
		},
		"identical sub-agents with identical replies": {
			[][]event.Chunk{turnOf(ls, hi), turnOf(ls, hi), turnOf(assistant("ho"), hi, ls, toolResult("", "x")), turnOf(assistant("ho"), hi, ls, toolResult("", "x"))},
			[]string{"1 user(hi)", "2 user(hi)", "3<2 tool:tattle_2(x)", "4<1 tool:tattle_1(x)"},
		},
		"an id that is a counter": {
			[][]event.Chunk{
				turnOf(toolCall("call_0", "ls"), hi), turnOf(toolCall("call_0", "ls"), hi, toolCall("call_0", "ls"), toolResult("call_0", "x")),
				turnOf(assistant("ho"), hi, toolCall("call_0", "ls"), toolResult("call_0", "x"), toolCall("call_0", "ls"), toolResult("call_0", "x")),
			},
			[]string{"1 user(hi)", "2<1 tool:call_0(x)", "3<2 tool:tattle_1(x)"},
		},
		"an id that the agent made up": {
			[][]event.Chunk{turnOf(ls, hi), turnOf(assistant("ho"), hi, toolCall("sh-1766-abc", "ls -a"), toolResult("sh-1766-abc", "x"))},
			[]string{"1 user(hi)", "2<1 tool:tattle_1(x)"},
		},
		"an id that the agent replaced": {
			[][]event.Chunk{turnOf(toolCall(a, "ls"), hi), turnOf(assistant("ho"), hi, toolCall("short", "ls"), toolResult("short", "x"))},
			[]string{"1 user(hi)", "2<1 tool:" + a + "(x)"},
		},
		"a reminder at the end that is not resent": {
			[][]event.Chunk{turnOf(ls, hi, user("note 1")), turnOf(assistant("ho"), hi, ls, toolResult("", "x"), user("note 2"))},
			[]string{"1 user(hi) user(note 1)", "2<1 tool:tattle_1(x) user(note 2)"},
		},
		"history that the agent rewrote": {
			[][]event.Chunk{
				turnOf(toolCall(a, "ls"), hi), turnOf(assistant("ho"), hi, toolCall(a, "ls"), toolResult(a, "long")),
				turnOf(assistant("ho"), user("slipped in"), hi, toolCall(a, "ls"), toolResult(a, "[cleared]"), assistant("ho"), user("more")),
			},
			[]string{"1 user(hi)", "2<1 tool:" + a + "(long)", "3<2 user(slipped in) tool:" + a + "([cleared]) user(more)"},
		},
		"a reply that the model never gave": {
			[][]event.Chunk{turnOf(assistant("no"), hi), turnOf(assistant("ho"), hi, assistant("yes"), user("do it"))},
			[]string{"1 user(hi)", "2 user(hi) assistant(yes) user(do it)"},
		},
		"resumed without ids": {
			[][]event.Chunk{turnOf(pwd, hi, ls, toolResult("", "x")), turnOf(assistant("ho"), hi, ls, toolResult("", "x"), pwd, toolResult("", "y"))},
			[]string{"1 user(hi) assistant() tattle_1=sh tool:tattle_1(x)", "2<1 tool:tattle_2(y)"},
		},
		"compacted, keeping the last turn": {
			[][]event.Chunk{turnOf(toolCall(a, "ls"), hi), turnOf(assistant("ho"), user("summary"), toolCall(a, "ls"), toolResult(a, "x"))},
			[]string{"1 user(hi)", "2<1 user(summary) tool:" + a + "(x)"},
		},
	} {
		t.Run(name, func(t *testing.T) { expectRequests(t, c.turns, c.want...) })
	}
}

func TestConversationsThatTheServerKeeps(t *testing.T) {
	ask := func(fields, id, text string) []event.Chunk {
		return chunksOf(post("/v1/responses", "{'model':'m',"+fields+"}"),
			respond(200, "{'object':'response','id':'"+id+"','output':[{'type':'message','content':[{'text':'"+text+"'}]}]}"))
	}
	expectRequests(t, [][]event.Chunk{
		ask("'input':'hi','tools':[{'name':'f'}]", "r1", "one"),
		{post("/v1/responses", "{'model':'m','input':'hi','previous_response_id':'r1'}"), respond(500, "")},
		ask("'input':'hi','previous_response_id':'r1','tools':[{'name':'f'}]", "r2", "two"),
		// The client falls back to sending it all.
		ask("'input':["+user("hi")+","+assistant("one")+","+user("hi")+","+assistant("two")+","+user("more")+"]", "r3", "three"),
		ask("'input':'hi','previous_response_id':'before the run'", "r4", "four"),
		ask("'input':'first','conversation':'c'", "r5", "five"),
		ask("'input':'first','conversation':{'id':'c'}", "r6", "six"),
	}, "1 user(hi) [f]", "2<1 user(hi)", "3<2", "4<3 user(more)", "5 user(hi)", "6 user(first)", "7<6 user(first)")

	expectRequests(t, [][]event.Chunk{
		{post("/v1/messages", hello), respond(200, "{'type':'message','id':'m1','content':[{'type':'tool_use','id':'t','name':'f'}]}")},
		{post("/v1/messages", `{'model':'m','thread':{'previous_message_id':'m1'},'messages':[{'role':'user','content':[{'type':'tool_result','tool_use_id':'t','content':'x'}]}]}`)},
	}, "1 user(hi)", "2<1 tool:t(x)")
}

// Two hundred turns that resend their history take the space of the conversation,
// in the record and in memory, however the agent edits that history.
func TestSpaceIsLinear(t *testing.T) {
	const turns, resultSize = 200, 1000
	for name, edit := range map[string]func(history []string) []string{
		"faithful": func(h []string) []string { return h },
		"clock in the system prompt": func(h []string) []string {
			return append([]string{system(fmt.Sprint("it is ", len(h)))}, h...)
		},
		"sliding window": func(h []string) []string { return h[max(0, len(h)-40):] },
		"old results cleared": func(h []string) []string {
			for i := 2; i < len(h)-10; i += 2 {
				h[i] = toolResult("", "[cleared]")
			}
			return h
		},
	} {
		t.Run(name, func(t *testing.T) {
			var sent, stored int
			d := NewDecoder(func(e *event.Raw) {
				line, _ := json.Marshal(e.Event())
				stored += len(line)
				if e.Op == event.Request && e.Follows != e.Exchange-1 {
					t.Errorf("exchange %d follows %d, want %d", e.Exchange, e.Follows, e.Exchange-1)
				}
			})
			defer d.Close(0)
			before, history := liveHeap(), []string{user("hi")}
			for i := range turns {
				reply := toolCall("", fmt.Sprint("cat ", i))
				for _, c := range turnOf(reply, edit(slices.Clone(history))...) {
					sent += len(c.Data)
					d.Feed(c)
				}
				history = append(history, reply, toolResult("", fmt.Sprintf("%0*d", resultSize, i)))
			}
			held := liveHeap() - before
			t.Logf("%d bytes sent, %d stored, %d held", sent, stored, held)
			if limit := 2 * turns * resultSize; stored > limit || held > 2*limit {
				t.Errorf("%d bytes stored and %d held, want at most %d and %d", stored, held, limit, 2*limit)
			}
		})
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestHistoryForgetsOnlyWhatIsUnused(t *testing.T) {
	h, conversation := newHistory(), new(turn)
	for i := range 2 * maxRemembered {
		h.markSeen(conversation, hash(i))
		if h.markSeen(conversation, 0) {
			t.Fatalf("an item in constant use was forgotten after %d others", i)
		}
	}
	if got := h.seen.Len(); got > maxRemembered {
		t.Errorf("history holds %d items, want at most %d", got, maxRemembered)
	}
	if !h.markSeen(conversation, 1) {
		t.Error("markSeen(the oldest unused item) = false, want true")
	}
}

func BenchmarkResentHistory(b *testing.B) {
	history := []string{user("hi")}
	for i := range 200 {
		id := fmt.Sprintf("call_%024d", i)
		history = append(history, toolCall(id, "ls"), toolResult(id, strings.Repeat(`a line of output\n`, 200)))
	}
	chunks := turnOf(assistant("ho"), history...)
	d := NewDecoder(func(*event.Raw) {})
	defer d.Close(0)
	b.SetBytes(int64(len(chunks[0].Data)))
	for b.Loop() {
		for _, c := range chunks {
			d.Feed(c)
		}
	}
}
