package uprobe

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/tap/tlsfind"
)

// minCached is the size below which searching a file costs no more than a lookup.
const minCached = 8 << 20

// A fileID names one version of one file. No user can set a change time.
type fileID struct {
	device, inode uint64
	size, changed int64
}

// A library is a mapped file, program or not, that has TLS functions.
type library struct {
	file  *os.File
	id    fileID
	hooks []tlsfind.Hook
}

func closeLibraries(libraries []library) {
	for _, lib := range libraries {
		lib.file.Close()
	}
}

// A finder searches each file once. It is safe for concurrent use.
type finder struct {
	cacheDir string
	mu       sync.Mutex
	found    map[fileID]func() ([]tlsfind.Hook, error)
}

func newFinder(cacheDir string) *finder {
	return &finder{cacheDir: cacheDir, found: map[fileID]func() ([]tlsfind.Hook, error){}}
}

// search returns the libraries that a process has mapped, and the reason why any
// file could not be searched.
func (f *finder) search(pid int) (libraries []library, failure error) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(maps)) {
		var start, end uint64
		if _, rest, _ := strings.Cut(line, " "); len(rest) < 3 || rest[2] != 'x' || !strings.Contains(rest, " /") {
			continue
		}
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err != nil {
			return libraries, err
		}
		lib, err := f.open(fmt.Sprintf("/proc/%d/map_files/%x-%x", pid, start, end))
		if len(lib.hooks) > 0 {
			libraries = append(libraries, lib)
		} else if err != nil && !errors.Is(err, tlsfind.ErrFormat) {
			failure = err
		}
	}
	return libraries, failure
}

// open searches a file, and leaves it open if it has hooks.
func (f *finder) open(path string) (library, error) {
	// Opening a device can have effects, so look before that.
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
	find := f.found[id]
	if find == nil {
		find = sync.OnceValues(func() ([]tlsfind.Hook, error) { return f.find(descriptorPath(handle), id) })
		f.found[id] = find
	}
	f.mu.Unlock()

	hooks, err := find()
	if len(hooks) == 0 {
		handle.Close()
		return library{}, err
	}
	return library{handle, id, hooks}, nil
}

func descriptorPath(f *os.File) string { return fmt.Sprint("/proc/self/fd/", f.Fd()) }

func (f *finder) find(path string, id fileID) ([]tlsfind.Hook, error) {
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

	// Anyone can copy a build id into a file of their own, so it is never enough.
	name := fmt.Sprintf("%x.json", sha256.Sum256(fmt.Append(nil, tlsfind.Version, tlsfind.BuildID(file, id.size), id)))
	var hooks []tlsfind.Hook
	if data, err := cache.ReadFile(name); err == nil && json.Unmarshal(data, &hooks) == nil {
		return hooks, nil
	}
	if hooks, err = tlsfind.Find(file, id.size); err != nil {
		return nil, err
	}
	// A cache that cannot be written only costs the next run a search.
	data, _ := json.Marshal(hooks)
	if draft := rand.Text(); cache.WriteFile(draft, data, 0o600) != nil || cache.Rename(draft, name) != nil {
		_ = cache.Remove(draft)
	}
	return hooks, nil
}

// openCache returns nil unless the file is worth caching, and the directory is
// the recorder's alone.
func (f *finder) openCache(id fileID) *os.Root {
	if f.cacheDir == "" || id.size < minCached || os.MkdirAll(f.cacheDir, 0o700) != nil {
		return nil
	}
	root, err := os.OpenRoot(f.cacheDir)
	if err != nil {
		return nil
	}
	if info, err := root.Stat("."); err == nil && info.Mode()&0o022 == 0 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
		return root
	}
	root.Close()
	return nil
}
