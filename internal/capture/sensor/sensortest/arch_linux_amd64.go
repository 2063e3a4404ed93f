package sensortest

import (
	"debug/elf"
	"encoding/binary"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

const (
	machine32, flags32            = elf.EM_386, 0
	openat32, socket32, connect32 = 295, 359, 362
)

func appendCall32(code []byte, number uint32, args []uint32) []byte {
	code = binary.LittleEndian.AppendUint32(append(code, 0xb8), number) // mov eax
	for i, arg := range args {
		code = binary.LittleEndian.AppendUint32(append(code, "\xbb\xb9\xba\xbe"[i]), arg) // mov ebx, ecx, edx, esi
	}
	return append(code, 0xcd, 0x80) // int 0x80
}

// legacyCalls makes the calls that predate openat and the other *at calls. Go
// never uses them.
func legacyCalls(a *actor) {
	a.succeeded(errorOf(call(unix.SYS_OPEN, uintptr(cString("to-a")), unix.O_RDONLY)), a.file(event.Read, "a"))
	a.succeeded(errorOf(call(unix.SYS_CREAT, uintptr(cString("new")), 0o644)), a.created("new"))
	a.succeeded(errorOf(call(unix.SYS_CREAT, uintptr(cString("b")), 0o644)), a.truncated("b"))
	a.succeeded(errorOf(call(unix.SYS_MKDIR, uintptr(cString("made")), 0o755)), a.file(event.Mkdir, "made"))
	a.succeeded(errorOf(call(unix.SYS_RMDIR, uintptr(cString("made")))), a.file(event.Delete, "made"))
	a.succeeded(errorOf(call(unix.SYS_RENAME, uintptr(cString("b")), uintptr(cString("moved")))), a.moved(event.Rename, "b", "moved"))
	a.succeeded(errorOf(call(unix.SYS_LINK, uintptr(cString("a")), uintptr(cString("hard")))), a.moved(event.Link, "a", "hard"))
	a.succeeded(errorOf(call(unix.SYS_SYMLINK, uintptr(cString("a")), uintptr(cString("soft")))), a.moved(event.Symlink, "a", "soft"))
	a.succeeded(errorOf(call(unix.SYS_UNLINK, uintptr(cString("c")))), a.file(event.Delete, "c"))
	a.succeeded(errorOf(call(unix.SYS_CHMOD, uintptr(cString("a")), 0o600)), mode(a.file(event.Chmod, "a"), "0600"))
	a.succeeded(errorOf(call(unix.SYS_CHOWN, uintptr(cString("a")), ^uintptr(0), ^uintptr(0))), mode(a.file(event.Chown, "a"), "-1:-1"))
	a.succeeded(errorOf(call(unix.SYS_LCHOWN, uintptr(cString("to-a")), ^uintptr(0), ^uintptr(0))), a.file(event.Chown, "to-a"))
}
