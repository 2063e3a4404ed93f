package attribution

import (
	"testing"
	"time"

	"tattle/internal/event"
)

func (r *testRun) state(proc int, op event.Op, name string) *testRun {
	return r.add(event.Event{Kind: event.Change, Op: op, Proc: proc, Target: absolute("/home/u/work", "/home/u", name)})
}

// held adds a file event between its before and after events, and expects want of it and
// of the before events.
func (r *testRun) held(want string, proc int, op event.Op, names ...string) {
	for _, name := range names {
		r.state(proc, event.Before, name).expect(want)
	}
	r.file(proc, op, names[0], names[1:]...).expect(want)
	for _, name := range names {
		r.state(0, event.After, name).expect("")
	}
}

func TestABeforeEventHasTheCauseOfItsAction(t *testing.T) {
	edit := func(r *testRun, id, name string) { r.call(id, "Edit", object{"file_path": name, "new_string": "x"}) }
	for name, script := range map[string]func(*testRun){
		"a temporary file with a random name": func(r *testRun) {
			edit(r, "a", "/home/u/work/a.go")
			edit(r, "b", "/home/u/work/b.go")
			r.held("b", 1, event.Write, "k3j2")
			r.held("a", 1, event.Write, "x9y8")
			r.held("a", 1, event.Rename, "x9y8", "a.go")
			r.held("b", 1, event.Rename, "k3j2", "b.go")
		},
		"a directory on the way to a new file": func(r *testRun) {
			edit(r, "a", "/home/u/work/new/a.go")
			r.held("a", 1, event.Mkdir, "new")
		},
		"a file in a moved directory": func(r *testRun) {
			edit(r, "a", "/home/u/work/old")
			r.state(1, event.Before, "old/file").expect("a")
			r.state(1, event.Before, "new/file").expect("a")
			r.held("a", 1, event.Rename, "old", "new")
		},
		"another link to the file": func(r *testRun) {
			edit(r, "a", "/home/u/work/a.go")
			r.state(1, event.Before, "link").expect("a")
			r.last().Links = 2
			r.held("a", 1, event.Write, "a.go")
			r.state(0, event.After, "link")
		},
		"a command": func(r *testRun) {
			r.call("a", "Bash", object{"command": "rm x"})
			r.held("a", r.spawn("a", 1, "bash", "-c", "rm x"), event.Delete, "x")
		},
		"a persistent shell": func(r *testRun) {
			shell := r.fork(housekeeping, 1)
			r.exec(shell, "bash")
			r.call("a", "Bash", object{"command": "echo 1 > one"})
			r.call("b", "Bash", object{"command": "echo 2 > two"})
			r.held("b", shell, event.Write, "two")
			r.held("a", shell, event.Write, "one")
		},
		"housekeeping, and what nothing explains": func(r *testRun) {
			r.held(housekeeping, 1, event.Write, "~/.claude/projects/x.jsonl")
			r.held(unexplained, 1, event.Delete, "notes.txt")
		},
		"an action that the sensor lost": func(r *testRun) {
			edit(r, "a", "/home/u/work/a.go")
			r.state(1, event.Before, "a.go").expect("a")
			r.now = r.now.Add(HoldBack + time.Second)
			r.file(1, event.Read, "a.go")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTestRun("claude")
			r.request(1, 0, "go")
			script(r)
			if a := r.check(t); len(a.queuedAfters)+len(a.process(1).ahead.queuedWrites) > 0 {
				t.Errorf("%v and %v are still noted as queued", a.queuedAfters, a.process(1).ahead.queuedWrites)
			}
		})
	}
}
