package secretfile

import (
	"os"
	"path"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/catalog"
	"tattle/internal/event"
)

// copyPart is the Part of a Payload that holds a file's content. Its Name is the file's
// ctime in nanoseconds.
const copyPart = "file"

// A Copier serves a sensor that stops a process at each open. It reads a secret file there
// and then, before the process can delete or overwrite it. The zero value is ready. It is
// not safe for concurrent use.
type Copier struct {
	timeout timeout
	copied  map[string]version // by path
	total   int
}

// Attach adds to e, a successful read, the content of a secret file that is new or has
// changed. link is the path of the new descriptor in /proc. The [Inspector] takes the
// content out again.
func (c *Copier) Attach(e *event.Raw, link func() string) {
	ordinary := catalog.SecretFileByName(e.Target) == catalog.NotSecretFile && kindOfLink(e) == catalog.NotSecretFile
	if ordinary || c.total > maxTotal || catalog.IsRoutineRead(e.Target, "", "") {
		return
	}
	name, old := link(), c.copied[e.Target]
	got, err := within(&c.timeout, path.Dir(e.Target), func() (snapshot, error) {
		f, err := os.OpenFile(name, unix.O_PATH, 0)
		if err != nil {
			return snapshot{}, err
		}
		defer f.Close()
		return read(f, old)
	})
	if err != nil || got.unchanged {
		return
	}
	if c.copied == nil || len(c.copied) >= maxTracked {
		c.copied = map[string]version{}
	}
	if c.total += len(got.data); got.stableSince.Before(time.Now()) {
		c.copied[e.Target] = got.version // otherwise it can change again and keep its ctime
	}
	e.Payload = []event.Payload{{Part: copyPart, Name: strconv.FormatInt(got.ctime.Nano(), 10), Data: string(got.data)}}
}

// copyIn returns what a Copier attached to e.
func copyIn(e *event.Raw) (data []byte, changed time.Time, ok bool) {
	if len(e.Payload) != 1 || e.Payload[0].Part != copyPart {
		return nil, changed, false
	}
	ctime, err := strconv.ParseInt(e.Payload[0].Name, 10, 64)
	return []byte(e.Payload[0].Data), time.Unix(0, ctime), err == nil
}

// kindOfLink classifies the name by which a file was opened, if that is a link's.
func kindOfLink(e *event.Raw) catalog.SecretFile {
	if e.Typed == "" || path.Base(e.Typed) == path.Base(e.Target) {
		return catalog.NotSecretFile
	}
	return catalog.SecretFileByName(e.Typed)
}
