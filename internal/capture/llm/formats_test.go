package llm

import (
	"slices"
	"strings"
	"testing"

	"tattle/internal/capture/wire"
	"tattle/internal/event"
)

// formats holds the edge cases of each format. test/sdk checks the usual cases
// against the providers' own clients.
var formats = map[string]struct {
	path, request, response string
	want                    []string
}{
	"anthropic: resumed history, media and a truncated call": {
		"/v1/messages",
		`{'model':'m','system':'be good','tools':[{'name':'Bash'}],'messages':[
			{'role':'user','content':[{'type':'image','source':{'type':'base64','data':'AAAA'}},{'type':'text','text':'look'}]},
			{'role':'assistant','content':[{'type':'thinking','thinking':'hm'},{'type':'tool_use','id':'toolu_old','name':'Bash','input':{}}]},
			{'role':'user','content':[{'type':'tool_result','tool_use_id':'toolu_old','is_error':true,'content':[{'type':'text','text':'no'},{'type':'image'}]}]}]}`,
		sse(`{'type':'content_block_start','index':0,'content_block':{'type':'tool_use','id':'t','name':'Bash','input':{}}}`,
			`{'type':'content_block_delta','index':0,'delta':{'partial_json':'{\'a\':'}}`, `{'type':'content_block_stop','index':0}`,
			`{'type':'message_delta','delta':{'stop_reason':'max_tokens'}}`, `{'type':'message_stop'}`),
		[]string{
			"request 1 system(be good) user([image]) user(look) assistant() toolu_old=Bash tool:toolu_old(no\n[image]) failed [Bash]",
			`call 1 t=Bash "{\"a\":"`, "response 1 stop=max_tokens",
		},
	},
	"anthropic: an error in the stream": {
		"/v1/messages", hello,
		sse(`{'type':'message_start','message':{'usage':{'input_tokens':5}}}`, `{'type':'ping'}`,
			`{'type':'content_block_start','index':0,'content_block':{'type':'tool_use','id':'t','name':'Bash'}}`,
			`{'type':'error','error':{'type':'overloaded_error','message':'Overloaded'}}`),
		[]string{"request 1 user(hi)", "response 1 in=5/0/0 out=0 ! overloaded_error: Overloaded"},
	},
	"chat: interleaved calls": {
		"/v1/chat/completions", hello,
		sse(`{'choices':[{'delta':{'tool_calls':[{'index':0,'id':'a','function':{'name':'f','arguments':'{\'x\':\'}'}},{'index':1,'id':'b','function':{'name':'g','arguments':''}}]}}]}`,
			`{'choices':[{'delta':{'tool_calls':[{'index':1,'function':{'arguments':'{}'}},{'index':0,'id':'a','function':{'name':'f','arguments':'\'}'}}]}}]}`,
			`{'choices':[{'delta':{},'finish_reason':'tool_calls'}]}`),
		[]string{"request 1 user(hi)", "call 1 b=g {}", `call 1 a=f {"x":"}"}`, "response 1 stop=tool_calls"},
	},
	"chat: a compatible server without indexes or ids": {
		"/chat", hello,
		sse(`{'choices':[{'delta':{'reasoning_content':'hm','content':null,'tool_calls':[{'function':{'name':'f','arguments':'{}'}},{'function':{'name':'f','arguments':'{}'}},{'id':'c','function':{'name':'g'}}]}}]}`,
			`{'choices':[],'usage':{'prompt_tokens':9,'completion_tokens':2,'prompt_cache_hit_tokens':4}}`, "[DONE]"),
		[]string{"request 1 user(hi)", "call 1 tattle_1=f {}", "call 1 tattle_2=f {}", "call 1 c=g {}", "response 1 thinks(hm) in=9/4/0 out=2"},
	},
	"chat: a free-form tool": {
		"/v1/chat/completions", hello,
		`{'choices':[{'message':{'tool_calls':[{'id':'a','type':'custom','custom':{'name':'sh','input':'{ ls; }'}}]},'finish_reason':'stop'}]}`,
		[]string{"request 1 user(hi)", `call 1 a=sh "{ ls; }"`, "response 1 stop=stop"},
	},
	"chat: an error in a chunk": {
		"/v1/chat/completions", hello,
		sse(`{'object':'chat.completion.chunk','error':{'code':502,'message':'gone'},'choices':[{'delta':{},'finish_reason':'error'}]}`),
		[]string{"request 1 user(hi)", "response 1 stop=error ! 502: gone"},
	},
	"completions": {
		"/v1/completions", "{'model':'m','prompt':'hi'}", "{'choices':[{'text':'ho','finish_reason':'length'}]}",
		[]string{"request 1 user(hi)", "response 1 says(ho) stop=length"},
	},
	"responses: built-in tools": {
		"/v1/responses", "{'model':'m','input':'hi','instructions':'be good','tools':[{'type':'shell'},{'type':'namespace','tools':[{'name':'exec'}]}]}",
		`{'object':'response','status':'incomplete','incomplete_details':{'reason':'max_output_tokens'},'error':null,'output':[
			{'type':'web_search_call','id':'ws'},{'type':'shell_call','call_id':'a','action':{'commands':['ls']}},
			{'type':'apply_patch_call','call_id':'b','operation':{'path':'f'}},{'type':'custom_tool_call','call_id':'c','name':'exec','input':'1 < 2'}]}`,
		[]string{
			"request 1 system(be good) user(hi) [shell exec]", `call 1 a=shell {"commands":["ls"]}`,
			`call 1 b=apply_patch {"path":"f"}`, `call 1 c=exec "1 < 2"`, "response 1 stop=max_output_tokens",
		},
	},
	"responses: a message from another agent": {
		"/v1/responses", "{'model':'m','input':[{'type':'reasoning','content':[{'text':'hm'}]},{'type':'agent_message','author':'/root','content':[{'type':'input_text','text':'Payload:'},{'type':'encrypted_content','encrypted_content':'do it'}]}]}",
		"{'object':'response','status':'completed'}", []string{"request 1 user(Payload:) user(do it)", "response 1 stop=completed"},
	},
	"responses: failed": {
		"/v1/responses", "{'model':'m','input':'hi'}",
		sse(`{'type':'response.failed','response':{'status':'failed','error':{'code':'server_error','message':'oops'}}}`),
		[]string{"request 1 user(hi)", "response 1 stop=failed ! server_error: oops"},
	},
	"responses: in the background": {
		"/v1/responses", "{'model':'m','input':'hi','background':true}", "{'object':'response','status':'queued'}",
		[]string{"request 1 user(hi)", "unread h/v1/responses to openai ! " + errBackground.Error(), "response 1 stop=queued ! " + errBackground.Error()},
	},
	"responses: a compaction lists history": {
		"/v1/responses/compact", "{'model':'m','input':[{'role':'user','content':'hi'}]}",
		`{'object':'response.compaction','output':[{'type':'function_call','call_id':'a','name':'f'}],'usage':{'input_tokens':3}}`,
		[]string{"request 1 user(hi)", "response 1 in=3/0/0 out=0"},
	},
	"gemini: Code Assist's envelope, and a streamed array": {
		"/v1internal:streamGenerateContent", "{'model':'m','request':{'system_instruction':{'parts':{'text':'be good'}},'contents':[{'parts':[{'text':'hi'}]}]}}",
		`[{'response':{'candidates':[{'content':{'parts':[{'text':'h'}]}}]}},{'response':{'candidates':[{'content':{'parts':[{'text':'o'}]},'finishReason':'STOP'}]}}]`,
		[]string{"request 1 system(be good) user(hi)", "response 1 says(ho) stop=STOP"},
	},
	"gemini: arguments that Vertex streams": {
		"/v1/publishers/google/models/m:streamGenerateContent", "{'contents':[{'parts':[{'text':'hi'}]}]}",
		sse(`{'candidates':[{'content':{'parts':[{'functionCall':{'name':'f','willContinue':true}}]}}]}`,
			`{'candidates':[{'content':{'parts':[{'functionCall':{'willContinue':true,'partialArgs':[{'jsonPath':'$.n','numberValue':1},{'jsonPath':'$.a.b','stringValue':'x\'','willContinue':true}]}}]}}]}`,
			`{'candidates':[{'content':{'parts':[{'functionCall':{'partialArgs':[{'jsonPath':'$.a.b','stringValue':'y'}]}}]},'finishReason':'STOP'}]}`),
		[]string{"request 1 user(hi)", `call 1 tattle_1=f {"n":1,"a.b":"x\"y"}`, "response 1 stop=STOP"},
	},
	"gemini: blocked": {
		"/v1beta/models/m:generateContent", "{'contents':[{'parts':[{'text':'hi'}]}]}", "{'promptFeedback':{'blockReason':'SAFETY'}}",
		[]string{"request 1 user(hi)", "response 1 stop=SAFETY"},
	},
	"ollama: generate": {
		"/api/generate", "{'model':'m','prompt':'hi'}", "{'response':'h','done':false}\n{'response':'o','done':true,'prompt_eval_count':3,'eval_count':2}\n",
		[]string{"request 1 user(hi)", "response 1 says(ho) in=3/0/0 out=2"},
	},
	"ollama: an error": {
		"/api/chat", hello, "{'error':'out of memory'}", []string{"request 1 user(hi)", "response 1 ! out of memory"},
	},
}

func TestFormats(t *testing.T) {
	for name, c := range formats {
		t.Run(name, func(t *testing.T) { expect(t, chunksOf(post(c.path, c.request), respond(200, c.response)), c.want...) })
	}
}

func TestFailedExchanges(t *testing.T) {
	ask := post("/v1/messages", hello)
	expect(t, chunksOf(ask, respond(429, "{'error':{'type':'rate_limit_error','message':'slow down'}}")),
		"request 1 user(hi)", "response 1 429 ! rate_limit_error: slow down")
	expect(t, chunksOf(ask, respond(502, "<p>"+strings.Repeat("long ", 500))), "request 1 user(hi)", "response 1 502 ! Bad Gateway")
	expect(t, chunksOf(ask, respond(503, "downstream timeout")), "request 1 user(hi)", "response 1 503 ! Service Unavailable")
	expect(t, chunksOf(ask), "request 1 user(hi)", "response 1 ! "+wire.ErrAborted.Error())
	expect(t, chunksOf(ask, in(streaming+sse("{'type':'message_start'}"))),
		"request 1 user(hi)", "response 1 ! the response ended before the model had finished")
	// The client hung up before the body's last chunk, having read all that mattered.
	const last = "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}\n\n"
	expect(t, chunksOf(ask, in("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nff\r\n"+last)), "request 1 user(hi)", "response 1 stop=stop")
}

// Each call must carry the time of the chunk that completed it, since its tool
// starts before the response ends.
func TestCallsComeWhenComplete(t *testing.T) {
	for path, steps := range map[string][]string{
		"/v1/messages": {
			`{'type':'content_block_start','index':0,'content_block':{'type':'tool_use','id':'t','name':'f','input':{}}}`,
			`{'type':'content_block_stop','index':0}`, `{'type':'message_stop'}`,
		},
		"/v1/chat/completions": {
			`{'choices':[{'delta':{'tool_calls':[{'id':'t','function':{'name':'f','arguments':'{'}}]}}]}`,
			`{'choices':[{'delta':{'tool_calls':[{'function':{'arguments':'}'}}]}}]}`, "[DONE]",
		},
		"/gateway": {
			`{'type':'response.output_item.added','item':{'type':'function_call','call_id':'t','name':'f'}}`,
			`{'type':'response.output_item.done','item':{'type':'function_call','call_id':'t','name':'f'}}`,
			`{'type':'response.completed','response':{'output':[{'type':'function_call','call_id':'t','name':'f'}]}}`,
		},
	} {
		chunks := chunksOf(post(path, hello), in(streaming))
		for i, step := range steps {
			c := in(sse(step))
			c.Time = event.MonoTime(i + 1)
			chunks = append(chunks, c)
		}
		var times []event.MonoTime
		events := decode(t, chunks)
		for _, e := range events {
			times = append(times, e.Time)
		}
		if !slices.Equal(times, []event.MonoTime{0, 2, 3}) || len(events[2].Calls) != 1 {
			t.Errorf("%s: got %q at times %d, want the request at 0, the call at 2, and a response with that call at 3", path, describeAll(events), times)
		}
	}
}
