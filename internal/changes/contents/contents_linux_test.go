package contents

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/config"
	"tattle/internal/event"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var roomy = LimitsOf(config.Undo{MinFree: 1})

func newStore(t *testing.T) *Store { return must(Create(filepath.Join(t.TempDir(), "undo"))) }

func newWriter(t *testing.T, s *Store, id string, limits Limits) *Writer {
	w := must(s.Run(id).NewWriter(limits))
	t.Cleanup(func() { w.Close() })
	return w
}

// fileWith creates a file, and returns it open.
func fileWith(t *testing.T, content []byte) (*os.File, Item) {
	f := must(os.CreateTemp(t.TempDir(), ""))
	t.Cleanup(func() { f.Close() })
	must(f.Write(content))
	return f, Item{Path: f.Name(), Size: int64(len(content))}
}

func TestCopyIsStoredOnceAndReadBack(t *testing.T) {
	for _, size := range []int{0, 5, bufferSize - 1, bufferSize, 3 * bufferSize} {
		s, content := newStore(t), bytes.Repeat([]byte("x"), size)
		var infos []fs.FileInfo
		for _, id := range []string{"a", "b"} {
			w := newWriter(t, s, id, roomy)
			f, item := fileWith(t, content)
			hash, _, _ := w.Copy(f, item)
			if again, n, err := w.Copy(f, item); err != nil || again != hash || n != int64(size) {
				t.Fatalf("a second Copy of %d bytes = %s, %d, %v; want %s", size, again, n, err, hash)
			}
			must(f.WriteAt([]byte("later"), 0))
			if got, err := w.Read(hash, int64(size)); err != nil || !bytes.Equal(got, content) {
				t.Errorf("Read of %d bytes gave %d, %v", size, len(got), err)
			}
			if w.Close(); w.Usage().Bytes != int64(size) {
				t.Errorf("Usage().Bytes = %d, want %d", w.Usage().Bytes, size)
			}
			infos = append(infos, must(os.Stat(w.path(hash))))
		}
		if !os.SameFile(infos[0], infos[1]) {
			t.Errorf("two runs have their own copies of %d equal bytes", size)
		}
	}
}

func TestHashesDependOnTheUsersKey(t *testing.T) {
	hashIn := func(s *Store) string { hash, _, _ := s.Hash(strings.NewReader("1234")); return hash }
	s, plain := newStore(t), sha256.Sum256([]byte("1234"))
	if hashIn(s) == hashIn(newStore(t)) || strings.HasPrefix(hex.EncodeToString(plain[:]), hashIn(s)) {
		t.Error("a hash can be computed without the store's key")
	}
	if hashIn(s) != hashIn(must(Create(s.Dir()))) {
		t.Error("opening a store again changed its key")
	}
	if mode := must(os.Stat(s.Dir())).Mode().Perm(); mode != 0o700 {
		t.Errorf("the store's mode is %o, want 700", mode)
	}
}

func TestLinkAndUnshare(t *testing.T) {
	w := newWriter(t, newStore(t), "a", roomy)
	f, item := fileWith(t, []byte("old"))
	hash, _, linked, err := w.Link(f, item)
	if err != nil || !linked || !os.SameFile(must(f.Stat()), must(os.Stat(w.path(hash)))) {
		t.Fatalf("Link() = %v, %v; want a hard link", linked, err)
	}
	if err := w.Unshare(hash); err != nil {
		t.Fatal(err)
	}
	must(f.WriteAt([]byte("new"), 0))
	links := must(f.Stat()).Sys().(*syscall.Stat_t).Nlink
	if got, err := w.Read(hash, 3); string(got) != "old" || links != 1 {
		t.Errorf("after Unshare, Read() = %q, %v and the file has %d links; want old and 1", got, err, links)
	}
}

func TestReadRefusesWhatARunPlanted(t *testing.T) {
	for name, plant := range map[string]func(path string) error{
		"other bytes": func(path string) error { return os.WriteFile(path, []byte("bad"), 0o600) },
		"more bytes":  func(path string) error { return os.WriteFile(path, []byte("old and more"), 0o600) },
		"a FIFO":      func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"a link":      func(path string) error { return os.Symlink("/dev/zero", path) },
		"nothing":     func(string) error { return nil },
	} {
		w := newWriter(t, newStore(t), "a", roomy)
		hash := must(w.Put([]byte("old"), "/f"))
		if err := errors.Join(os.Remove(w.path(hash)), plant(w.path(hash))); err != nil {
			t.Fatal(err)
		}
		if got, err := w.Read(hash, 3); err == nil {
			t.Errorf("with %s in its place, Read() = %q, want an error", name, got)
		}
	}
	s := newStore(t)
	if _, err := s.Run("a").Read("../../key", keySize); !errors.Is(err, ErrMissing) {
		t.Errorf("Read(a path) = %v, want ErrMissing", err)
	}
	for _, id := range []string{"..", ".", "", "../objects", "/", "a/b"} {
		if dir := s.Run(id).Dir(); filepath.Dir(dir) != filepath.Join(s.Dir(), runsDir) {
			t.Errorf("Run(%q).Dir() = %s, which is no run's directory", id, dir)
		}
	}
}

func TestLimits(t *testing.T) {
	w := newWriter(t, newStore(t), "a", Limits{MaxSize: 10_000, MaxFileSize: 2000, MinFree: 1})
	keep := func(fill byte, size int) error {
		_, _, err := w.Copy(fileWith(t, bytes.Repeat([]byte{fill}, size)))
		return err
	}
	if err := keep(0, 2001); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a file above the limit: %v, want ErrTooLarge", err)
	}
	for i := range byte(12) {
		if err := keep(i, 1000); (i < 9) != (err == nil) || err != nil && !errors.Is(err, ErrFull) {
			t.Errorf("large file %d: %v, want nine to fit", i, err)
		}
	}
	if err := errors.Join(keep(0, 50), keep(0, 1000)); err != nil {
		t.Errorf("a small file, and one that is kept already: %v, want room for both", err)
	}
	w = newWriter(t, newStore(t), "a", Limits{MaxSize: 100, MaxFileSize: 100, MinFree: math.MaxInt64})
	if err := keep(0, 1); !errors.Is(err, ErrDiskLow) {
		t.Errorf("below the floor: %v, want ErrDiskLow", err)
	}
}

func TestLargeFilesLeaveRoom(t *testing.T) {
	const mb = 1 << 20
	dir := must(os.Open(t.TempDir()))
	defer dir.Close()
	for name, c := range map[string]struct {
		item    Item
		wantFit int
	}{
		"deleted": {Item{Size: mb}, 18},
		"written": {Item{Size: mb, Written: true}, 10},
	} {
		b := budget{limits: Limits{MaxSize: 20 * mb, MinFree: 1}, dir: dir}
		fit := 0
		for b.reserve(c.item) == nil {
			fit++
		}
		if err := b.reserve(Item{Size: 100}); fit != c.wantFit || err != nil {
			t.Errorf("%s: %d fit, and a small file got %v; want %d, and room", name, fit, err, c.wantFit)
		}
	}
	// The disk has a twentieth left of what it had.
	b := budget{limits: Limits{MaxSize: math.MaxInt64, MinFree: 1}, dir: dir}
	b.freeAtStart = 20 * b.limits.freeAboveFloor(dir)
	if large, small := b.reserve(Item{Size: mb}), b.reserve(Item{Size: 100}); !errors.Is(large, ErrDiskLow) || small != nil {
		t.Errorf("near the floor a large file got %v and a small one %v, want ErrDiskLow and room", large, small)
	}
}

func TestAnEmptyRunDoesNotPushOutTheLastOne(t *testing.T) {
	s := newStore(t)
	w := newWriter(t, s, "accident", roomy)
	hash := must(w.Put([]byte("work"), "/f"))
	w.Close()
	newWriter(t, s, "later", roomy).Close()
	if err := s.Expire(Limits{MaxSize: 100, MinFree: math.MaxInt64}, time.Now()); err != nil || !w.Has(hash) {
		t.Errorf("Expire() = %v on a full disk, and the content is kept: %t", err, w.Has(hash))
	}
}

func TestADamagedCopyIsNotShared(t *testing.T) {
	s := newStore(t)
	hash := must(newWriter(t, s, "old", roomy).Put([]byte("work"), "/f"))
	if err := os.WriteFile(s.Run("old").path(hash), make([]byte, 4), 0o600); err != nil {
		t.Fatal(err)
	}
	must(newWriter(t, s, "new", roomy).Put([]byte("work"), "/f"))
	if got, err := s.Run("new").Read(hash, 4); string(got) != "work" {
		t.Errorf("Read() = %q, %v; want work", got, err)
	}
}

func TestDropOrphans(t *testing.T) {
	s := newStore(t)
	wanted := must(newWriter(t, s, "a", roomy).Put([]byte("wanted"), "/f"))
	must(newWriter(t, s, "b", roomy).Put([]byte("secret"), "/f"))
	if err := errors.Join(os.RemoveAll(s.Run("b").Dir()), s.DropOrphans()); err != nil {
		t.Fatal(err)
	}
	if left := must(os.ReadDir(filepath.Join(s.Dir(), objectsDir))); len(left) != 1 || left[0].Name() != wanted {
		t.Errorf("got the objects %v, want only %s", left, wanted)
	}
}

func TestExpire(t *testing.T) {
	for _, c := range []struct {
		name   string
		limits Limits
		after  time.Duration
		want   []string
	}{
		{"within the limits", Limits{MaxSize: 40, MinFree: 1}, 0, []string{"live", "middle", "new", "old"}},
		{"by age", Limits{MaxSize: 40, MinFree: 1}, 150 * time.Minute, []string{"live", "new"}},
		{"by size", Limits{MaxSize: 30, MinFree: 1}, 0, []string{"live", "middle", "new"}},
		{"by free disk", Limits{MaxSize: 40, MinFree: math.MaxInt64}, 0, []string{"live", "new"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newStore(t)
			for hours, id := range []string{"live", "old", "middle", "new"} {
				limits := roomy
				limits.MaxAge = time.Duration(hours) * time.Hour
				w := newWriter(t, s, id, limits)
				must(w.Put([]byte((id + "..........")[:10]), "/f"))
				if id != "live" {
					w.Close()
				}
			}
			if err := s.Expire(c.limits, time.Now().Add(c.after)); err != nil {
				t.Fatal(err)
			}
			var left []string
			for _, r := range must(s.Runs()) {
				left = append(left, r.ID)
			}
			if diff := cmp.Diff(c.want, left); diff != "" {
				t.Errorf("runs mismatch (-want +got):\n%s", diff)
			}
			if objects := must(os.ReadDir(filepath.Join(s.Dir(), objectsDir))); len(objects) != len(left) {
				t.Errorf("%d objects are left for %d runs", len(objects), len(left))
			}
		})
	}
}

func TestDropThePathsContents(t *testing.T) {
	w := newWriter(t, newStore(t), "a", roomy)
	var hashes []string
	for _, path := range []string{"/p/keys", "/p/keys/a\nb", "/p/keystore"} {
		hashes = append(hashes, must(w.Put([]byte(path), path)))
	}
	unwanted := map[string]bool{}
	drop := func() (int64, error) { return w.Drop(func(hash string) bool { return unwanted[hash] }) }
	if _, err := drop(); !errors.Is(err, ErrBusy) {
		t.Errorf("Drop() beside a Writer: %v, want ErrBusy", err)
	}
	if err := errors.Join(w.Close(), w.HashesFrom("/p/keys", unwanted)); err != nil {
		t.Fatal(err)
	}
	freed := must(drop())
	if left := slices.DeleteFunc(slices.Clone(hashes), func(hash string) bool { return !w.Has(hash) }); !slices.Equal(left, hashes[2:]) || freed != 18 || w.Usage().Bytes != 11 {
		t.Errorf("left %q, freed %d, usage %d; want %q, 18, 11", left, freed, w.Usage().Bytes, hashes[2:])
	}
}

func TestNamesAreRestoredOnlyIfIntact(t *testing.T) {
	r, names := newStore(t).Run("a"), Names{Target: "/p/true", MovedFrom: "/p/old"}
	hash := must(r.SaveNames(names))
	e := &event.Event{Target: "/p/redacted", Names: hash}
	if r.RestoreNames(e); NamesOf(e) != names || e.Names != "" {
		t.Errorf("RestoreNames() gave %+v and %q, want %+v", NamesOf(e), e.Names, names)
	}
	if err := os.WriteFile(r.path(namesPrefix+hash), []byte(`{"target":"/etc/passwd"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	e = &event.Event{Target: "/p/redacted", Names: hash}
	if r.RestoreNames(e); e.Target != "/p/redacted" || e.Names != hash {
		t.Errorf("RestoreNames() accepted forged names: %s", e.Target)
	}
}

func FuzzHashesFrom(f *testing.F) {
	f.Add(appendPathRecord(nil, strings.Repeat("a", 2*hashSize), "/p/a"))
	f.Add([]byte("short\x00\x00"))
	r := must(Create(f.TempDir())).Run("a")
	f.Fuzz(func(t *testing.T, records []byte) {
		hashes := map[string]bool{}
		if err := errors.Join(os.MkdirAll(r.Dir(), 0o700), os.WriteFile(r.path(pathsFile), records, 0o600), r.HashesFrom("/p", hashes)); err != nil {
			t.Fatal(err)
		}
		for hash := range hashes {
			if !bytes.Contains(records, []byte(hash+"/p")) {
				t.Errorf("HashesFrom() gave %q, which has no record below /p", hash)
			}
		}
	})
}
