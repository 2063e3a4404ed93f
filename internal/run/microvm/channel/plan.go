package channel

import (
	"strconv"
	"time"

	"tattle/internal/config"
)

// The places in the initramfs.
const (
	Program    = "/tattle"
	ModulesDir = "/modules" // loaded in the order of their names
	CarriedDir = "/carried" // holds each of Plan.Carried at its own path
)

// A Plan is what the guest is to become, and to run.
type Plan struct {
	Now      time.Time
	Hostname string
	Network  bool

	// The root is an overlay on the first share, if its path is "/", or on the
	// disk. Failing both, it is empty.
	Disk    bool
	Shares  []Share           // parents first
	Links   map[string]string // symbolic links to make where there is nothing
	Carried []string
	Covered string // a folder within a share that is to look empty

	User     User
	Dir      string
	Env      []string
	Setup    []config.Setup
	Terminal Screen
	Syscalls bool
	Launch   Launch
}

// A Share is a folder of the host's. Its mount tag is Tag of its index.
type Share struct {
	Path string
	Mode string // as in config.Mount
	// Scratch marks an overlay whose changes nobody wants.
	Scratch bool
}

// Tag names a share to 9P.
func Tag(index int) string { return "share" + strconv.Itoa(index) }

// A User is who the agent is in the guest.
type User struct {
	UID, GID   int
	Name, Home string
}

// A Screen is the host's terminal.
type Screen struct {
	Streams [3]bool // which of the standard streams are on it
	Size    int     // as in Resize
	Raw     bool    // the host leaves all editing and echoing to the guest
}

// A Launch is what the guest's launcher needs for its record.Options.
type Launch struct {
	Argv                 []string
	Config               []byte // as JSON, which tells an empty list from none
	Sensor, Tap, Content string
	Enforce, Quiet, Wait bool
}
