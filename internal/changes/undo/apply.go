//go:build linux

package undo

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/changes/contents"
	"tattle/internal/event"
)

// Apply carries out the plan, apart from the paths that have changed since it was made.
// After an error, Log.Unfinished may have the rest.
func (p *Plan) Apply() error {
	if len(p.items) == 0 && !p.resumed {
		return nil // a Writer would put off the contents' expiry
	}
	w, err := p.log.kept.NewWriter(p.log.limits.ForRedo(p.log.kept))
	if err != nil {
		return p.log.cannotWrite(err)
	}
	defer w.Close()
	if p.resumed {
		p.recheck()
	} else if logged, err := p.keepAndLog(w); !logged {
		return err
	}
	x := executor{p.op, p.log.tree, p.log.kept, p.resumed}
	if err := x.run(); err != nil {
		return fmt.Errorf("%w: run the command again to finish", err)
	}
	return p.log.commit(p.op, p.resumed)
}

// keepAndLog keeps all that the plan destroys, and logs it. It reports whether there is
// anything to execute.
func (p *Plan) keepAndLog(w *contents.Writer) (logged bool, err error) {
	defer p.log.tree.setModes()
	c := p.log.tree.cursor()
	defer c.close()
	// The user may have taken long to answer.
	p.decideIndexesAgain(c)
	for _, repo := range p.repositories {
		repo.check(p, c)
	}
	var hashes []string
	kept := map[*item]bool{}
	for first := true; first || p.unsettled; first = false {
		if p.unsettled {
			p.settle() // a file that was to be moved may now have to be kept
		}
		items := slices.DeleteFunc(slices.Clone(p.items), func(it *item) bool {
			return !it.isActive() || kept[it] || !isFile(&it.From) && it.data == nil && it.repository == nil
		})
		errs := make([]error, len(items))
		p.log.tree.each(len(items), func(c *cursor, i int) { errs[i] = p.keep(c, w, items[i]) })
		for i, it := range items {
			if errs[i] != nil {
				p.leave(it, errs[i])
				continue
			}
			if kept[it] = it.destroysContent(); kept[it] {
				hashes = append(hashes, it.From.Hash)
			}
			if it.data != nil {
				hashes = append(hashes, it.To.Hash)
			}
		}
	}
	p.op.entries = p.entries()
	needed := slices.ContainsFunc(p.op.entries, func(e *entry) bool { return e.Method != unchanged })
	if p.op.Redo { // even one that changes nothing marks its undo as taken back, or as tried
		needed = len(p.op.entries) > 0 || !p.op.Retried
	}
	if !needed {
		return false, nil
	}
	p.op.Time = event.At(time.Now())
	if err := p.log.syncContents(hashes); err != nil {
		return false, p.log.cannotWrite(err)
	}
	if err := p.log.write(pendingFile, p.op); err != nil {
		return false, p.log.cannotWrite(err)
	}
	return true, nil
}

// keep checks that an item's path is as it was observed, and stores the contents that
// applying it destroys or needs.
func (p *Plan) keep(c *cursor, w *contents.Writer, it *item) error {
	if now, err := c.stat(it.Path); err != nil || !untouched(&now, &it.From) {
		return errChanged
	}
	name := event.Unescape(it.Path)
	if it.data != nil {
		if _, err := w.Put(it.data, name); err != nil {
			return fmt.Errorf("the merged content cannot be kept: %s", describe(err))
		}
	}
	if !isFile(&it.From) {
		return nil
	}
	f, err := c.open(it.Path, &it.From, os.O_RDONLY)
	if err != nil {
		if it.destroysContent() {
			return err
		}
		return nil
	}
	defer f.Close()
	if err := checkNoWriter(f); err != nil || !it.destroysContent() {
		return err
	}
	c.change()
	hash, _, err := w.Copy(f, contents.Item{Path: name, Size: it.From.Size})
	if err == nil {
		err = w.CopyTo(io.Discard, hash) // the store may have had a damaged copy already
	}
	if err != nil {
		return notKeptForRedo(err)
	}
	if it.From.Hash != "" && it.From.Hash != hash {
		return errChanged
	}
	it.From.Hash = hash
	return nil
}

func notKeptForRedo(err error) error {
	return fmt.Errorf("it cannot be kept for redo: %s", describe(err))
}

func (l *Log) cannotWrite(err error) error {
	return fmt.Errorf("nothing was changed, because the undo log cannot be written in %s: %s", l.kept.Store().Dir(), describe(err))
}

// syncContents makes contents durable. Syncing the whole file system is quicker for many.
func (l *Log) syncContents(hashes []string) error {
	const few = 64
	if len(hashes) > few {
		return unix.Syncfs(int(l.lock.Fd()))
	}
	for _, hash := range hashes {
		if err := syncPath(l.path(hash)); err != nil {
			return err
		}
	}
	return nil
}
