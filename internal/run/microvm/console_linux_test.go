package microvm

import (
	"io"
	"strings"
	"testing"
)

func TestLastLines(t *testing.T) {
	for _, c := range []struct{ name, console, want string }{
		{"only the last eight", "0\n1\n2\n3\n4\n5\n6\n7\n8\n", "1\n2\n3\n4\n5\n6\n7\n8"},
		{"no register dump", "cause\r\nKernel panic\r\nRAX: 0\r\n", "cause\nKernel panic"},
		{"no debug log", "cause\r\n" + strings.Repeat("time=now level=DEBUG msg=x\r\n", 9), "cause"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var console tailBuffer
			_, _ = io.WriteString(&console, c.console)
			if got := console.lastLines(); got != c.want {
				t.Errorf("lastLines: got %q, want %q", got, c.want)
			}
		})
	}
}
