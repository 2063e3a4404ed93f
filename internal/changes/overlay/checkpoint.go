package overlay

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"
)

// maxOverhead bounds the headers and padding of a stream that is within Receive's limits.
const maxOverhead = maxEntries*4*512 + maxNameBytes

// Checkpoints keeps the latest whole stream that a guest has sent while its command ran, in
// case the guest fails before it sends the final one. The streams are held in files that
// have no name, and are not parsed until Restore.
type Checkpoints struct {
	base  *Snapshot
	dir   string
	limit int64

	partial, latest *os.File
	size            int64 // of partial
	err             error // why partial is of no use
	savedAt         time.Time
}

// NewCheckpoints returns a Checkpoints whose files are on dir's file system. limit is as for Receive.
func (b *Snapshot) NewCheckpoints(dir string, limit int64) *Checkpoints {
	return &Checkpoints{base: b, dir: dir, limit: limit}
}

// Write adds to the stream that is arriving. It never fails: a stream that cannot be stored
// is dropped, and the earlier one stays.
func (c *Checkpoints) Write(p []byte) (int, error) {
	if c.size += int64(len(p)); c.size > c.limit+c.base.size+maxOverhead {
		c.err = errors.New("too large")
	}
	if c.partial == nil && c.err == nil {
		if c.partial, c.err = os.CreateTemp(c.dir, ".checkpoint"); c.err == nil {
			c.err = os.Remove(c.partial.Name())
		}
	}
	if c.err == nil {
		_, c.err = c.partial.Write(p)
	}
	return len(p), nil
}

// End ends the stream that is arriving. If that is whole, it replaces the latest one.
func (c *Checkpoints) End(whole bool) {
	if whole && c.err == nil && c.partial != nil {
		c.latest, c.partial, c.savedAt = c.partial, c.latest, time.Now()
	}
	c.partial.Close() // it may be nil
	c.partial, c.size, c.err = nil, 0, nil
}

// Restore stores the latest checkpoint's changes in runDir, as Receive does. It returns nil
// if there is no checkpoint.
func (c *Checkpoints) Restore(runDir string) (*Set, error) {
	if c.latest == nil {
		return nil, nil
	}
	if _, err := c.latest.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	s, err := c.base.Receive(bufio.NewReader(c.latest), runDir, c.limit)
	if err != nil {
		return nil, err
	}
	s.Checkpoint = c.savedAt.Truncate(time.Second)
	text, err := s.Checkpoint.MarshalText()
	return s, cmp.Or(err, os.WriteFile(filepath.Join(s.dir, checkpointFile), text, 0o600))
}

// Close frees the files.
func (c *Checkpoints) Close() {
	c.partial.Close()
	c.latest.Close()
}

// Caveat says how the changes fall short if they come from a checkpoint, and is otherwise empty.
func (s *Set) Caveat() string {
	if s.Checkpoint.IsZero() {
		return ""
	}
	return "the guest failed, so its changes are those of " + s.Checkpoint.Local().Format(time.DateTime) + ": later ones are missing, and a file may be half written"
}
