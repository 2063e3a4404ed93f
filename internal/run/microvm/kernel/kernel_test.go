package kernel

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNewestWithTheModules(t *testing.T) {
	root := t.TempDir()
	write := func(name, text string) {
		path := filepath.Join(root, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text), 0o644) != nil {
			t.Fatal("cannot write", name)
		}
	}
	install := func(version, builtin string) {
		write("boot/vmlinuz-"+version, strings.Repeat("\x00", 2048))
		write("lib/modules/"+version+"/"+builtinList, builtin)
	}
	check := func(want string) {
		t.Helper()
		if k, err := Newest(root, []string{"a_b"}); err == nil && filepath.Base(k.Image) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("Newest: got %+v, %v, want %q", k, err, want)
		}
	}
	check("no kernel is installed: install linux-image-")
	install("6.13.0-cloud", "")
	check("lacks the module a_b")
	install("6.9.0-1", "kernel/fs/a-b.ko\n")
	check("vmlinuz-6.9.0-1")
	install("6.12.0-1", "")
	write("lib/modules/6.12.0-1/kernel/fs/a_b.ko.xz", "")
	check("vmlinuz-6.12.0-1")
}

func TestRelease(t *testing.T) {
	head := make([]byte, 0x400)
	copy(head[0x202:], "HdrS")
	copy(head[0x20e:], "\x00\x01")
	copy(head[0x300:], "6.12.9+bpo-amd64 (builder) #1")
	if got := release(head); got != "6.12.9+bpo-amd64" {
		t.Errorf("release: got %q, want 6.12.9+bpo-amd64", got)
	}
	if got := release(head[:0x280]); got != "" {
		t.Errorf("release of a truncated header: got %q, want none", got)
	}
}

func FuzzRelease(f *testing.F) {
	f.Add([]byte(strings.Repeat("\x00", 0x202) + "HdrS\x00\x00\x00\x00\x00\x00\x00\x00\x10\x006.1.0 (builder)"))
	f.Fuzz(func(t *testing.T, head []byte) {
		if got := release(head); strings.ContainsAny(got, "/\x00") {
			t.Errorf("release: got %q, want one component of a path", got)
		}
	})
}
