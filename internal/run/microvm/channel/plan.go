package channel

import (
	"strconv"
	"time"

	"tattle/internal/config"
	"tattle/internal/run/protocol"
)

// Paths in the initramfs.
const (
	Program    = "/tattle"
	ModulesDir = "/modules" // loaded in the order of their names
	CopiedDir  = "/copied"  // holds each of Plan.Copied, below its host path
)

// A Plan tells the guest how to set itself up, and what to run.
type Plan struct {
	Now      time.Time
	Hostname string
	Network  bool
	Debug    bool // the guest's processes write a debug log to the console

	// The guest's root is an overlay on the disk if Disk is set, or else on the first share
	// if its path is "/". Otherwise the root is empty.
	Disk   bool
	Shares []Share           // parents first
	Links  map[string]string // symbolic links to create, unless the path exists
	Copied []string          // host programs that are copied into the initramfs
	Hidden []string          // directories within shares that must appear empty: the store and the kept contents

	User     User
	Dir      string
	Env      []string
	Setup    []config.Setup
	Terminal TerminalSpec
	Syscalls bool
	Launcher LauncherOptions
}

// A Share is a host directory that the guest mounts over 9P, at the same path.
type Share struct {
	Path string
	Mode string // as in config.Mount
	// Discard marks an overlay whose changes are not sent to the host.
	Discard bool
}

// MountTag returns the 9P mount tag of the share at an index of Plan.Shares.
func MountTag(index int) string { return "share" + strconv.Itoa(index) }

// A User is the account that the agent runs as in the guest.
type User struct {
	UID, GID   int
	Name, Home string
}

// A TerminalSpec describes the host's terminal.
type TerminalSpec struct {
	Streams [3]bool // which of the standard streams are on it
	Size    int     // as in Resize
	Raw     bool    // the host leaves all editing and echoing to the guest
}

// LauncherOptions holds the command, and the launcher.Options that apply in the guest.
type LauncherOptions struct {
	Argv                 []string
	Config               []byte // as JSON, because gob would turn an empty allow list into a missing one
	Sensor, Tap, Content string
	Enforce, Quiet, Wait bool
	Description          protocol.Description // without a policy, which Config has
	// The inherited.State that the host started with.
	Ignored, Blocked, Closed uint64
}
