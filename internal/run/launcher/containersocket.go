//go:build linux

package launcher

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"tattle/internal/catalog"
	"tattle/internal/event"
	"tattle/internal/sys/glob"
	"tattle/internal/sys/realpath"
)

// containerSocket returns a socket of root's container engine that this user may write to,
// and that is not below one of the hidden paths. It returns "" if there is none. It only
// checks permissions, because connecting could start the engine.
func containerSocket(hidden []string) string {
	sockets := catalog.RootEngineSockets()
	if socket, ok := strings.CutPrefix(os.Getenv("DOCKER_HOST"), "unix://"); ok {
		sockets = append(sockets, socket)
	}
	for _, socket := range sockets {
		// A rootless engine's socket belongs to its user, even if a link in /run leads to it.
		var st unix.Stat_t
		if unix.Stat(socket, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFSOCK || st.Uid != 0 || unix.Access(socket, unix.W_OK) != nil {
			continue
		}
		resolved := realpath.Resolve(socket)
		if !slices.ContainsFunc(hidden, func(path string) bool { return glob.Within(resolved, path) }) {
			return socket
		}
	}
	return ""
}

// checkContainerSocket returns the start event's ContainerSocket, and gives a notice if there
// is one. It looks only if the run would count as protected.
func checkContainerSocket(conn *recorderConn, o *Options, hidden []string) string {
	if !conn.bySudo && !conn.isDaemon || o.Store != "" || o.Guest || os.Getuid() == 0 {
		return ""
	}
	socket := containerSocket(hidden)
	if socket != "" {
		o.Notice("the run is not protected: the command could become root through " + socket)
	}
	return event.Escape(socket)
}
