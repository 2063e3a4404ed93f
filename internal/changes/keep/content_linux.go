package keep

import (
	"io"
	"time"

	"tattle/internal/changes/contents"
)

// A treatment is what the Keeper does with a regular file's content.
type treatment int

const (
	leaveUnread treatment = iota // the content is not at risk
	hashOnly
	keepCopy
	keepLink // the file is about to lose its only name, and has no writer
)

// smallFile is the size below which even an edit to a generated file is kept, for its diff.
const smallFile = 1 << 20

// A reading says how to read a content, and what to ask git about it.
type reading struct {
	treatment
	item contents.Item
	// Git is asked whether it holds a content that is at risk, or whether it held a written
	// content already when the write began.
	atRisk       bool
	deleting     bool // the content is at risk from an unlink, and not from an edit
	writtenSince time.Time
}

// readingAtRisk returns the reading for a content that a call is about to destroy.
func (k *Keeper) readingAtRisk(f *file, t treatment) reading {
	generated := k.scope.isGenerated(f.path)
	return reading{treatment: t, item: contents.Item{Path: f.path, Size: f.Size, Generated: generated}, atRisk: true}
}

// readingWritten returns the reading for a content that the run has put at path. Generated
// files are only hashed: they hold their own content until a later call puts it at risk.
func (k *Keeper) readingWritten(path string, size int64, created bool, since time.Time) reading {
	r := reading{treatment: keepCopy, item: contents.Item{Path: path, Size: size, Generated: k.scope.isGenerated(path), Written: true}}
	if !r.item.Generated {
		r.writtenSince = since
	} else if created || size >= smallFile {
		r.treatment = hashOnly
	}
	return r
}

// read completes f's snapshot with its content. It reports whether the store now has a hard
// link to f.
func (k *Keeper) read(f *file, r reading) (linked bool) {
	if !f.isRegular() || r.treatment == leaveUnread {
		return false
	}
	result := new(bool) // read only if the step finishes
	err := k.fs.openForReading(f)
	if err == nil {
		err = k.fs.access(f, min(f.Size, k.limits.MaxFileSize), func(f *file) error {
			*result = k.readOpen(f, r)
			return nil
		})
	}
	if err != nil {
		f.reason = "it could not be read: " + err.Error()
		return false
	}
	return *result
}

// readOpen is read for a file that is open for reading. It needs the user's rights, but not
// the Keeper's lock.
func (k *Keeper) readOpen(f *file, r reading) (linked bool) {
	var err error
	switch {
	case f.Kept: // by an earlier reading in the same hold
	case r.treatment == keepLink:
		f.Hash, f.Size, linked, err = k.writer.Link(f.fd, r.item)
	case r.treatment == keepCopy:
		f.Hash, f.Size, err = k.writer.Copy(f.fd, r.item)
	case f.Hash == "" && f.Size <= k.limits.MaxFileSize:
		var hash string
		if hash, _, err = k.writer.Store().Hash(io.NewSectionReader(f.fd, 0, f.Size)); err == nil {
			f.Hash = hash
		}
	}
	f.Kept, f.reason = f.Kept || err == nil && r.treatment != hashOnly, ""
	if err != nil {
		f.reason = err.Error()
	}
	switch {
	case r.deleting:
		f.InGit = k.git.Holds(r.item.Path, f.fd, f.Size)
	case r.atRisk:
		f.InGit = k.git.Committed(r.item.Path, f.fd, f.Size)
	case !r.writtenSince.IsZero() && f.Hash != "":
		f.InGit = k.git.HeldBefore(r.item.Path, f.fd, f.Size, r.writtenSince)
	}
	return linked
}

const reasonChangedAgain = "it was changed again before it could be read"
