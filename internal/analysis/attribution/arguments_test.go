package attribution

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestReadArguments(t *testing.T) {
	const patch = "*** Begin Patch\n*** Update File: a.go\n*** Move to: b.go\n*** End Patch"
	type object = map[string]any
	for _, c := range []struct {
		arguments any
		want      string
	}{
		{object{"command": " ls\n", "description": "List"}, `["ls"] [] false`},
		{object{"command": []string{"bash", "-lc", "ls | wc"}, "workdir": "/w"}, `["ls | wc"] [] false`},
		{object{"command": []string{"cat", "a b"}}, `["cat 'a b'"] [] false`},
		{object{"filePath": "a", "content": patch}, `[] ["a"] false`},
		{object{"edits": []object{{"file_path": "a"}, {"file_path": "b"}}}, `[] ["a" "b"] false`},
		{patch, `[] ["a.go" "b.go"] false`},
		{`await tools.exec_command({cmd: 'echo \'a\'\n'}); tools.exec_command({"cmd":"pwd"})`, `["echo 'a'" "pwd"] [] false`},
		{"tools.apply_patch(`" + patch + "`)", `[] ["a.go" "b.go"] false`},
		{"tools.exec_command({cmd: `rm ${f}`})", `["rm ${f}"] [] true`},
		{`tools.exec_command({cmd: "rm " + f})`, `["rm"] [] true`},
		{`tools.exec_command({cmd})`, `[] [] true`},
		{nil, `[] [] false`},
	} {
		raw, _ := json.Marshal(c.arguments)
		r := ReadArguments(raw)
		if got := fmt.Sprintf("%q %q %v", r.Commands, r.Paths, r.computed); got != c.want {
			t.Errorf("%s: commands, paths and computed are %s, want %s", raw, got, c.want)
		}
	}
}

func FuzzReadArguments(f *testing.F) {
	f.Add(`tools.exec_command({cmd: "a\x4\u{1F600}\'"})`)
	f.Add(`{"command": ["sh", "-c", 1], "path": {"file": ""}}`)
	f.Fuzz(func(t *testing.T, text string) {
		code, _ := json.Marshal(text)
		for _, raw := range [][]byte{code, []byte(text)} {
			for _, command := range ReadArguments(raw).Commands {
				if command == "" {
					t.Errorf("%s gave an empty command", raw)
				}
			}
		}
	})
}
