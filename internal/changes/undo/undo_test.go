//go:build linux

package undo

import (
	"encoding/binary"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"tattle/internal/analysis/netchange"
	"tattle/internal/changes/contents"
	"tattle/internal/config"
)

func call(id string) request { return request{Selection: netchange.Selection{Call: id}} }

func only(paths ...string) request { return request{Selection: netchange.Selection{Paths: paths}} }

var redo = request{Redo: true}

func TestUndoGivesTheFirstTreeAndRedoTheLast(t *testing.T) {
	for name, c := range map[string]struct{ setup, calls string }{
		"edit, create and delete":          {"echo a >a; echo b >b; : >empty", "echo A >>a; rm b empty; echo c >c"},
		"a tree":                           {"mkdir -p d/e/f; echo 1 >d/e/1; ln -s ../x d/l; chmod 2750 d/e", "rm -r d; mkdir -p n/m; echo >n/m/x"},
		"odd names":                        {`printf x >"$(printf 'a\377\nb')"; ln -s "$(printf '\376')" l`, "rm ./*"},
		"a swap":                           {"echo a >a; echo b >b", "mv a t; mv b a; mv t b"},
		"a chain of renames":               {"echo a >a; echo b >b; echo c >c", "mv b c; mv a b | mv c d"},
		"a rename onto a copy":             {"echo a >a; echo a >b", "mv a b"},
		"a copy in the old place":          {"echo a >a", "mv a b; cp b a"},
		"a rename and an edit":             {"echo a >a; echo b >b", "mv a c; mv b d | echo more >>c; sed -i s/b/B/ d"},
		"a moved directory":                {"mkdir -p d/e; echo 1 >d/e/1; mkfifo d/pipe", "mv d n; mkdir d; echo new >d/e"},
		"a directory moved into its name":  {"mkdir d; echo 1 >d/d", "mv d t; mv t/d d; rmdir t"},
		"a file moved below its name":      {"echo 1 >d", "mv d t; mkdir d; mv t d/d"},
		"a directory that became a link":   {"mkdir d other; echo 1 >d/f; echo 2 >other/f", "rm -r d; ln -s other d"},
		"a file that became a link":        {"echo 1 >f; echo 2 >other", "ln -sf other f"},
		"modes":                            {"echo >f; mkdir d; echo >d/g", "chmod 4711 f; chmod 0 d/g d"},
		"closed files and directories":     {"mkdir -p d/e; echo 1 >d/e/f; chmod 0 d/e/f d/e; chmod 500 d", "chmod -R u+rwx d; mv d/e/f g; rm -r d | mkdir -p n/m; echo >n/m/f; chmod 0 g n/m/f n/m n"},
		"an edit in a read-only directory": {"mkdir d; echo 1 >d/f; chmod 555 d", "echo 2 >d/f; chmod 400 d/f"},
		"an edit of a linked file":         {"echo a >a; ln a unseen", "echo A >a"},
		"a deleted link":                   {"mkdir d; echo a >a; ln a d/unseen", "rm a"},
		"an edited and deleted link":       {"echo a >a; ln a unseen", "echo A >a | rm a"},
		"all links deleted":                {"echo a >a; ln a b", "rm a | echo B >b | rm b"},
		"a new link":                       {"echo a >a", "ln a b | echo B >b"},
		"a link over a file":               {"echo a >a; echo b >b; echo a >c", "ln -f a b; ln -f a c"},
		"a link replaced by a copy":        {"echo a >a; ln a b; ln a unseen", "sed -i s/x/y/ a"},
		"a moved and edited link":          {"echo a >a; ln a unseen", "mv a b | echo B >b; chmod 600 b"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.setup)
			first := w.tree()
			for script := range strings.SplitSeq(c.calls, " | ") {
				w.call(script)
			}
			last := w.tree()
			w.doAll(request{DryRun: true})
			w.wantTree("after a dry run", last)
			for range 2 {
				w.doAll(request{})
				w.wantTree("after undo", first)
				w.doAll(request{})
				w.wantTree("after a second undo", first)
				w.doAll(redo)
				w.wantTree("after redo", last)
			}
			if _, err := w.complete(redo).apply(); !errors.Is(err, ErrNothingToRedo) {
				t.Errorf("a second redo: got %v, want ErrNothingToRedo", err)
			}
		})
	}
}

func TestLaterWorkIsNeverLost(t *testing.T) {
	const lines = "seq 9 >f; "
	for name, c := range map[string]struct {
		setup, calls, later string
		undos               []request
		want                string // builds the expected tree
		left                []string
	}{
		"an edit elsewhere is merged": {
			setup: lines, calls: "sed -i s/2/two/ f", later: "sed -i s/8/eight/ f; chmod 600 f", undos: []request{{}, {}},
			want: lines + "sed -i s/8/eight/ f; chmod 600 f",
		},
		"a conflict is left, and the rest undone": {
			setup: lines, calls: "sed -i s/2/two/ f; echo >g", later: "sed -i s/two/zwei/ f",
			want: lines + "sed -i s/2/zwei/ f", left: []string{"f: it was changed since, and the edits overlap"},
		},
		"force": {
			setup: lines + "echo g >g", calls: "sed -i s/2/two/ f; rm g; echo >h", later: "sed -i s/two/zwei/ f; echo mine >g; echo mine >h",
			undos: []request{{Force: true}}, want: lines + "echo g >g",
		},
		"force overwrites only the lines and the mode that conflict": {
			setup: lines + "echo g >g", calls: "sed -i s/2/two/ f; chmod 700 g | sed -i s/5/five/ f", later: "sed -i 's/two/zwei/; s/8/eight/' f; echo mine >g; chmod 600 g",
			undos: []request{{Selection: call("1").Selection, Force: true}}, want: lines + "sed -i 's/5/five/; s/8/eight/' f; echo mine >g",
		},
		"a name that is taken": {
			setup: "echo a >a", calls: "rm a", later: "echo mine >a", want: "echo mine >a", left: []string{"a: something else has taken its name since"},
		},
		"a new directory with the user's file": {
			calls: "mkdir -p d/e; echo >d/e/f", later: "echo mine >d/mine", undos: []request{{Force: true}},
			want: "mkdir d; echo mine >d/mine", left: []string{"d: it still holds mine"},
		},
		"a renamed file goes back with its edits": {
			setup: lines, calls: "mv f g", later: "sed -i s/8/eight/ g", want: lines + "sed -i s/8/eight/ f",
		},
		"a renamed and edited file is merged": {
			setup: lines, calls: "mv f g | sed -i s/2/two/ g", later: "sed -i s/8/eight/ g", want: lines + "sed -i s/8/eight/ f",
		},
		"swapped files go back with their edits": {
			setup: "echo a >a; echo b >b", calls: "mv a t; mv b a; mv t b", later: "echo 1 >>a; echo 2 >>b",
			want: `printf 'a\n2\n' >a; printf 'b\n1\n' >b`,
		},
		"a renamed file whose old name is taken": {
			setup: "echo a >a", calls: "mv a b", later: "echo mine >a", want: "echo mine >a; echo a >b",
			left: []string{"a: something else has taken its name since", "b: it cannot go back to a"},
		},
		"a link in place of a parent": {
			setup: "mkdir d other; echo 1 >d/f", calls: "rm d/f | rmdir d; ln -s other d", undos: []request{{Selection: call("1").Selection, Force: true}},
			want: "mkdir other; ln -s other d", left: []string{"d/f: d is a symbolic link now, and none is followed"},
		},
		"a file is not removed through a link": {
			setup: "mkdir d other; echo 1 >other/f", calls: "echo 1 >d/f", later: "rm -r d; ln -s other d", want: "mkdir other; echo 1 >other/f; ln -s other d",
			left: []string{"d/f: d is a symbolic link now, and none is followed"},
		},
		"one path of a deleted directory": {
			setup: "mkdir -p d/e; chmod 750 d; echo 1 >d/e/f; echo 2 >d/g", calls: "rm -r d", undos: []request{only("d/e/f")},
			want: "mkdir -p d/e; chmod 750 d; echo 1 >d/e/f",
		},
		"one end of a rename": {
			setup: "echo a >a", calls: "mv a b; echo c >c", undos: []request{only("b")}, want: "echo a >a; echo c >c",
		},
		"one call": {
			setup: lines, calls: "sed -i s/2/two/ f | sed -i s/5/five/ f | sed -i s/8/eight/ f", undos: []request{call("2"), call("2")},
			want: lines + "sed -i 's/2/two/; s/8/eight/' f",
		},
		"one call, whose files were moved later": {
			setup: lines, calls: "sed -i s/2/two/ f; echo >n | mkdir d; mv f n d | sed -i s/8/eight/ d/f | mv d e", undos: []request{call("1"), call("1")},
			want: "mkdir e; seq 9 | sed s/8/eight/ >e/f",
		},
		"one call, whose files were moved later, and then the run": {
			setup: lines, calls: "sed -i s/2/two/ f; echo >n | mv f g; mv n m", undos: []request{call("1"), {}}, want: lines,
		},
		"one call, after the later move": {
			setup: lines, calls: "echo 10 >>f | mv f g", undos: []request{call("2"), call("1")}, want: lines,
		},
		"one call, and then the later move": {
			setup: lines, calls: "echo 10 >>f | mv f g", undos: []request{call("1"), call("2")}, want: lines,
		},
		"one call and then the run": {
			setup: lines, calls: "echo 1 >g; sed -i s/2/two/ f | echo 2 >g; sed -i s/3/three/ f", undos: []request{call("2"), {}}, want: lines,
		},
		"the run and then one call": {
			calls: "echo 1 >g | rm g | echo 2 >h | echo 3 >h", undos: []request{{}, call("2"), call("4")},
		},
		"an edit between two calls": {
			setup: lines, calls: "sed -i s/2/two/ f | user: sed -i s/5/five/ f | sed -i s/8/eight/ f", want: lines + "sed -i s/5/five/ f",
		},
		"two links, one call at a time": {
			setup: "echo a >a; ln a b", calls: "rm a | rm b", undos: []request{call("2"), call("1")}, want: "echo a >a; ln a b",
		},
		"an edited link is not overwritten": {
			setup: "echo a >a; ln a unseen", calls: "rm a", later: "echo mine >unseen", want: "echo a >a; echo mine >unseen",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.setup)
			for script := range strings.SplitSeq(c.calls, " | ") {
				if script, byUser := strings.CutPrefix(script, "user: "); byUser {
					w.sh(script)
				} else {
					w.call(script)
				}
			}
			w.sh(c.later)
			last := w.tree()
			if c.undos == nil {
				c.undos = []request{{}}
			}
			var left []string
			for _, r := range c.undos {
				left = append(left, w.do(r)...)
			}
			if diff := cmp.Diff(c.left, left); diff != "" {
				t.Errorf("the paths left mismatch (-want +got):\n%s", diff)
			}
			w.wantTree("after undo", newWorld(t, c.want).tree())
			for range c.undos {
				if _, err := w.complete(redo).apply(); !errors.Is(err, ErrNothingToRedo) {
					must(t, err)
				}
			}
			w.wantTree("after redo", last)
		})
	}
}

func wantLeft(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got, want, strings.Contains) {
		t.Errorf("got these paths left: %q, want %q", got, want)
	}
}

func TestRedoTakesTheSameCare(t *testing.T) {
	w := newWorld(t, "seq 9 >f; echo 1 >g")
	w.call("sed -i s/2/two/ f; echo 2 >g")
	w.sh("echo mine >g")
	w.doAll(request{Force: true})
	w.sh("sed -i s/8/eight/ f; echo newer >g")
	wantLeft(t, w.do(redo), "g: it was changed since")
	w.sh("mv g away")
	w.doAll(redo)
	w.wantTree("after redo", newWorld(t, "seq 9 | sed 's/2/two/; s/8/eight/' >f; echo mine >g; echo newer >away").tree())
}

func TestWhatRedoLeavesDoesNotBlockAnEarlierUndo(t *testing.T) {
	w := newWorld(t, "echo a >a; echo b >b; mkdir d")
	w.call("echo A >a; echo B >b; rmdir d")
	w.doAll(only("a"))
	w.doAll(request{})
	w.sh("echo mine >b; echo mine >d/f")
	wantLeft(t, w.do(redo), "b: it was changed since", "d: it still holds f")
	wantLeft(t, w.do(redo), "b: it was changed since")
	w.sh("grep -qx A a; rm b")
	w.doAll(redo)
	w.wantTree("after redo", newWorld(t, "echo A >a; echo B >b; mkdir d; echo mine >d/f").tree())
	if _, err := w.complete(redo).apply(); !errors.Is(err, ErrNothingToRedo) {
		t.Errorf("got %v, want ErrNothingToRedo", err)
	}
}

func TestADryRunLeavesTheKeptContentsAsTheyAre(t *testing.T) {
	const list = `find ../../store -printf '%p %C@\n' | sort`
	w := newWorld(t, "echo a >a")
	w.call("echo A >a")
	want := w.sh(list)
	w.doAll(request{DryRun: true})
	if diff := cmp.Diff(want, w.sh(list)); diff != "" {
		t.Errorf("the store mismatch (-want +got):\n%s", diff)
	}
}

func TestAReplacedFileKeepsItsAccessControlList(t *testing.T) {
	const name = "system.posix_acl_access"
	// The owner and one named user may read and write, and the group nothing. The mode shows
	// the mask in place of the group, so without the list the group would gain access.
	want := binary.LittleEndian.AppendUint32(nil, 2)
	for _, e := range [][3]uint32{{0x01, 6, math.MaxUint32}, {0x02, 6, uint32(os.Geteuid())}, {0x04, 0, math.MaxUint32}, {0x10, 6, math.MaxUint32}, {0x20, 0, math.MaxUint32}} {
		want = binary.LittleEndian.AppendUint64(want, uint64(e[0])|uint64(e[1])<<16|uint64(e[2])<<32) // tag, permissions, id
	}
	w := newWorld(t, "echo a >a")
	must(t, unix.Setxattr(w.dir+"/a", name, want, 0))
	w.call("echo A >a")
	w.doAll(request{})
	got := make([]byte, len(want))
	if _, err := unix.Getxattr(w.dir+"/a", name, got); err != nil || !slices.Equal(got, want) {
		t.Errorf("got the list %x, %v; want %x", got, err, want)
	}
}

func TestAnEditWhileTheUserIsAskedIsLeft(t *testing.T) {
	w := newWorld(t, "echo a >a; echo b >b; echo c >c")
	w.call("echo A >a; rm b; mv c d; mkdir e")
	left := w.do(request{meanwhile: func() { w.sh("echo mine | tee a b c e/f") }})
	wantLeft(t, left, "a: it changed while", "b: it changed while", "c: it changed while", "d: it cannot go back", "e: directory not empty")
	w.wantTree("after undo", newWorld(t, "mkdir e; echo mine | tee a b c e/f; echo c >d").tree())
}

func TestAFileThatIsOpenForWritingIsLeft(t *testing.T) {
	w := newWorld(t, "echo a >a")
	first := w.tree()
	w.call("echo A >a")
	last := w.tree()
	f, err := os.OpenFile(filepath.Join(w.dir, "a"), os.O_WRONLY, 0)
	must(t, err)
	wantLeft(t, w.do(request{Force: true}), "a: it is open for writing")
	w.wantTree("while it is open", last)
	f.Close()
	w.doAll(request{})
	w.wantTree("once it is closed", first)
}

func TestWhatCannotBeKeptIsLeft(t *testing.T) {
	w := newWorld(t, "echo a >a")
	w.call("seq 100 >a; mkdir d; seq 200 >d/b; echo >c; mkfifo pipe")
	for _, dryRun := range []bool{true, false} {
		left := w.do(request{Force: true, DryRun: dryRun, limits: config.Undo{MaxFileSize: 100}})
		wantLeft(t, left, "a: it cannot be kept for redo", "d: it still holds b", "d/b: it cannot be kept for redo", "pipe: it is a socket, a pipe")
	}
	w.wantTree("after undo", newWorld(t, "seq 100 >a; mkdir d; seq 200 >d/b; mkfifo pipe").tree())
}

func TestBadContentsAreRefused(t *testing.T) {
	w := newWorld(t, "echo tampered >a; ln a a2; echo missing >b; echo fine >c")
	w.call("echo A >a; rm b c")
	w.sh(`cd ../../store/runs/run; echo tempered >$(grep -lx tampered *); rm $(grep -lx missing *)`)
	left := w.do(request{Force: true})
	if !slices.Contains(left, "a: "+contents.ErrDamaged.Error()) || !slices.Contains(left, "b: "+contents.ErrMissing.Error()) {
		t.Errorf("got these paths left: %q, want a as damaged and b as missing", left)
	}
	w.wantTree("after undo", newWorld(t, "echo A >a; ln a a2; echo fine >c").tree())
}

func TestForgedPathsAreRefused(t *testing.T) {
	w := newWorld(t, "mkdir d; echo a >a")
	w.call("rm a")
	w.events[1].Event.Target, w.events[2].Event.Target = w.dir+"/d/../a", w.dir+"/d/../a"
	last := w.tree()
	wantLeft(t, w.do(request{}), "plain, absolute path")
	w.wantTree("after undo", last)
}

func TestUnfinishedAndSharedStepsNeedForce(t *testing.T) {
	for name, alter := range map[string]func(w *world){
		"the record ends": func(w *world) { w.events = w.events[:2] },
		"another call":    func(w *world) { w.events = slices.Insert(w.events, 2, recorded{w.events[1].Event, 2}) },
	} {
		w := newWorld(t, "echo a >a")
		first := w.tree()
		w.call("echo A >a")
		alter(w)
		r := call("1")
		wantLeft(t, w.do(r), "a: "+name)
		r.Force = true
		w.doAll(r)
		w.wantTree("after a forced undo", first)
	}
}

func TestOnlyADeletedFileGetsItsOldTime(t *testing.T) {
	w := newWorld(t, "echo a >deleted; echo b >edited; touch -d @1000 deleted edited")
	w.call("rm deleted; echo B >edited")
	w.doAll(request{})
	if got := w.sh("find . -type f ! -newermt @1000"); got != "./deleted\n" {
		t.Errorf("got the old time on %q, want it on the deleted file alone", got)
	}
}

func TestASecondUndoAtOnceIsRefused(t *testing.T) {
	w := newWorld(t, "")
	w.call("echo >a")
	w.doAll(request{meanwhile: func() {
		if _, err := w.complete(request{}).apply(); !errors.Is(err, contents.ErrBusy) {
			t.Errorf("got %v, want ErrBusy", err)
		}
	}})
}

func TestKilledAtEveryStep(t *testing.T) { checkKills(t, 5) }

// checkKills kills an undo before each of its changes in turn, and runs it again. At every
// stride-th step it also kills the redo, and redoes a killed undo. Each round ends where it
// began, so one world serves all.
func checkKills(t *testing.T, stride int64) {
	for name, c := range map[string]struct{ setup, run, later string }{
		"renames": {"echo a >a; echo b >b; mkdir d; echo f >d/f", "mv a t; mv b a; mv t b; mv d/f t; rmdir d; mv t d", ""},
		"links":   {"echo a >a; ln a unseen; echo b >b; ln b c; ln -s x l", "echo A >a; mv a m; rm b c; ln -sfn y l", ""},
		"modes":   {"mkdir d; echo f >d/f; chmod 500 d", "echo F >d/f; mkdir n; echo >n/g; chmod 0 d/f n/g n", ""},
		"force":   {"seq 9 >f; echo g >g", "sed -i s/2/two/ f; echo G >g", "sed -i s/8/eight/ f; echo mine >g"},
	} {
		t.Run(name, func(t *testing.T) {
			w, undo := newWorld(t, c.setup), request{Force: true}
			w.call(c.run)
			w.sh(c.later)
			last := w.tree()
			w.doAll(undo)
			first := w.tree()
			w.doAll(redo)
			tryRedo := func() {
				if _, err := w.complete(redo).apply(); !errors.Is(err, ErrNothingToRedo) { // it may have died before it began
					must(t, err)
				}
			}
			n := int64(1)
			for died := true; died; n++ {
				died = w.kill(undo, n)
				w.doAll(undo)
				w.wantTree("after a killed undo was run again", first)
				if n%stride != 0 {
					w.doAll(redo)
					continue
				}
				if w.kill(redo, n) {
					died = true
					tryRedo()
				}
				w.wantTree("after a killed redo was run again", last)
				w.kill(undo, n)
				tryRedo()
				w.wantTree("after a killed undo was redone", last)
			}
			if n < 8 {
				t.Errorf("got %d steps, want more", n)
			}
		})
	}
}

func TestAnEditAfterAKillIsKept(t *testing.T) {
	for n, died := int64(1), true; died; n++ {
		w := newWorld(t, "echo a >a; ln a unseen; echo b >b")
		w.call("echo A >a; echo B >b")
		died = w.kill(request{}, n)
		w.sh("echo m >a; echo mine >b") // a keeps its size
		w.do(request{})
		w.wantTree("after undo was run again", newWorld(t, "echo m >a; ln a unseen; echo mine >b").tree())
	}
}

func TestAFileThatIsOpenedAfterAKillIsLeft(t *testing.T) {
	w := newWorld(t, "echo a >a")
	w.call("echo A >a")
	w.killOnceLogged(request{})
	f, err := os.OpenFile(filepath.Join(w.dir, "a"), os.O_WRONLY, 0)
	must(t, err)
	defer f.Close()
	wantLeft(t, w.do(request{}), "a: it is open for writing")
	w.sh("grep -qx A a")
}

func FuzzDecodeOperation(f *testing.F) {
	f.Add(`{"format":1,"number":1,"token":"t"}` + "\n" + `{"path":"/a","method":"move","moved":{}}` + "\n" + `{"path":"/b"}`)
	f.Fuzz(func(t *testing.T, text string) {
		op, err := decodeOperation(strings.NewReader(text))
		if err != nil {
			return
		}
		for i, e := range op.entries {
			if j, found := op.find(e.Path); !found || i != j {
				t.Errorf("got entry %d for the path of entry %d", j, i)
			}
		}
		(&Plan{op: op}).Report()
	})
}
