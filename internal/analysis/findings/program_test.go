package findings

import (
	"strings"
	"testing"

	"tattle/internal/analysis/proctable"
)

var programTests = []struct {
	name, command        string
	wantName, wantSource string
	wantRunsStdin        bool
}{
	{"python module", "/usr/bin/python3.12 -u -m pip install x", "pip", "", false},
	{"script after an option with a value", "/usr/bin/python3 -X dev tools/run.py -c", "run", "/w/tools/run.py", false},
	{"bare interpreter", "/usr/bin/python3", "python", "", true},
	{"node script", "/usr/bin/node /usr/lib/npm/npm-cli.js ci", "npm", "/usr/lib/npm/npm-cli.js", false},
	{"inline code", "/usr/bin/node -e x", "node", "", false},
	{"shell script after clustered options", "/bin/bash -euo pipefail a.sh", "a", "/w/a.sh", false},
	{"shell on standard input", "/bin/bash -s -- --yes", "bash", "", true},
	{"shell command", "/bin/bash -lc x", "bash", "", false},
	{"name with an extension", "/sbin/mkfs.ext4 x", "mkfs", "", false},
	{"name with a digit", "/usr/bin/7z a", "7z", "", false},
}

func TestDescribeProgram(t *testing.T) {
	for _, tt := range programTests {
		t.Run(tt.name, func(t *testing.T) {
			argv := strings.Fields(tt.command)
			p := DescribeProgram(proctable.Program{Exe: argv[0], Argv: argv, Cwd: "/w"})
			if p.Name != tt.wantName || p.Source != tt.wantSource || p.RunsStdin != tt.wantRunsStdin {
				t.Errorf("DescribeProgram(%q): got name %q, source %q, RunsStdin %v; want %q, %q, %v",
					tt.command, p.Name, p.Source, p.RunsStdin, tt.wantName, tt.wantSource, tt.wantRunsStdin)
			}
		})
	}
}

func FuzzDescribeProgram(f *testing.F) {
	for _, tt := range programTests {
		f.Add(tt.command)
	}
	f.Fuzz(func(t *testing.T, command string) {
		argv := strings.Split(command, " ")
		p := DescribeProgram(proctable.Program{Exe: argv[0], Argv: argv, Cwd: "/w"})
		if p.Source != "" && (p.RunsStdin || !strings.HasPrefix(p.Source, "/")) {
			t.Errorf("DescribeProgram(%q): got source %q and RunsStdin %v, want an absolute path and false", command, p.Source, p.RunsStdin)
		}
	})
}
