//go:build linux

package launcher

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tattle/internal/event"
	"tattle/internal/run/protocol"
	"tattle/internal/sys/cgroup"
	"tattle/internal/sys/proc"
)

// A Target is a running process, cgroup or container. One of its fields is set.
type Target struct {
	PID       int // with its descendants
	Cgroup    string
	Container string // an id or name that docker or podman knows, or a prefix of any runtime's id
}

// Attach starts recording a target.
func Attach(t Target, o Options) (*Run, error) {
	req := protocol.Request{Attach: true, PID: t.PID}
	var err error
	if t.Container != "" {
		if t.Cgroup, err = containerCgroup(t.Container); err != nil {
			return nil, err
		}
	}
	leader := t.PID
	if t.Cgroup != "" {
		if t.Cgroup, err = filepath.Abs(t.Cgroup); err != nil {
			return nil, err
		}
		g, err := cgroup.Open(t.Cgroup)
		if err != nil {
			return nil, err
		}
		pids := g.Processes()
		if len(pids) == 0 {
			return nil, fmt.Errorf("%s holds no process", t.Cgroup)
		}
		req.Cgroup, leader = event.Escape(t.Cgroup), slices.Min(pids)
	}
	switch {
	case !proc.Alive(leader):
		return nil, fmt.Errorf("there is no process %d", leader)
	case t.PID != 0 && slices.Contains(proc.Tree(t.PID), os.Getpid()):
		return nil, fmt.Errorf("tattle itself descends from process %d, and would record its own work: attach from another terminal", t.PID)
	}
	req.Argv, req.Workspace, req.Env = proc.Strings(leader, "cmdline"), proc.Link(leader, "cwd"), proc.Strings(leader, "environ")
	for _, variable := range req.Env {
		if home, ok := strings.CutPrefix(variable, "HOME="); ok {
			req.Home = home
		}
	}

	// Under sudo, stay root to attach to anything but a process of the user who called
	// sudo.
	var conn *recorderConn
	if status, _ := proc.StatusOf(leader); os.Geteuid() == 0 && (t.PID == 0 || strconv.Itoa(status.Owner) != os.Getenv("SUDO_UID")) {
		conn, err = spawnOwn()
	} else {
		RestoreEnvironment()
		conn, err = connect(&o)
	}
	if err != nil {
		return nil, err
	}
	req.PasswordlessSudo = conn.bySudo && afterSudo(&o)
	req.ContainerSocket = checkContainerSocket(conn, &o, nil)
	return begin(conn, &o, req, nil)
}

// containerCgroup finds a running container without needing its runtime's API.
func containerCgroup(ref string) (string, error) {
	found := cgroupsOf(ref)
	if len(found) == 0 {
		for _, runtime := range []string{"docker", "podman", "nerdctl"} {
			if out, err := exec.Command(runtime, "inspect", "--format", "{{.Id}}", "--", ref).Output(); err == nil {
				found = append(found, cgroupsOf(string(bytes.TrimSpace(out)))...)
			}
		}
	}
	slices.Sort(found)
	switch found = slices.Compact(found); len(found) {
	case 0:
		return "", fmt.Errorf("no running container is known as %q: give its id, or its cgroup with --cgroup", ref)
	case 1:
		return found[0], nil
	}
	return "", errors.New("several containers match; choose one with --cgroup:\n  " + strings.Join(found, "\n  "))
}

func cgroupsOf(id string) []string {
	own, err := cgroup.Of(os.Getpid())
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(own.Root().Dirs(), func(dir string) bool { return !isContainerCgroup(filepath.Base(dir), id) })
}

// isContainerCgroup reports whether name is that of the cgroup of a container whose id
// starts with prefix. Runtimes use the 64-digit id, alone or as in docker-ID.scope.
// Podman's monitor, conmon, has such a cgroup too, which does not count.
func isContainerCgroup(name, prefix string) bool {
	id := strings.TrimSuffix(name[strings.LastIndexAny(name, "-:")+1:], ".scope")
	return len(id) == 64 && prefix != "" && strings.HasPrefix(id, strings.ToLower(prefix)) && !strings.Contains(name, "conmon")
}
