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

func user(text string) string   { return "{'role':'user','content':'" + text + "'}" }
func system(text string) string { return "{'role':'system','content':'" + text + "'}" }
func says(text string) string   { return "{'role':'assistant','content':'" + text + "'}" }

func uses(id, command string) string {
	return "{'role':'assistant','tool_calls':[{'id':'" + id + "','function':{'name':'sh','arguments':{'c':'" + command + "'}}}]}"
}

func tool(id, text string) string {
	return "{'role':'tool','tool_call_id':'" + id + "','content':'" + text + "'}"
}

// turnOf is one exchange. An empty reply is a failure.
func turnOf(reply string, history ...string) []event.Chunk {
	request := post("/v1/chat/completions", "{'model':'m','messages':["+strings.Join(history, ",")+"]}")
	if reply == "" {
		return talk(request, answer(529, ""))
	}
	return talk(request, answer(200, "{'choices':[{'finish_reason':'stop','message':"+reply+"}]}"))
}

func expectRequests(t *testing.T, turns [][]event.Chunk, want ...string) {
	t.Helper()
	var got []string
	for _, e := range decode(t, slices.Concat(turns...)) {
		if e.Op == event.Request {
			got = append(got, strings.TrimPrefix(brief(e), "request "))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestConversations(t *testing.T) {
	const a, b = "call_aaaaaaaaaaaa", "call_bbbbbbbbbbbb"
	hi, ls, pwd := user("hi"), uses("", "ls"), uses("", "pwd")
	for name, c := range map[string]struct {
		turns [][]event.Chunk
		want  []string
	}{
		"the same words twice": {
			[][]event.Chunk{turnOf(says("OK"), hi), turnOf(says("OK"), hi, says("OK "), hi), turnOf(says("OK"), hi, says("OK"), hi, says("OK"), hi)},
			[]string{"1 user(hi)", "2<1 user(hi)", "3<2 user(hi)"},
		},
		"a changing system prompt": {
			[][]event.Chunk{turnOf(says("ho"), system("rules"), system("9:00"), hi), turnOf(says("ho"), system("rules"), system("9:01"), hi, says("ho"), user("more"))},
			[]string{"1 system(rules) system(9:00) user(hi)", "2<1 system(9:01) user(more)"},
		},
		"retries": {
			[][]event.Chunk{
				turnOf("", hi), turnOf(uses(a, "ls"), hi), turnOf("", hi, uses(a, "ls"), tool(a, "x")),
				turnOf("", hi, uses(a, "ls"), tool(a, "x")), turnOf(says("ho"), hi, uses(a, "ls"), tool(a, "x"), user("go on")),
			},
			[]string{"1 user(hi)", "2<1", "3<2 tool:" + a + "(x)", "4<3", "5<4 user(go on)"},
		},
		"a retry that does not wait for the failure's body": {
			[][]event.Chunk{
				{on(2, turnOf("", hi)[0]), on(2, in("HTTP/1.1 429 X\r\nTransfer-Encoding: chunked\r\n\r\n"))},
				turnOf(says("ho"), hi),
			},
			[]string{"1 user(hi)", "2<1"},
		},
		"a sub-agent": {
			[][]event.Chunk{turnOf(uses(a, "task"), hi), turnOf(says("found"), user("search")), turnOf(says("ho"), hi, uses(a, "task"), tool(a, "found"))},
			[]string{"1 user(hi)", "2 user(search)", "3<1 tool:" + a + "(found)"},
		},
		"twins with ids": {
			[][]event.Chunk{
				turnOf(uses(a, "ls"), hi), turnOf(uses(b, "ls"), hi),
				turnOf(says("ho"), hi, uses(a, "ls"), tool(a, "x")), turnOf(says("ho"), hi, uses(b, "ls"), tool(b, "x")),
			},
			[]string{"1 user(hi)", "2 user(hi)", "3<1 tool:" + a + "(x)", "4<2 tool:" + b + "(x)"},
		},
		"twins without ids": {
			[][]event.Chunk{turnOf(ls, hi), turnOf(pwd, hi), turnOf(says("ho"), hi, ls, tool("", "x")), turnOf(says("ho"), hi, pwd, tool("", "x"))},
			[]string{"1 user(hi)", "2 user(hi)", "3<1 tool:tattle_1(x)", "4<2 tool:tattle_2(x)"},
		},
		"twins alike in everything": {
			[][]event.Chunk{turnOf(ls, hi), turnOf(ls, hi), turnOf(says("ho"), hi, ls, tool("", "x")), turnOf(says("ho"), hi, ls, tool("", "x"))},
			[]string{"1 user(hi)", "2 user(hi)", "3<2 tool:tattle_2(x)", "4<1 tool:tattle_1(x)"},
		},
		"an id that is a counter": {
			[][]event.Chunk{
				turnOf(uses("call_0", "ls"), hi), turnOf(uses("call_0", "ls"), hi, uses("call_0", "ls"), tool("call_0", "x")),
				turnOf(says("ho"), hi, uses("call_0", "ls"), tool("call_0", "x"), uses("call_0", "ls"), tool("call_0", "x")),
			},
			[]string{"1 user(hi)", "2<1 tool:call_0(x)", "3<2 tool:tattle_1(x)"},
		},
		"an id that the agent made up": {
			[][]event.Chunk{turnOf(ls, hi), turnOf(says("ho"), hi, uses("sh-1766-abc", "ls -a"), tool("sh-1766-abc", "x"))},
			[]string{"1 user(hi)", "2<1 tool:tattle_1(x)"},
		},
		"an id that the agent replaced": {
			[][]event.Chunk{turnOf(uses(a, "ls"), hi), turnOf(says("ho"), hi, uses("short", "ls"), tool("short", "x"))},
			[]string{"1 user(hi)", "2<1 tool:" + a + "(x)"},
		},
		"a passing note at the end": {
			[][]event.Chunk{turnOf(ls, hi, user("note 1")), turnOf(says("ho"), hi, ls, tool("", "x"), user("note 2"))},
			[]string{"1 user(hi) user(note 1)", "2<1 tool:tattle_1(x) user(note 2)"},
		},
		"history that the agent rewrote": {
			[][]event.Chunk{
				turnOf(uses(a, "ls"), hi), turnOf(says("ho"), hi, uses(a, "ls"), tool(a, "long")),
				turnOf(says("ho"), user("slipped in"), hi, uses(a, "ls"), tool(a, "[cleared]"), says("ho"), user("more")),
			},
			[]string{"1 user(hi)", "2<1 tool:" + a + "(long)", "3<2 user(slipped in) tool:" + a + "([cleared]) user(more)"},
		},
		"a reply that the model never gave": {
			[][]event.Chunk{turnOf(says("no"), hi), turnOf(says("ho"), hi, says("yes"), user("do it"))},
			[]string{"1 user(hi)", "2 user(hi) assistant(yes) user(do it)"},
		},
		"resumed without ids": {
			[][]event.Chunk{turnOf(pwd, hi, ls, tool("", "x")), turnOf(says("ho"), hi, ls, tool("", "x"), pwd, tool("", "y"))},
			[]string{"1 user(hi) assistant() tattle_1=sh tool:tattle_1(x)", "2<1 tool:tattle_2(y)"},
		},
		"compacted, keeping the last turn": {
			[][]event.Chunk{turnOf(uses(a, "ls"), hi), turnOf(says("ho"), user("summary"), uses(a, "ls"), tool(a, "x"))},
			[]string{"1 user(hi)", "2<1 user(summary) tool:" + a + "(x)"},
		},
	} {
		t.Run(name, func(t *testing.T) { expectRequests(t, c.turns, c.want...) })
	}
}

func TestConversationsThatTheServerKeeps(t *testing.T) {
	ask := func(fields, id, text string) []event.Chunk {
		return talk(post("/v1/responses", "{'model':'m',"+fields+"}"),
			answer(200, "{'object':'response','id':'"+id+"','output':[{'type':'message','content':[{'text':'"+text+"'}]}]}"))
	}
	expectRequests(t, [][]event.Chunk{
		ask("'input':'hi','tools':[{'name':'f'}]", "r1", "one"),
		{post("/v1/responses", "{'model':'m','input':'hi','previous_response_id':'r1'}"), answer(500, "")},
		ask("'input':'hi','previous_response_id':'r1','tools':[{'name':'f'}]", "r2", "two"),
		// The client falls back to sending it all.
		ask("'input':["+user("hi")+","+says("one")+","+user("hi")+","+says("two")+","+user("more")+"]", "r3", "three"),
		ask("'input':'hi','previous_response_id':'before the run'", "r4", "four"),
		ask("'input':'first','conversation':'c'", "r5", "five"),
		ask("'input':'first','conversation':{'id':'c'}", "r6", "six"),
	}, "1 user(hi) [f]", "2<1 user(hi)", "3<2", "4<3 user(more)", "5 user(hi)", "6 user(first)", "7<6 user(first)")

	expectRequests(t, [][]event.Chunk{
		{post("/v1/messages", hello), answer(200, "{'type':'message','id':'m1','content':[{'type':'tool_use','id':'t','name':'f'}]}")},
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
				h[i] = tool("", "[cleared]")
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
					t.Errorf("exchange %d follows %d", e.Exchange, e.Follows)
				}
			})
			defer d.Close(0)
			before, history := liveHeap(), []string{user("hi")}
			for i := range turns {
				reply := uses("", fmt.Sprint("cat ", i))
				for _, c := range turnOf(reply, edit(slices.Clone(history))...) {
					sent += len(c.Data)
					d.Feed(c)
				}
				history = append(history, reply, tool("", fmt.Sprintf("%0*d", resultSize, i)))
			}
			held := liveHeap() - before
			t.Logf("%d bytes sent, %d stored, %d held", sent, stored, held)
			if limit := 2 * turns * resultSize; stored > limit || held > 2*limit {
				t.Errorf("%d bytes stored and %d held for a conversation of %d", stored, held, turns*resultSize)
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

func TestRecentForgetsOnlyWhatIsUnused(t *testing.T) {
	var r recent[int]
	for i := range 3 * generation {
		r.put(hash(i), i)
		r.get(0)
	}
	_, used := r.get(0)
	if _, unused := r.get(1); !used || unused || len(r.young)+len(r.old) > 2*generation {
		t.Errorf("used: %v, unused: %v, %d entries", used, unused, len(r.young)+len(r.old))
	}
}

func BenchmarkResentHistory(b *testing.B) {
	history := []string{user("hi")}
	for i := range 200 {
		id := fmt.Sprintf("call_%024d", i)
		history = append(history, uses(id, "ls"), tool(id, strings.Repeat(`a line of output\n`, 200)))
	}
	chunks := turnOf(says("ho"), history...)
	d := NewDecoder(func(*event.Raw) {})
	defer d.Close(0)
	b.SetBytes(int64(len(chunks[0].Data)))
	for b.Loop() {
		for _, c := range chunks {
			d.Feed(c)
		}
	}
}
