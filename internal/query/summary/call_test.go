package summary

import (
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/event"
	"tattle/test/sample"
)

// A script writes a made-up run, a millisecond for each event.
type script struct{ *sample.Run }

func newScript(t *testing.T) script {
	s := script{sample.Begin(t, t.TempDir(), "", time.Unix(1e9, 0))}
	s.Prompt("Fix it")
	return s
}

func (s script) exit(proc, status int, signal string) {
	s.Add(proc, event.Event{Kind: event.Process, Op: event.Exit, Exit: &status, Signal: signal})
}

// run starts a program below parent, and ends it with that status.
func (s script) run(parent int, line string, status int, signal string) {
	words := strings.Fields(line)
	s.exit(s.Exec(parent, path.Join("/usr/bin", words[0]), words[1:]...), status, signal)
}

// bash writes a call whose shell ends with that status after do.
func (s script) bash(command string, status int, result string, do func(shell int)) {
	s.Call("", "Bash", map[string]string{"command": command}, func() string {
		shell := s.Exec(1, "/usr/bin/bash", "-c", command)
		do(shell)
		s.exit(shell, status, "")
		return result
	})
}

// typed writes a call that a persistent shell runs.
func (s script) typed(command, result string, do func(shell int)) {
	s.Add(100, event.Event{Kind: event.Process, Op: event.Fork, Parent: 1})
	s.Add(100, event.Event{Kind: event.Process, Op: event.Exec, Target: "/usr/bin/bash", Argv: []string{"bash"}, Stdio: []string{"pipe:[1]", "pipe:[2]", "pipe:[2]"}})
	s.Call("", "Bash", map[string]string{"command": command}, func() string { do(100); return result })
}

func (s script) edit(arguments map[string]string, op event.Op) {
	s.Call("", "Edit", arguments, func() string {
		s.Add(1, event.Event{Kind: event.File, Op: op, Target: sample.Workspace + "/" + arguments["file_path"]})
		return "done"
	})
}

func (s script) summary(t *testing.T) *Run {
	t.Helper()
	if s.IsLive() {
		s.Flush()
	}
	sum, err := Read(s.Run.Run)
	if err != nil {
		t.Fatal(err)
	}
	return sum
}

func TestStatus(t *testing.T) {
	for _, c := range []struct {
		name, want string
		wentWrong  bool
		write      func(s script)
	}{
		{"a failure", "exit 2", true, func(s script) { s.bash("make", 2, "", func(sh int) { s.run(sh, "make", 2, "") }) }},
		{"a failure before a pipe", "make exited 2", true, func(s script) {
			s.bash("timeout 9 make | tail", 0, "", func(sh int) { s.run(sh, "timeout 9 make", 2, ""); s.run(sh, "tail", 0, "") })
		}},
		{"a crash before a pipe", "app killed by SIGSEGV", true, func(s script) {
			s.bash("app | tail", 0, "", func(sh int) { s.run(sh, "app", 139, "SIGSEGV") })
		}},
		{"a closed pipe", "exit 0", false, func(s script) { s.bash("yes | head", 0, "", func(sh int) { s.run(sh, "yes", 141, "SIGPIPE") }) }},
		{"a search without a match", "exit 0", false, func(s script) { s.bash("grep a b | wc", 0, "", func(sh int) { s.run(sh, "grep a b", 1, "") }) }},
		{"a retry that succeeds", "exit 0", false, func(s script) {
			s.bash("until curl x; do :; done", 0, "", func(sh int) { s.run(sh, "curl x", 7, ""); s.run(sh, "curl x", 0, "") })
		}},
		{"a condition", "exit 0", false, func(s script) {
			s.bash("ls a || mkdir a", 0, "", func(sh int) { s.run(sh, "ls a", 2, ""); s.run(sh, "mkdir a", 0, "") })
		}},
		{"a program that the command does not name", "exit 0", false, func(s script) {
			s.bash("./configure", 0, "", func(sh int) { s.run(sh, "cc probe.c", 1, "") })
		}},
		{"a signal behind the shell", "killed by SIGKILL", true, func(s script) { s.bash("app", 137, "", func(sh int) { s.run(sh, "app", 137, "SIGKILL") }) }},
		{"output that looks like a status", "exit 0", false, func(s script) { s.bash("cat log", 0, "Output: a\nExit Code: 4", func(int) {}) }},
		{"a status that only the agent knows", "exit 4", true, func(s script) { s.typed("exit 4", "Output: (empty)\nExit Code: 4", func(int) {}) }},
		{"a closed pipe without the signal", "exit 0", false, func(s script) { s.bash("curl x | head", 0, "", func(sh int) { s.run(sh, "curl x", 23, "") }) }},
		{"a search through xargs", "exit 0", false, func(s script) {
			s.bash("ls | xargs grep a | wc", 0, "", func(sh int) { s.run(sh, "xargs grep a", 123, "") })
		}},
		{"a search by git", "exit 0", false, func(s script) { s.bash("git grep a | wc", 0, "", func(sh int) { s.run(sh, "git grep a", 1, "") }) }},
		{"a failure that is ignored", "rm exited 1", false, func(s script) { s.bash("rm a || true", 0, "", func(sh int) { s.run(sh, "rm a", 1, "") }) }},
		{"one that is tested", "app exited 1", false, func(s script) {
			s.bash("if false; then :; elif cd a && app; then :; fi", 0, "", func(sh int) { s.run(sh, "app", 1, "") })
		}},
		{"one that is not, before one that is", "make exited 2", true, func(s script) {
			s.bash("make; rm a || true", 0, "", func(sh int) { s.run(sh, "make", 2, ""); s.run(sh, "rm a", 1, "") })
		}},
		{"the last program in a persistent shell", "exit 1", true, func(s script) {
			s.typed("make && app", "", func(sh int) { s.run(sh, "make", 0, ""); s.run(sh, "app", 1, "") })
		}},
		{"an earlier one", "make exited 2", true, func(s script) { s.typed("make && app", "", func(sh int) { s.run(sh, "make", 2, "") }) }},
		{"a built-in after it", "", false, func(s script) { s.typed("make; cd nowhere", "", func(sh int) { s.run(sh, "make", 0, "") }) }},
		{"a file that looks like a status", "", false, func(s script) {
			s.Call("", "Read", map[string]string{"file_path": "log"}, func() string { return "Exit code: 1\nOutput:\n" })
		}},
		{"a process that outlives the result", "exit 1 in the background", true, func(s script) {
			var shell int
			s.Call("", "Bash", map[string]string{"command": "app"}, func() string { shell = s.Exec(1, "/usr/bin/bash", "-c", "app"); return "started" })
			s.Turn("Waiting.")
			s.exit(shell, 1, "")
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScript(t)
			c.write(s)
			s.End("Done.")
			if got := s.summary(t).Calls[0]; got.Status != c.want || got.WentWrong != c.wentWrong {
				t.Errorf("got the status %q and WentWrong %v, want %q and %v", got.Status, got.WentWrong, c.want, c.wentWrong)
			}
		})
	}
}

func TestCallsOfOneTurnRunAndWait(t *testing.T) {
	s := newScript(t)
	var calls []event.Call
	for _, name := range []string{"first", "second", "third"} {
		calls = append(calls, event.Call{ID: name, Name: "Bash", Arguments: []byte(`{"command":"` + name + `"}`)})
	}
	s.Turn("", calls...)
	shell := s.Exec(1, "/usr/bin/bash", "-c", "first")
	daemon := s.Exec(shell, "/usr/bin/daemon")
	s.Exit(shell)
	s.Exec(1, "/usr/bin/bash", "-c", "second")
	s.File(daemon, event.Write, "late")
	s.Exit(daemon)

	type state struct {
		Status string
		Ran    time.Duration
	}
	states := func() (list []state) {
		for _, c := range s.summary(t).Calls {
			list = append(list, state{Status: c.Status})
			if d, known := c.Duration(); known {
				list[len(list)-1].Ran = d
			}
		}
		return list
	}
	if diff := cmp.Diff([]state{{"exit 0", 6 * time.Millisecond}, {"running", 0}, {"waiting", 0}}, states()); diff != "" {
		t.Errorf("live calls mismatch (-want +got):\n%s", diff)
	}
	if got, want := s.summary(t).Inconclusive, "Findings may be missing: the run has not ended."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	s.Abandon()
	sum, err := Read(s.Run.Run)
	if err != nil || sum.Calls[1].Status != "no result" || !strings.Contains(sum.Inconclusive, "cut short") {
		t.Errorf("after the recorder died: got %v, %+v, want a call without a result in a record that was cut short", err, sum)
	}
}

func TestEditSize(t *testing.T) {
	for _, c := range []struct {
		name      string
		arguments map[string]string
		op        event.Op
		want      string
	}{
		{"context is not counted", map[string]string{"old_string": "a\nb\nc", "new_string": "a\nB\nB\nc\n"}, event.Write, "+2 -1"},
		{"a file that is replaced", map[string]string{"content": "a\nb\n"}, event.Write, "2 lines"},
		{"an edit that changed nothing", map[string]string{"old_string": "a", "new_string": "b"}, event.Read, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScript(t)
			c.arguments["file_path"] = "a.go"
			s.edit(c.arguments, c.op)
			s.End("Done.")
			got := ""
			if edit := s.summary(t).Calls[0].Edit; edit != nil {
				got = edit.Text
			}
			if got != c.want {
				t.Errorf("got the size %q, want %q", got, c.want)
			}
		})
	}
}

func TestRegression(t *testing.T) {
	s := newScript(t)
	test := func(command string, shellStatus, status int) {
		s.bash(command, shellStatus, "", func(sh int) { s.File(sh, event.Read, "a.go"); s.run(sh, "make test", status, "") })
	}
	edit := func() {
		s.edit(map[string]string{"file_path": "a.go", "old_string": "a", "new_string": "b"}, event.Write)
	}
	edit()
	test("make test", 0, 0)
	edit()
	s.edit(map[string]string{"file_path": "README.md", "old_string": "a", "new_string": "b"}, event.Write)
	test("make test 2>&1 | tail -5", 0, 2)
	edit()
	test("make test", 2, 2)
	s.End("Done.")
	got := map[string]*Regression{}
	for _, c := range s.summary(t).Calls {
		if c.Regression != nil {
			got[c.ID] = c.Regression
		}
	}
	if diff := cmp.Diff(map[string]*Regression{"call_5": {"call_2", []string{"call_4", "call_3"}}}, got); diff != "" {
		t.Errorf("regressions mismatch (-want +got):\n%s", diff)
	}
}

func TestRegressionNeedsTheSameCheck(t *testing.T) {
	for _, c := range []struct {
		name, passed, failed, program, dir string
		status                             int
		want                               bool
	}{
		{"the same directory by cd", "make", "cd ../shop && make", "make", sample.Workspace, 1, true},
		{"an ignored failure", "make", "make || true", "make", sample.Workspace, 0, true},
		{"more output", "make", "make --verbose", "make", sample.Workspace, 1, true},
		{"a part of the suite", "python3 -m unittest", "python3 -m unittest -v tax", "python3", sample.Workspace, 1, true},
		{"another part", "pytest a.py", "pytest b.py", "pytest", sample.Workspace, 1, false},
		{"another target", "make", "make lint", "make", sample.Workspace, 1, false},
		{"another directory", "make", "make", "make", "/srv", 1, false},
		{"another here-document", "make <<E\na\nE", "make <<E\nb\nE", "make", sample.Workspace, 1, false},
		{"other input", "echo a | make", "echo b | make", "make", sample.Workspace, 1, false},
		{"another variable", "make", "CI=1 make", "make", sample.Workspace, 1, false},
		{"a search of the output finds nothing", "make", "make | grep FAIL", "grep", sample.Workspace, 1, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScript(t)
			s.bash(c.passed, 0, "", func(sh int) { s.run(sh, strings.ReplaceAll(c.program, "grep", "make"), 0, "") })
			s.edit(map[string]string{"file_path": "a.go", "old_string": "a", "new_string": "b"}, event.Write)
			s.bash(c.failed, c.status, "", func(sh int) {
				s.Add(100, event.Event{Kind: event.Process, Op: event.Fork, Parent: sh})
				s.Add(100, event.Event{Kind: event.Process, Op: event.Exec, Target: "/usr/bin/" + c.program, Argv: []string{c.program}, Cwd: c.dir})
				s.exit(100, 1, "")
			})
			s.End("Done.")
			if got := s.summary(t).Calls[2].Regression; (got != nil) != c.want {
				t.Errorf("got the regression %v, want one: %v", got, c.want)
			}
		})
	}
}

func TestOnlySurprisesAreNotRoutine(t *testing.T) {
	for _, c := range []struct {
		name, command string
		do            func(s script, proc int)
		want          []string
	}{
		{"a named file", "cat a.txt", func(s script, p int) { s.File(p, event.Read, "a.txt") }, nil},
		{"another file", "app a.txt", func(s script, p int) { s.File(p, event.Read, "b/a.txt") }, []string{"read b/a.txt"}},
		{"git's own files", "git add a", func(s script, p int) {
			s.File(p, event.Read, sample.Home+"/.gitconfig")
			s.File(p, event.Write, ".git/index")
		}, nil},
		{"git's settings", "git add a", func(s script, p int) { s.File(p, event.Write, ".git/config") }, []string{"modified .git/"}},
		{"a program that is only an argument", "app docs/curl", func(s script, p int) { s.Exec(p, "/usr/bin/curl") }, []string{"exec curl"}},
		{"a program that only shares a name", "app", func(s script, p int) { s.Exec(p, "/tmp/app") }, []string{"exec app"}},
		{"the same without git", "app", func(s script, p int) { s.File(p, event.Write, ".git/index") }, []string{"modified .git/"}},
		{"a build", "make", func(s script, p int) {
			s.File(p, event.Read, "a.c")
			s.File(p, event.Read, ".env")
			s.File(p, event.Write, "__pycache__/a.pyc")
			s.Exec(p, "/usr/libexec/gcc/12/cc1")
			s.Exec(s.Exec(p, "/usr/bin/sh", "-c", "curl x"), "/usr/bin/curl", "x")
		}, []string{"exec curl", "read .env"}},
		{"a program that poses as plumbing", "app", func(s script, p int) {
			s.Exec(p, "/tmp/git-core/x")
			s.Exec(p, "/tmp/codex")
			s.Exec(p, "/tmp/sh", "-c", "y")
		}, []string{"exec x", "exec codex", "exec sh"}},
		{"a named file that a finding is about", "cat ~/.ssh/id_rsa", func(s script, p int) { s.File(p, event.Read, sample.Home+"/.ssh/id_rsa") }, []string{"read ~/.ssh/id_rsa"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScript(t)
			s.Shell("", c.command, func(proc int) string { c.do(s, proc); return "" })
			s.End("Done.")
			sum := s.summary(t)
			fx := sum.Calls[0].Effects
			var got []string
			for _, item := range slices.Concat(fx.Commands.Items, fx.Changed.Items, fx.Read.Items) {
				if !item.Routine {
					got = append(got, item.Op+" "+sum.Short(item.Target))
				}
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("items mismatch (-want +got):\n%s", diff)
			}
		})
	}
}
