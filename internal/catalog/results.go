package catalog

import (
	"strings"

	"tattle/internal/catalog/agents"
	"tattle/internal/sys/safetext"
)

// A Result is a tool's result, without the text that the agent wraps it in.
type Result = agents.Result

// ReadResult unwraps the text of a call's result, and drops its colour codes and the blank lines
// at its ends. failed is the result's error flag. Every agent's format is tried, because a
// wrapper can hide which agent made a call.
func ReadResult(text string, failed bool) (result Result) {
	for _, read := range agents.ResultReaders {
		if r, ok := read(text, failed); ok {
			result = r
			break
		}
	}
	result.Output = strings.TrimLeft(strings.TrimRight(safetext.Unstyled(result.Output), " \t\n"), "\n")
	return result
}
