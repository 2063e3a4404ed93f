//go:build linux

package tlsfind

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const buildID = "0123456789abcdef"

// compile builds testdata/reporters.c. Find knows none of its symbols, unless flags rename
// them.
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

// probesFromSymbols returns the expected probes, using debug/elf. names gives the Func for
// a symbol, or "" to skip it.
func probesFromSymbols(t *testing.T, data []byte, names func(string) Func) (probes []Probe) {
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
			probes = append(probes, Probe{fn, s.Value - section.Addr + section.Offset})
		}
	}
	slices.SortFunc(probes, func(a, b Probe) int { return int(a.Offset) - int(b.Offset) })
	return probes
}

// funcOfSymbol returns the Func that a symbol of reporters.c, such as want_read, stands
// for.
func funcOfSymbol(name string) Func {
	if fn, ok := strings.CutPrefix(name, "want_"); ok {
		return Func(fn)
	}
	return ""
}

func find(t *testing.T, data []byte) []Probe {
	t.Helper()
	probes, err := Find(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return probes
}

const (
	x86       = "--target=x86_64-linux-gnu "
	arm       = "--target=aarch64-linux-gnu "
	likeBun   = "-static -fno-pic -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables -mllvm -enable-shrink-wrap=false "
	likeCodex = "-static-pie -fpic -fasynchronous-unwind-tables -Wl,--eh-frame-hdr "
)

var builds = map[string]string{
	"x86 like Bun":   x86 + likeBun,
	"x86 like Codex": x86 + likeCodex,
	"arm like Bun":   arm + likeBun,
	"arm like Codex": arm + likeCodex,
}

func TestFindsFunctionsByErrorReports(t *testing.T) {
	for name, flags := range builds {
		t.Run(name, func(t *testing.T) {
			data := compile(t, flags)
			want := probesFromSymbols(t, data, funcOfSymbol)
			if len(want) != 7 {
				t.Errorf("got %d want_ symbols in the test program, want 7", len(want))
			}
			if diff := cmp.Diff(want, find(t, data)); diff != "" {
				t.Errorf("Find mismatch (-want +got):\n%s", diff)
			}
			if id := hex.EncodeToString(BuildID(bytes.NewReader(data), int64(len(data)))); id != buildID {
				t.Errorf("BuildID: got %q, want %q", id, buildID)
			}
		})
	}
}

func TestAmbiguousLibraryGetsNoProbes(t *testing.T) {
	data := compile(t, x86+likeBun+"-DAMBIGUOUS")
	want := slices.DeleteFunc(probesFromSymbols(t, data, funcOfSymbol), func(p Probe) bool { return p.Func == Read || p.Func == Write })
	if diff := cmp.Diff(want, find(t, data)); diff != "" {
		t.Errorf("Find mismatch (-want +got):\n%s", diff)
	}
}

func TestFindsFunctionsBySymbol(t *testing.T) {
	data := compile(t, x86+likeCodex+"-Dhandshake=SSL_write -Dkey_update=SSL_read_ex")
	want := probesFromSymbols(t, data, func(name string) Func { return symbols[name] })
	if len(want) != 2 {
		t.Errorf("got %d TLS symbols in the test program, want 2", len(want))
	}
	if diff := cmp.Diff(want, find(t, data)); diff != "" {
		t.Errorf("Find mismatch (-want +got):\n%s", diff)
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for name, data := range map[string]string{
		"empty":              "",
		"script":             "#!/bin/sh\n",
		"32-bit ELF":         "\x7fELF\x01\x01" + strings.Repeat("\x00", 99),
		"corrupt ELF header": "\x7fELF\x02\x01" + strings.Repeat("\xff", 99),
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Find(strings.NewReader(data), int64(len(data))); !errors.Is(err, ErrFormat) {
				t.Errorf("Find: got error %v, want ErrFormat", err)
			}
		})
	}
}

// An empty result would be cached, so a short read has to be an error.
func TestFileThatShrinksIsAnError(t *testing.T) {
	data := compile(t, x86+likeBun)
	if probes, err := Find(bytes.NewReader(data[:1000]), int64(len(data))); err == nil {
		t.Errorf("Find: got %v, want an error", probes)
	}
}

func FuzzFind(f *testing.F) {
	for _, name := range slices.Sorted(maps.Keys(builds)) {
		f.Add(compile(f, builds[name]+"-s"))
	}
	f.Add(compile(f, x86+likeCodex+"-Dhandshake=SSL_write"))
	f.Fuzz(func(t *testing.T, data []byte) {
		BuildID(bytes.NewReader(data), int64(len(data)))
		probes, _ := Find(bytes.NewReader(data), int64(len(data)))
		for _, p := range probes {
			if p.Offset == 0 || p.Offset >= uint64(len(data)) {
				t.Errorf("Find: got %+v, want an offset inside the file's %d bytes", p, len(data))
			}
		}
	})
}
