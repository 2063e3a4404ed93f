//go:build linux

package caller

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"unsafe"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"tattle/internal/changes/keep"
	"tattle/internal/event"
	"tattle/internal/sys/seccomp"
	"tattle/internal/sys/seccomp/seccomptest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TestKeepCall decodes arguments in this process's own memory.
func TestKeepCall(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Chdir(dir)
	must(t, os.Mkdir("sub", 0o755))
	must(t, os.Symlink("sub/file", "link"))
	must(t, os.Symlink("sub", "dirlink"))
	open := func(f *os.File, err error) uint64 {
		must(t, err)
		t.Cleanup(func() { f.Close() })
		return uint64(f.Fd())
	}
	fileFD, subFD := open(os.Create("sub/file")), open(os.Open("sub"))
	pipe, w, err := os.Pipe()
	pipeFD, _ := open(pipe, err), open(w, err)

	var pinner runtime.Pinner
	defer pinner.Unpin()
	text := func(s string) uint64 {
		b := append([]byte(s), 0)
		pinner.Pin(&b[0])
		return uint64(uintptr(unsafe.Pointer(&b[0])))
	}
	how := &unix.OpenHow{Flags: unix.O_RDWR, Resolve: unix.RESOLVE_IN_ROOT}
	pinner.Pin(how)
	cwd, file, link := uint64(1<<32+unix.AT_FDCWD), dir+"/sub/file", dir+"/link"

	type args = seccomp.Args
	for _, c := range []struct {
		name, call string
		args       args
		want       keep.Call // the zero value if the call is not passed on
	}{
		{"an open follows a link", "openat", args{cwd, text("link"), unix.O_WRONLY}, keep.Call{Op: event.Write, Path: file, Flags: unix.O_WRONLY}},
		{"an exclusive one does not", "open", args{text("link"), unix.O_CREAT | unix.O_EXCL}, keep.Call{Op: event.Write, Path: link, Flags: unix.O_CREAT | unix.O_EXCL}},
		{"a descriptor's name", "open", args{text("/dev/fd/" + strconv.FormatUint(fileFD, 10)), unix.O_TRUNC}, keep.Call{Op: event.Write, Path: file, Flags: unix.O_TRUNC}},
		{"a pipe's name", "creat", args{text("/proc/self/fd/" + strconv.FormatUint(pipeFD, 10))}, keep.Call{}},
		{"an open for reading", "open", args{text("link"), unix.O_RDONLY}, keep.Call{}},
		{"a file without a name", "open", args{text("sub"), unix.O_RDWR | unix.O_TMPFILE}, keep.Call{}},
		{"an open in a root", "openat2", args{subFD, text("/file"), uint64(uintptr(unsafe.Pointer(how)))}, keep.Call{Op: event.Write, Path: file, Flags: unix.O_RDWR}},
		{"a deletion takes the link", "unlink", args{text("link")}, keep.Call{Op: event.Delete, Path: link}},
		{"a link among the directories", "mkdir", args{text("dirlink/../sub/new")}, keep.Call{Op: event.Mkdir, Path: dir + "/sub/new"}},
		{"an empty path", "rename", args{text(""), text("new")}, keep.Call{}},
		{"an exchange", "renameat2", args{subFD, text("file"), cwd, text("link"), unix.RENAME_EXCHANGE}, keep.Call{Op: event.Rename, Path: file, Dest: link, Flags: unix.RENAME_EXCHANGE}},
		{"a link to a descriptor", "linkat", args{fileFD, text(""), cwd, text("new"), unix.AT_EMPTY_PATH}, keep.Call{Op: event.Link, Path: file, Dest: dir + "/new"}},
		{"a symbolic link", "symlinkat", args{text("/anywhere"), subFD, text("new")}, keep.Call{Op: event.Symlink, Path: dir + "/sub/new"}},
		{"a mode by descriptor", "fchmod", args{fileFD, 0o600}, keep.Call{Op: event.Chmod, Path: file}},
		{"an access ACL", "fsetxattr", args{fileFD, text("system.posix_acl_access")}, keep.Call{Op: event.Chmod, Path: file}},
		{"another attribute", "fsetxattr", args{fileFD, text("user.note")}, keep.Call{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			thread := new(RunMounts).Inspect(os.Getpid())
			var got keep.Call
			for _, s := range FileSyscalls() {
				if s.Name != c.call {
					continue
				}
				if call, ok := thread.KeepCall(s.Decode(&thread, c.args)); ok {
					got, got.TID = call, 0
				}
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("KeepCall mismatch (-want +got):\n%s", diff)
			}
		})
	}
}

func TestHoldRulesLetOnlyReadsThrough(t *testing.T) {
	filter := seccomp.Compile(HoldRules(seccomp.Notify))
	for _, s := range FileSyscalls() {
		for _, id := range seccomp.IDs(s.Name) {
			for _, flags := range []uint32{unix.O_RDONLY | unix.O_CLOEXEC, unix.O_WRONLY, unix.O_RDWR, unix.O_CREAT, unix.O_TRUNC} {
				args, want := make([]uint32, 6), unix.SECCOMP_RET_USER_NOTIF
				if args[s.FlagsArg] = flags; s.FlagsArg != 0 && flags&unix.O_CLOEXEC != 0 {
					want = unix.SECCOMP_RET_ALLOW
				}
				if got := seccomptest.Verdict(t, filter, id, args...); got != want {
					t.Errorf("%s as %+v with flags %#o: got verdict %#x, want %#x", s.Name, id, flags, got, want)
				}
			}
		}
	}
}
