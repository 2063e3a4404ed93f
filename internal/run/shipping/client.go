//go:build linux

package shipping

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"tattle/internal/journal"
	"tattle/internal/run/checkpoint"
	"tattle/internal/sys/fdpass"
)

// A Client is the shipper's connection to the daemon. It is safe for concurrent use.
type Client struct {
	conn *net.UnixConn

	mu   sync.Mutex     // held from a request to its last response
	fds  map[int]int    // each store's directory of runs, by uid
	uids map[string]int // by the path through which that directory is read
}

// Connect sets up a process that a Supervisor has started, and decodes the Service's
// Settings into settings. It fails if the process has any privilege.
func Connect(settings any) (*Client, error) {
	var capabilities [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &capabilities[0]); err != nil {
		return nil, fmt.Errorf("read capabilities: %w", err)
	}
	if os.Getuid() == 0 || os.Geteuid() == 0 || capabilities[0].Permitted|capabilities[1].Permitted != 0 {
		return nil, errors.New("the shipper must not be root or have capabilities")
	}
	// If memory runs out, the kernel should kill the shipper before a recorder.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("500"), 0)
	// From here on no core dump holds the credentials, and only root can trace the
	// process or use its descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("forbid tracing: %w", err)
	}
	if err := json.NewDecoder(os.Stdin).Decode(settings); err != nil {
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	conn, err := socketConn(socketFD)
	if err != nil {
		return nil, fmt.Errorf("connect to the daemon: %w", err)
	}
	return &Client{conn: conn, fds: map[int]int{}, uids: map[string]int{}}, nil
}

// List returns each user's protected store. With an error it returns those that it
// could open.
func (c *Client) List() (sets []journal.Set, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.send(request{ListStores: true}); err != nil {
		return nil, err
	}
	var errs []error
	for {
		r, fd, err := c.receive()
		if err != nil || !r.More {
			return sets, errors.Join(append(errs, err)...)
		}
		if path, err := c.adopt(r, fd); err != nil {
			errs = append(errs, fmt.Errorf("the store of uid %d: %w", r.UID, err))
		} else {
			sets = append(sets, journal.Set{journal.DelegatedStore(path, r.RootOnly)})
		}
	}
}

// adopt takes over the descriptor of a store's runs, and returns a path that leads
// through it. A store keeps its first descriptor's number, because the runs that are
// being shipped have that in their paths.
func (c *Client) adopt(r response, fd int) (path string, err error) {
	switch first, known := c.fds[r.UID]; {
	case r.Error != "":
		return "", errors.New(r.Error)
	case fd < 0:
		return "", errors.New("its descriptor did not arrive: too many files may be open")
	case known:
		defer unix.Close(fd)
		err = unix.Dup3(fd, first, unix.O_CLOEXEC) // the store may have been removed and created again
	default:
		c.fds[r.UID] = fd
	}
	path = "/proc/self/fd/" + strconv.Itoa(c.fds[r.UID])
	c.uids[path] = r.UID
	return path, err
}

// Save has the daemon save the checkpoint of a run from one of List's stores.
func (c *Client) Save(run *journal.Run, progress checkpoint.Checkpoint) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	uid, ok := c.uids[filepath.Dir(run.Dir)]
	if !ok {
		return errors.New("the run is not in a protected store")
	}
	if err := c.send(request{Save: &saveRequest{uid, run.ID, progress}}); err != nil {
		return err
	}
	r, _, err := c.receive()
	if r.Error != "" {
		return errors.New(r.Error)
	}
	return err
}

// Report sends the shipper's counters. It must be called about once a second, or the
// daemon takes the shipper for hung. An error means that the daemon has gone.
func (c *Client) Report(counters Counters) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.send(request{Counters: &counters})
}

func (c *Client) send(req request) error {
	packet, _ := json.Marshal(req) // strings and numbers always encode
	if _, err := c.conn.Write(packet); err != nil {
		return fmt.Errorf("write to the daemon: %w", err)
	}
	return nil
}

// receive reads a response, and the descriptor that came with it or -1.
func (c *Client) receive() (r response, fd int, err error) {
	packet := make([]byte, maxPacketSize)
	n, fds, err := fdpass.Receive(c.conn, packet, 1)
	if err == nil {
		err = json.Unmarshal(packet[:n], &r)
	}
	if err != nil {
		return response{}, -1, fmt.Errorf("read from the daemon: %w", err)
	}
	if len(fds) == 1 {
		return r, fds[0], nil
	}
	return r, -1, nil
}
