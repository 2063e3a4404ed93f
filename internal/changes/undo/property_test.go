//go:build linux

package undo

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tattle/internal/analysis/netchange"
)

// randomScript returns file operations on a few names, any of which may fail.
func randomScript(r *rand.Rand, operations int) string {
	name := func() string { return []string{"a", "b", "c", "a/a", "a/b", "b/a", "a/a/a"}[r.IntN(7)] }
	var script strings.Builder
	for range operations {
		script.WriteString("{ " + strings.NewReplacer("X", name(), "Y", name(), "N", fmt.Sprint(r.IntN(3))).Replace([]string{
			"echo N >X", "echo N >X", "seq 9 >X", "echo N >>X", "sed -i 1s/^/N/ X", "rm -rf X", "mkdir -p X", "mv -fT X Y", "mv -fT X Y",
			"mv X t && { mv -T Y X; mv -T t Y || rm -rf t; }", "ln -fT X Y", "ln -T X Y", "ln -sT nowhere/N X", "chmod 75N X",
		}[r.IntN(14)]) + "; } 2>/dev/null || :\n")
	}
	// Symbolic links with several names are restored as copies.
	return script.String() + "find . -type l -links +1 -delete"
}

func checkRandomRuns(t *testing.T, seeds int) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			script := func(operations int) string {
				s := randomScript(r, operations)
				t.Log(strings.NewReplacer("; } 2>/dev/null || :\n{ ", " | ").Replace(s))
				return s
			}
			w := newWorld(t, script(12))
			trees := [][]string{w.tree()}
			for range 3 {
				w.call(script(5))
				trees = append(trees, w.tree())
			}
			redoAll := func() {
				for {
					report, err := w.complete(redo).apply()
					if errors.Is(err, ErrNothingToRedo) {
						return
					} else if must(t, err); report.Failures() > 0 {
						t.Fatalf("redo left %+v", report.Left)
					}
				}
			}
			w.doAll(request{})
			w.wantTree("after undo", trees[0])
			redoAll()
			w.wantTree("after redo", trees[3])
			for turn, want := range slices.Backward(trees[:3]) {
				w.doAll(request{Selection: netchange.Selection{SinceTurn: turn + 1}})
				w.wantTree(fmt.Sprint("after the undo of turn ", turn+1), want)
			}
			redoAll()
			w.wantTree("after each redo", trees[3])

			// Whatever an undo makes of later edits, redo brings them back.
			w.sh(script(4))
			edited := w.tree()
			w.do(request{Selection: netchange.Selection{Turn: r.IntN(4)}, Force: r.IntN(2) == 0})
			redoAll()
			w.wantTree("after the redo of an undo over later edits", edited)

			// Without force, no line that the user has added since is lost.
			const mine = "{ grep -rh mine . || :; } | sort -u"
			w.sh(fmt.Sprintf(`n=%d; for f in $(find . -type f | sort); do n=$((n + 1)); [ $((n %% 3)) = 0 ] || echo mine $f >>$f; done`, r.IntN(3)))
			want := w.sh(mine)
			w.do(request{Selection: netchange.Selection{Turn: r.IntN(4)}})
			if got := w.sh(mine); got != want {
				t.Errorf("got these lines of the user's after undo:\n%s\nwant\n%s", got, want)
			}
		})
	}
}

func TestRandomRuns(t *testing.T) { checkRandomRuns(t, 8) }
