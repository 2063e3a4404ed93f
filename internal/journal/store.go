package journal

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
)

// The entries of a store's directory.
const (
	runsDir       = "runs"
	notesDir      = "notes" // for runs in stores that this user cannot write
	keyFile       = "key.pem"
	publicKeyFile = "key.pub"
)

// A Store is a directory of runs. It is created when it is first written to.
type Store struct {
	Dir string
	// system is set for a protected store. Its journals are world-readable, and its top
	// directory alone controls access.
	system bool
	// These are set by DelegatedStore.
	delegated, delegatedRootOnly bool
}

// DefaultDir returns the store of this process's user.
func DefaultDir() string {
	home, _ := os.UserHomeDir() // without one the result is relative, which the recorder refuses
	return UserDir(home, os.Getenv("XDG_DATA_HOME"))
}

// UserDir returns the store of the user with this home directory. dataHome is their
// XDG_DATA_HOME, and may be empty.
func UserDir(home, dataHome string) string {
	if !filepath.IsAbs(dataHome) {
		dataHome = filepath.Join(home, ".local", "share")
	}
	return filepath.Join(dataHome, "tattle")
}

// OpenStore returns the private store in dir.
func OpenStore(dir string) *Store {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return &Store{Dir: dir}
}

// RunsDir returns the directory that holds a directory for each run.
func (s *Store) RunsDir() string {
	if s.delegated {
		return s.Dir
	}
	return filepath.Join(s.Dir, runsDir)
}

// NewID returns a new run id. It has 60 random bits, so ids do not collide in a fleet.
func NewID() string { return strings.ToLower(rand.Text()[:idLength]) }

const idLength = 12

// ValidID reports whether id has the form of a run id, which is safe in a path or a URL.
func ValidID(id string) bool {
	return id != "" && strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

// mkdir and createFile set a protected store's modes explicitly, whatever the umask.
func (s *Store) mkdir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil || !s.system {
		return err
	}
	return os.Chmod(dir, 0o755)
}

func (s *Store) createFile(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil && s.system {
		if err = f.Chmod(0o644); err != nil {
			f.Close()
		}
	}
	return f, err
}

// owner returns the uid that writes the store: that of its key, or this process's.
func (s *Store) owner() int {
	if info, err := os.Stat(filepath.Join(s.Dir, keyFile)); err == nil {
		return ownerOf(info)
	}
	return os.Geteuid()
}
