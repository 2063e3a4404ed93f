//go:build kernel || full

package undo

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

var (
	firstSeed  = flag.Uint64("seed", 0, "added to the seed of each random case")
	shrinkTime = flag.Duration("shrink", 0, "how long to spend on making a failed random case smaller")
)

// A randomCase is a tree, and what a run does to it.
type randomCase struct {
	setup     []operation
	processes [][]operation // these race
}

func newRandomCase(seed uint64, processes, operations int) randomCase {
	r := rand.New(rand.NewPCG(seed, 0))
	c := randomCase{randomTree(r), make([][]operation, processes)}
	for i := range processes * operations {
		c.processes[i%processes] = append(c.processes[i%processes], randomOperation(r, kinds))
	}
	return c
}

// checkRandomCase fails the test unless undo and redo are exact for the case of a seed.
func (u *user) checkRandomCase(seed uint64, processes, operations int) {
	u.T.Helper()
	seed += *firstSeed
	c := newRandomCase(seed, processes, operations)
	succeeded, err := u.try(c)
	if err != nil {
		u.T.Errorf("seed %d (-shrink 1m looks for a smaller case): %v", seed, u.shrink(c, err))
	} else if succeeded < processes*operations/10 {
		u.T.Errorf("seed %d: only %d operations succeeded, which shows little", seed, succeeded)
	}
}

// try builds a case's tree, records its run, and checks undo and redo.
func (u *user) try(c randomCase) (succeeded int, err error) {
	u.T.Helper()
	for _, root := range roots {
		u.Must(os.RemoveAll(path.Join(u.home, root)))
		u.Mkdir(path.Join(u.home, root), u.account)
	}
	command := func(name string, ops []operation) string {
		var input strings.Builder
		for _, o := range ops {
			input.WriteString(o.String())
		}
		return u.HelperCommand(operator) + " <" + u.Write(u.Dir+"/"+name, input.String())
	}
	built := u.sh(command("setup", c.setup))
	first, script := u.tree(), ""
	for i, ops := range c.processes {
		script += fmt.Sprintf("%s | sed 's/^/%d: /' & ", command(fmt.Sprint("process", i), ops), i)
	}
	out := u.record(script + "wait")
	if err := u.checkUndoAndRedo(first); err != nil {
		return 0, fmt.Errorf("%w\nthe tree was built by:\n%s\nthe processes did:\n%s\n%s", err, built, out.Stdout, out.Stderr)
	}
	return strings.Count(out.Stdout, "\n"), nil
}

// shrink drops operations from a failed case while it still fails, and returns the last failure.
func (u *user) shrink(c randomCase, failure error) error {
	lists := []*[]operation{&c.setup}
	for i := range c.processes {
		lists = slices.Insert(lists, 0, &c.processes[i])
	}
	deadline := time.Now().Add(*shrinkTime)
	for size := 64; size > 0; size /= 2 {
		for _, list := range lists {
			for end := len(*list); end > 0 && time.Now().Before(deadline); end -= size {
				whole := *list
				*list = slices.Concat(whole[:max(end-size, 0)], whole[end:])
				if _, err := u.try(c); err != nil {
					failure = err
				} else {
					*list = whole
				}
			}
		}
	}
	return failure
}
