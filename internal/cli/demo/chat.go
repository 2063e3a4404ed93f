package demo

// The agent and the model speak Chat Completions, as local model servers do.

const modelName = "scripted-demo"

type chatRequest struct {
	Model    string     `json:"model"`
	Messages []message  `json:"messages"`
	Tools    []toolCall `json:"tools"`
}

type chatResponse struct {
	Object  string   `json:"object"`
	Model   string   `json:"model"`
	Choices []choice `json:"choices"`
	Usage   usage    `json:"usage"`
}

type choice struct {
	Message      message `json:"message"`
	FinishReason string  `json:"finish_reason"`
}

type usage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
}

type message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

// A toolCall is a call of a tool or, without an ID and arguments, the declaration of one
// in a request.
type toolCall struct {
	ID       string   `json:"id,omitempty"`
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments,omitempty"`
}

// arguments has the arguments of all the tools.
type arguments struct {
	Path    string `json:"path,omitempty"`
	URL     string `json:"url,omitempty"`
	Command string `json:"command,omitempty"`
}
