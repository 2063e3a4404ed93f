//go:build linux

package tlsfind

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const buildID = "0123456789abcdef"

// compile builds testdata/reporters.c. Its symbols are not ones that Find knows.
func compile(t testing.TB, flags string) []byte {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out")
	args := append(strings.Fields(flags), "-O2", "-nostdlib", "-fuse-ld=lld", "-Wl,--build-id=0x"+buildID, "-o", out, "testdata/reporters.c")
	if text, err := exec.Command("clang-19", args...).CombinedOutput(); err != nil {
		t.Fatalf("clang-19: %v\n%s", err, text)
	}
	data, err := os.ReadFile(out)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// truth asks the standard library where the named functions are.
func truth(t *testing.T, data []byte, names func(string) Func) (hooks []Hook) {
	t.Helper()
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	all, err := f.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range all {
		if fn := names(s.Name); fn != "" {
			section := f.Sections[s.Section]
			hooks = append(hooks, Hook{fn, s.Value - section.Addr + section.Offset})
		}
	}
	slices.SortFunc(hooks, func(a, b Hook) int { return int(a.Offset) - int(b.Offset) })
	return hooks
}

func wanted(name string) Func {
	if fn, ok := strings.CutPrefix(name, "want_"); ok {
		return Func(fn)
	}
	return ""
}

func find(t *testing.T, data []byte) []Hook {
	t.Helper()
	hooks, err := Find(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return hooks
}

const (
	x86       = "--target=x86_64-linux-gnu "
	arm       = "--target=aarch64-linux-gnu "
	likeBun   = "-static -fno-pic -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables -mllvm -enable-shrink-wrap=false "
	likeCodex = "-static-pie -fpic -fasynchronous-unwind-tables -Wl,--eh-frame-hdr "
)

var builds = []string{x86 + likeBun, x86 + likeCodex, arm + likeBun, arm + likeCodex}

func TestByStructure(t *testing.T) {
	for _, flags := range builds {
		data := compile(t, flags)
		want := truth(t, data, wanted)
		if diff := cmp.Diff(want, find(t, data)); diff != "" || len(want) != 7 {
			t.Errorf("%s: of %d functions:\n%s", flags, len(want), diff)
		}
		if id := hex.EncodeToString(BuildID(bytes.NewReader(data), int64(len(data)))); id != buildID {
			t.Errorf("%s: build id %q", flags, id)
		}
	}
}

func TestAmbiguousLibraryIsLeftAlone(t *testing.T) {
	data := compile(t, x86+likeBun+"-DAMBIGUOUS")
	want := slices.DeleteFunc(truth(t, data, wanted), func(h Hook) bool { return h.Func == Read || h.Func == Write })
	if diff := cmp.Diff(want, find(t, data)); diff != "" {
		t.Error(diff)
	}
}

func TestBySymbol(t *testing.T) {
	data := compile(t, x86+likeCodex+"-Dhandshake=SSL_write -Dkey_update=SSL_read_ex")
	want := truth(t, data, func(name string) Func { return symbols[name] })
	if diff := cmp.Diff(want, find(t, data)); diff != "" || len(want) != 2 {
		t.Errorf("of %d functions:\n%s", len(want), diff)
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for _, data := range []string{"", "#!/bin/sh\n", "\x7fELF\x01\x01" + strings.Repeat("\x00", 99), "\x7fELF\x02\x01" + strings.Repeat("\xff", 99)} {
		if _, err := Find(strings.NewReader(data), int64(len(data))); !errors.Is(err, ErrFormat) {
			t.Errorf("%q: %v", data, err)
		}
	}
}

// No answer is better than one that would be cached as "nothing here".
func TestFileThatShrinksIsAnError(t *testing.T) {
	data := compile(t, x86+likeBun)
	if hooks, err := Find(bytes.NewReader(data[:1000]), int64(len(data))); err == nil {
		t.Errorf("found %v", hooks)
	}
}

func FuzzFind(f *testing.F) {
	for _, flags := range builds {
		f.Add(compile(f, flags+"-s"))
	}
	f.Add(compile(f, x86+likeCodex+"-Dhandshake=SSL_write"))
	f.Fuzz(func(t *testing.T, data []byte) {
		BuildID(bytes.NewReader(data), int64(len(data)))
		hooks, _ := Find(bytes.NewReader(data), int64(len(data)))
		for _, h := range hooks {
			if h.Offset == 0 || h.Offset >= uint64(len(data)) {
				t.Errorf("hook %+v in a file of %d bytes", h, len(data))
			}
		}
	})
}
