package uprobe

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/tap/tlsfind"
)

// minCachedSize is the file size below which a search costs no more than a cache lookup.
const minCachedSize = 8 << 20

// A fileID identifies one version of one file. It includes the change time, which no user
// can set.
type fileID struct {
	device, inode uint64
	size, changed int64
}

// A library is a mapped file that contains TLS functions. It may be the program itself.
type library struct {
	file   *os.File
	id     fileID
	probes []tlsfind.Probe
}

func closeLibraries(libraries []library) {
	for _, lib := range libraries {
		lib.file.Close()
	}
}

// A libraryFinder finds the TLS libraries that a process has mapped, and searches each
// file only once. It is safe for concurrent use.
type libraryFinder struct {
	cacheDir string
	maxWait  time.Duration // for one file's search, from its start
	mu       sync.Mutex
	found    map[fileID]*fileSearch
}

func newLibraryFinder(cacheDir string, maxWait time.Duration) *libraryFinder {
	return &libraryFinder{cacheDir: cacheDir, maxWait: maxWait, found: map[fileID]*fileSearch{}}
}

var errSlowSearch = errors.New("the search of one of its files takes too long")

// A fileSearch is the search of one file, which may still be running.
type fileSearch struct {
	deadline time.Time
	done     chan struct{} // closed once probes and err are set
	probes   []tlsfind.Probe
	err      error
}

// wait returns the result, or errSlowSearch if there is none by the deadline. So a search
// that never ends does not delay every later connection too.
func (s *fileSearch) wait() ([]tlsfind.Probe, error) {
	select {
	case <-s.done:
	case <-time.After(time.Until(s.deadline)):
	}
	select {
	case <-s.done:
		return s.probes, s.err
	default:
		return nil, errSlowSearch
	}
}

// search returns the TLS libraries that a process has mapped, which the caller must close.
// It may return both libraries and an error, if another file could not be searched.
func (f *libraryFinder) search(pid int) (libraries []library, failure error) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(maps)) {
		var start, end uint64
		// Only executable mappings of files matter.
		if _, rest, _ := strings.Cut(line, " "); len(rest) < 3 || rest[2] != 'x' || !strings.Contains(rest, " /") {
			continue
		}
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err != nil {
			return libraries, err
		}
		lib, err := f.open(fmt.Sprintf("/proc/%d/map_files/%x-%x", pid, start, end))
		if len(lib.probes) > 0 {
			libraries = append(libraries, lib)
		} else if err != nil && !errors.Is(err, tlsfind.ErrFormat) {
			failure = err
		}
	}
	return libraries, failure
}

// open searches a file, and leaves it open if it has TLS functions.
func (f *libraryFinder) open(path string) (library, error) {
	// Opening a device can have side effects, so check the file's type through O_PATH
	// first.
	handle, err := os.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return library{}, err
	}
	var st unix.Stat_t
	if err := unix.Fstat(int(handle.Fd()), &st); err != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		handle.Close()
		return library{}, err
	}
	id := fileID{st.Dev, st.Ino, st.Size, st.Ctim.Nano()}

	f.mu.Lock()
	s, begun := f.found[id]
	if !begun {
		s = &fileSearch{deadline: time.Now().Add(f.maxWait), done: make(chan struct{})}
		f.found[id] = s
	}
	f.mu.Unlock()
	if !begun {
		s.probes, s.err = f.find(descriptorPath(handle), id)
		close(s.done)
	}

	probes, err := s.wait()
	if len(probes) == 0 {
		handle.Close()
		return library{}, err
	}
	return library{handle, id, probes}, nil
}

func descriptorPath(f *os.File) string { return fmt.Sprint("/proc/self/fd/", f.Fd()) }

// find returns a file's probes, from the cache directory if they are there.
func (f *libraryFinder) find(path string, id fileID) ([]tlsfind.Probe, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cache := f.openCache(id)
	if cache == nil {
		return tlsfind.Find(file, id.size)
	}
	defer cache.Close()

	// Anyone can copy a build id into a file of their own, so the key includes the fileID.
	name := fmt.Sprintf("%x.json", sha256.Sum256(fmt.Append(nil, tlsfind.Version, tlsfind.BuildID(file, id.size), id)))
	var probes []tlsfind.Probe
	if data, err := cache.ReadFile(name); err == nil && json.Unmarshal(data, &probes) == nil {
		return probes, nil
	}
	if probes, err = tlsfind.Find(file, id.size); err != nil {
		return nil, err
	}
	// Errors are ignored: without the entry, the next run only searches again.
	data, _ := json.Marshal(probes)
	if temp := rand.Text(); cache.WriteFile(temp, data, 0o600) != nil || cache.Rename(temp, name) != nil {
		_ = cache.Remove(temp)
	}
	return probes, nil
}

// openCache opens the cache directory. It returns nil if the file is too small to cache,
// or if anyone but the recorder's user can write the directory.
func (f *libraryFinder) openCache(id fileID) *os.Root {
	if f.cacheDir == "" || id.size < minCachedSize || os.MkdirAll(f.cacheDir, 0o700) != nil {
		return nil
	}
	root, err := os.OpenRoot(f.cacheDir)
	if err != nil {
		return nil
	}
	if info, err := root.Stat("."); err == nil && info.Mode()&0o022 == 0 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
		return root
	}
	slog.Debug("not using the TLS search cache, which another user can write", "directory", f.cacheDir)
	root.Close()
	return nil
}
