package llm

import "tattle/internal/event"

// readOllama reads a whole response of /api/chat or /api/generate, or one line
// of its stream. A call always arrives in one piece.
func (r *reply) readOllama(body object) {
	r.setIdentity(body["id"], body["model"])
	message := body["message"]
	r.write(&r.text, message.Get("content").Str+body["response"].Str)
	r.write(&r.thinking, message.Get("thinking").Str+body["thinking"].Str)
	for c := range elements(message.Get("tool_calls")) {
		r.emitCall(chatCall(c))
	}
	if r.finished = body["done"].Bool(); r.finished {
		r.setStop(body["done_reason"])
		r.usage = &event.Usage{Input: tokenCount(body["prompt_eval_count"]), Output: tokenCount(body["eval_count"])}
	}
}
