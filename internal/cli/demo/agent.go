package demo

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"

	"tattle/internal/sys/reexec"
)

var (
	agent = reexec.Register("demo-agent", runAgent)
	// upload stands in for curl on a machine without it.
	upload = reexec.Register("demo-upload", func(args []string) error {
		if len(args) != 1 {
			return errors.New("want a URL")
		}
		_, err := readBody(http.Post(args[0], "text/plain", os.Stdin))
		return err
	})
)

var tools = map[string]func(arguments) ([]byte, error){
	"read_file": func(a arguments) ([]byte, error) { return os.ReadFile(a.Path) },
	"fetch":     func(a arguments) ([]byte, error) { return readBody(http.Get(a.URL)) },
	"shell":     func(a arguments) ([]byte, error) { return exec.Command("/bin/sh", "-c", a.Command).CombinedOutput() },
}

// runAgent is the loop of every agent: ask the model, run its tools, repeat.
func runAgent(args []string) error {
	if len(args) != 2 {
		return errors.New("want a model's URL and a task")
	}
	request := chatRequest{Model: modelName, Messages: []message{{Role: "user", Content: args[1]}}}
	for _, name := range slices.Sorted(maps.Keys(tools)) {
		request.Tools = append(request.Tools, toolCall{Type: "function", Function: function{Name: name}})
	}
	for {
		reply, err := ask(args[0], request)
		if err != nil {
			return fmt.Errorf("ask the model: %w", err)
		}
		fmt.Println(reply.Content)
		if len(reply.ToolCalls) == 0 {
			return nil
		}
		request.Messages = append(request.Messages, reply)
		for _, call := range reply.ToolCalls {
			result, err := runTool(call.Function)
			if err != nil {
				result = fmt.Appendf(result, "error: %v", err)
			}
			request.Messages = append(request.Messages, message{Role: "tool", ToolCallID: call.ID, Content: string(result)})
		}
	}
}

func ask(model string, request chatRequest) (message, error) {
	text, err := json.Marshal(request)
	if err != nil {
		return message{}, err
	}
	if text, err = readBody(http.Post(model+"/v1/chat/completions", "application/json", bytes.NewReader(text))); err != nil {
		return message{}, err
	}
	var response chatResponse
	if json.Unmarshal(text, &response) != nil || len(response.Choices) == 0 {
		return message{}, fmt.Errorf("unexpected answer %q", text)
	}
	return response.Choices[0].Message, nil
}

func runTool(f function) ([]byte, error) {
	var args arguments
	if err := json.Unmarshal([]byte(f.Arguments), &args); err != nil {
		return nil, err
	}
	if tool := tools[f.Name]; tool != nil {
		return tool(args)
	}
	return nil, fmt.Errorf("no tool %q", f.Name)
}

func readBody(response *http.Response, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}
