package microvm

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
)

// A tailBuffer keeps the last 16 KiB that are written to it. It is safe for concurrent use.
type tailBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (t *tailBuffer) Write(p []byte) (int, error) {
	const size = 16 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-size):]
	return len(p), nil
}

func (t *tailBuffer) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ReplaceAll(string(t.text), "\r", "")
}

// isDebugLine reports whether a console line is from the debug log of a guest process.
func isDebugLine(line string) bool {
	return strings.HasPrefix(line, "time=") && strings.Contains(line, " level=DEBUG ")
}

// logDebugLines copies the guest's debug log from its console to the host's.
func (t *tailBuffer) logDebugLines() {
	for line := range strings.SplitSeq(t.String(), "\n") {
		if isDebugLine(line) {
			slog.Debug("guest", "line", line)
		}
	}
}

// lastLines returns the console lines that best explain a failure. After a kernel panic,
// those are the lines up to the panic, without the register dump that follows it.
func (t *tailBuffer) lastLines() string {
	const maxLines = 8
	lines := slices.DeleteFunc(strings.Split(strings.TrimSpace(t.String()), "\n"), isDebugLine)
	for i, line := range lines {
		if strings.Contains(line, "Kernel panic") {
			lines = lines[:i+1]
			break
		}
	}
	return strings.Join(lines[max(0, len(lines)-maxLines):], "\n")
}
