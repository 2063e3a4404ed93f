package llm

import "testing"

func TestParallelResponsesAndSteering(t *testing.T) {
	expect(t, chunksOf(
		out("GET /v1/responses HTTP/1.1\r\nHost: h\r\nUpgrade: websocket\r\n\r\n"), in("HTTP/1.1 101 X\r\nUpgrade: websocket\r\n\r\n"),
		out(wsFrame("{'type':'response.create','model':'m','input':'one'}")),
		out(wsFrame("{'type':'response.create','model':'m','input':'two','stream_id':'side'}")),
		in(wsFrame("{'type':'response.output_text.delta','delta':'first'}")),
		out(wsFrame("{'type':'response.steer','previous_response_id':'r2','input':'careful'}")),
		out(wsFrame("{'type':'response.steer','previous_response_id':'r1','input':'shorter'}")),
		in(wsFrame("{'type':'response.completed','stream_id':'side','response':{'id':'r2','output':[{'type':'function_call','call_id':'a','name':'f'}]}}")),
		in(wsFrame("{'type':'response.incomplete','response':{'id':'r1','incomplete_details':{'reason':'steered'}}}")),
		in(wsFrame("{'type':'response.created','response':{'id':'r3','previous_response_id':'r1'}}")),
		out(wsFrame("{'type':'response.create','stream_id':'side','previous_response_id':'r2','input':[{'type':'function_call_output','call_id':'a','output':'x'}]}")),
		in(wsFrame("{'type':'error','stream_id':'side','error':{'message':'no'}}")),
		in(wsFrame("{'type':'response.completed','response':{'status':'completed'}}")),
	),
		"GET http://h/v1/responses 101", "request 1 user(one)", "request 2 user(two)",
		"call 2 a=f {}", "response 2", "response 1 says(first) stop=steered",
		"request 3<1 user(shorter)", "request 4<2 user(careful) tool:a(x)", "response 4 ! no", "response 3 stop=completed")
}
