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

// legacyCalls makes the calls from before openat and its kin, which Go never uses.
func legacyCalls(a *actor) {
	a.did(errorOf(call(unix.SYS_OPEN, uintptr(text("to-a")), unix.O_RDONLY)), a.file(event.Read, "a"))
	a.did(errorOf(call(unix.SYS_CREAT, uintptr(text("new")), 0o644)), a.created("new"))
	a.did(errorOf(call(unix.SYS_CREAT, uintptr(text("b")), 0o644)), a.truncated("b"))
	a.did(errorOf(call(unix.SYS_MKDIR, uintptr(text("made")), 0o755)), a.file(event.Mkdir, "made"))
	a.did(errorOf(call(unix.SYS_RMDIR, uintptr(text("made")))), a.file(event.Delete, "made"))
	a.did(errorOf(call(unix.SYS_RENAME, uintptr(text("b")), uintptr(text("moved")))), a.moved(event.Rename, "b", "moved"))
	a.did(errorOf(call(unix.SYS_LINK, uintptr(text("a")), uintptr(text("hard")))), a.moved(event.Link, "a", "hard"))
	a.did(errorOf(call(unix.SYS_SYMLINK, uintptr(text("a")), uintptr(text("soft")))), a.moved(event.Symlink, "a", "soft"))
	a.did(errorOf(call(unix.SYS_UNLINK, uintptr(text("c")))), a.file(event.Delete, "c"))
	a.did(errorOf(call(unix.SYS_CHMOD, uintptr(text("a")), 0o600)), mode(a.file(event.Chmod, "a"), "0600"))
	a.did(errorOf(call(unix.SYS_CHOWN, uintptr(text("a")), ^uintptr(0), ^uintptr(0))), mode(a.file(event.Chown, "a"), "-1:-1"))
	a.did(errorOf(call(unix.SYS_LCHOWN, uintptr(text("to-a")), ^uintptr(0), ^uintptr(0))), a.file(event.Chown, "to-a"))
}
