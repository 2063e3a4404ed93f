package catalog

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestReadArguments(t *testing.T) {
	const patch = "*** Begin Patch\n*** Update File: a.go\n*** Move to: b.go\n*** End Patch"
	type (
		object = map[string]any
		list   = []string
	)
	for _, tt := range []struct {
		name      string
		arguments any
		want      Arguments
	}{
		{"a command", object{"command": " ls\n", "description": "List"}, Arguments{Commands: list{"ls"}, Texts: list{"List"}}},
		{"a shell's argv", object{"command": list{"bash", "-lc", "ls | wc"}, "workdir": "/w"}, Arguments{Commands: list{"ls | wc"}, Texts: list{"/w"}}},
		{"another argv", object{"command": list{"cat", "a b"}}, Arguments{Commands: list{"cat 'a b'"}}},
		{"several commands", object{"commands": list{"ls", "pwd"}}, Arguments{Commands: list{"ls", "pwd"}}},
		{"a name from an agent's file", object{"chars": "ls\n"}, Arguments{Commands: list{"ls"}}},
		{"a patch as content", object{"filePath": "a", "content": patch}, Arguments{Paths: list{"a"}, Texts: list{patch}, Writes: true}},
		{"nested paths", object{"edits": []object{{"file_path": "a"}, {"file_path": "b"}}}, Arguments{Paths: list{"a", "b"}}},
		{"a prompt", object{"prompt": "Look around"}, Arguments{Prompts: list{"Look around"}}},
		{"a patch", patch, Arguments{Paths: list{"a.go", "b.go"}, Texts: list{patch}, Writes: true}},
		{"a script", `await tools.exec_command({cmd: 'echo \'a\'\n'}); tools.exec_command({"cmd":"pwd"})`, Arguments{Commands: list{"echo 'a'", "pwd"}, Script: true}},
		{"a patch in a script", "tools.apply_patch(`" + patch + "`)", Arguments{Paths: list{"a.go", "b.go"}, Texts: list{patch}, Writes: true, Script: true}},
		{"interpolation", "tools.exec_command({cmd: `rm ${f}`})", Arguments{Commands: list{"rm ${f}"}, Script: true, Computed: true}},
		{"concatenation", `tools.exec_command({cmd: "rm " + f})`, Arguments{Commands: list{"rm"}, Script: true, Computed: true}},
		{"a variable", `tools.exec_command({cmd})`, Arguments{Script: true, Computed: true}},
		{"null", nil, Arguments{}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			raw, _ := json.Marshal(tt.arguments)
			if diff := cmp.Diff(tt.want, ReadArguments(raw)); diff != "" {
				t.Errorf("ReadArguments(%s) mismatch (-want +got):\n%s", raw, diff)
			}
		})
	}
}

func FuzzReadArguments(f *testing.F) {
	f.Add(`tools.exec_command({cmd: "a\x4\u{1F600}\'"})`)
	f.Add(`{"command": ["sh", "-c", 1], "path": {"file": ""}}`)
	f.Fuzz(func(t *testing.T, text string) {
		quoted, _ := json.Marshal(text)
		for _, raw := range [][]byte{quoted, []byte(text)} {
			if got := ReadArguments(raw).Commands; slices.Contains(got, "") {
				t.Errorf("ReadArguments(%s).Commands = %q, want no empty command", raw, got)
			}
		}
	})
}
