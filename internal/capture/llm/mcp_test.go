package llm

import (
	"strings"
	"testing"

	"tattle/internal/event"
)

const (
	rpcHello  = "{'jsonrpc':'2.0','id':0,'result':{'serverInfo':{'name':'files'}}}"
	rpcCall   = "{'jsonrpc':'2.0','id':1,'method':'tools/call','params':{'name':'cat','arguments':{'path':'a'}}}"
	rpcResult = "{'jsonrpc':'2.0','id':1,'result':{'content':[{'type':'text','text':'one'}]}}"
)

func TestMCPOverStdio(t *testing.T) {
	line := func(side func(string) event.Chunk, text string) event.Chunk {
		c := side(js(text) + "\n")
		c.Via = event.ViaStdio
		return c
	}
	lost := line(in, "half a line'}")
	lost.Lost = true
	expect(t, chunksOf(
		line(in, "starting up"), lost, // not yet known to be MCP, so no gap
		line(in, rpcHello),
		line(out, "["+rpcCall+","+strings.Replace(rpcCall, "'id':1", "'id':'1'", 1)+"]"),
		line(in, "{'jsonrpc':'2.0','id':1,'method':'roots/list'}"),
		line(in, "{'jsonrpc':'2.0','id':'1','error':{'code':-32602,'message':'no'}}"),
		line(in, rpcResult), line(in, rpcResult), lost,
	),
		`call 1 cat on files {"path":"a"}`, `call 2 cat on files {"path":"a"}`,
		"result 2 cat on files ! -32602: no", "result 1 cat on files says(one)",
		"lost files ! bytes of the connection were lost")
}

func TestMCPSessionsKeepTheirIdsApart(t *testing.T) {
	const resume = "GET /mcp HTTP/1.1\r\nHost: h:8080\r\nMcp-Session-Id: A\r\n\r\n"
	expect(t, chunksOf(
		post("/mcp", "{'jsonrpc':'2.0','id':0,'method':'initialize'}"), respond(200, rpcHello, "Mcp-Session-Id: A"),
		post("/mcp", rpcCall, "Mcp-Session-Id: A"), respond(202, ""),
		onStream(2, post("/mcp", rpcCall)), onStream(2, respond(200, strings.Replace(rpcResult, "'content'", "'isError':true,'content'", 1))),
		onStream(4, post("/mcp", rpcCall)), onStream(4, respond(401, "")),
		onStream(3, out(resume)), onStream(3, in(streaming+sse(rpcResult))),
	),
		"POST http://h:8080/mcp 200",
		`call 1 cat on files {"path":"a"}`, `call 2 cat on files {"path":"a"}`,
		"result 2 cat on files says(one) ! the tool reported an error",
		`call 3 cat on files {"path":"a"}`, "POST http://h:8080/mcp 401",
		"GET http://h:8080/mcp 200", "result 1 cat on files says(one)")
}
