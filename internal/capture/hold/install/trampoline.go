//go:build linux

package install

import (
	"crypto/rand"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// trampolineDirs are where a trampoline may be created, in order. Hardened machines mount
// /var with nosuid or noexec, and image-based ones mount /usr read-only.
var trampolineDirs = []string{"/var/cache", "/usr/local/lib", "/etc"}

// An image is the content of a trampoline: an ELF executable with one read-only segment. Its
// code is an illegal instruction, which is the entry point, a system call, and an illegal
// instruction again. The arguments of the tracer's system calls are in the image too, where
// nobody can change them. The filter's instructions follow it.
type image struct {
	Header  elf.Header64
	Segment elf.Prog64
	Code    [16]byte

	CapHeader unix.CapUserHeader
	CapData   [2]unix.CapUserData
	Program   struct{ Len, Filter uint64 } // a struct sock_fprog
}

// The addresses of the image's parts, once it is loaded.
const (
	imageAt     = 0x400000
	codeAt      = imageAt + uint64(unsafe.Offsetof(image{}.Code))
	syscallAt   = codeAt + uint64(len(illegalInstruction))
	capHeaderAt = imageAt + uint64(unsafe.Offsetof(image{}.CapHeader))
	capDataAt   = imageAt + uint64(unsafe.Offsetof(image{}.CapData))
	programAt   = imageAt + uint64(unsafe.Offsetof(image{}.Program))
	filterAt    = imageAt + uint64(unsafe.Sizeof(image{}))
)

// encodeImage returns a trampoline's content, for a process with these capabilities.
func encodeImage(filter []unix.SockFilter, caps capabilities) []byte {
	var m image
	size := uint64(binary.Size(m) + binary.Size(filter))
	m.Header = elf.Header64{
		Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: uint32(elf.EV_CURRENT), Entry: codeAt,
		Ehsize: uint16(binary.Size(m.Header)), Phoff: uint64(binary.Size(m.Header)), Phentsize: uint16(binary.Size(m.Segment)), Phnum: 1,
	}
	copy(m.Header.Ident[:], append([]byte(elf.ELFMAG), byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)))
	m.Segment = elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: imageAt, Filesz: size, Memsz: size, Align: 64 << 10}
	copy(m.Code[:], illegalInstruction+syscallInstruction+illegalInstruction)
	m.CapHeader.Version = unix.LINUX_CAPABILITY_VERSION_3
	for i := range m.CapData {
		m.CapData[i] = unix.CapUserData{Permitted: uint32(caps.ambient >> (32 * i)), Inheritable: uint32(caps.inheritable >> (32 * i))}
	}
	m.Program.Len, m.Program.Filter = uint64(len(filter)), filterAt
	return slices.Concat(littleEndian(m), littleEndian(filter))
}

// encodeFileCapabilities returns a struct vfs_cap_data that grants CAP_SYS_ADMIN. It also lets
// a process keep the ambient capabilities that it had, which an exec of the file would drop.
func encodeFileCapabilities(caps capabilities) []byte {
	const revision2, effective = 0x02000000, 1
	return littleEndian([]uint32{revision2 | effective, 1 << unix.CAP_SYS_ADMIN, uint32(caps.ambient), 0, uint32(caps.ambient >> 32)})
}

func littleEndian(value any) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, value) // every value here has a fixed size
	return data
}

const capabilityAttribute = "security.capability"

// A trampoline is a file that exists only until one process has executed it.
type trampoline struct{ file *os.File }

// createTrampoline creates one in the first directory where its capability would count.
func createTrampoline(filter []unix.SockFilter, caps capabilities) (*trampoline, error) {
	var failures []string
	for _, dir := range trampolineDirs {
		t, err := createIn(dir, encodeImage(filter, caps), encodeFileCapabilities(caps))
		if err == nil {
			return t, nil
		}
		if failed, ok := errors.AsType[*os.PathError](err); ok {
			err = failed.Err
		}
		failures = append(failures, fmt.Sprintf("%s: %v", dir, err))
	}
	return nil, unavailable("no directory can hold a program with a file capability (%s)", strings.Join(failures, "; "))
}

func createIn(dir string, content, fileCapabilities []byte) (*trampoline, error) {
	var stat unix.Stat_t
	var fs unix.Statfs_t
	if err := unix.Stat(dir, &stat); err != nil {
		return nil, err
	} else if stat.Uid != 0 || stat.Mode&0o002 != 0 || stat.Mode&0o020 != 0 && stat.Gid != 0 {
		return nil, errors.New("other users can write it")
	}
	if err := unix.Statfs(dir, &fs); err != nil {
		return nil, err
	} else if fs.Flags&(unix.ST_NOSUID|unix.ST_NOEXEC) != 0 {
		return nil, errors.New("mounted nosuid or noexec")
	}
	// A child that inherited the descriptor for writing would make the exec fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	path := filepath.Join(dir, ".tattle-"+rand.Text())
	w, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	var t trampoline
	if _, err = w.Write(content); err == nil {
		err = w.Chmod(0o511)
	}
	if err == nil {
		err = unix.Fsetxattr(int(w.Fd()), capabilityAttribute, fileCapabilities, 0)
	}
	if err == nil {
		t.file, err = os.Open(path)
	}
	if err != nil {
		os.Remove(path)
		return nil, err
	}
	return &t, nil
}

func (t *trampoline) path() string { return t.file.Name() }

// isProgramOf reports whether the process runs this trampoline.
func (t *trampoline) isProgramOf(pid int) bool {
	ours, ourErr := t.file.Stat()
	theirs, theirErr := os.Stat(fmt.Sprintf("/proc/%d/exe", pid))
	return ourErr == nil && theirErr == nil && os.SameFile(ours, theirs)
}

// remove deletes the file. It takes the capability away first, because a user may have
// opened or linked the file. A file that is left behind is harmless, so errors are ignored.
func (t *trampoline) remove() {
	_ = unix.Fremovexattr(int(t.file.Fd()), capabilityAttribute)
	os.Remove(t.path())
	t.file.Close()
}
