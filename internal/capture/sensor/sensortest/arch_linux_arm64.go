package sensortest

import (
	"debug/elf"
	"encoding/binary"

	"golang.org/x/sys/unix"

	"tattle/internal/event"
)

const (
	machine32, flags32            = elf.EM_ARM, 5 << 24 // EABI version 5
	openat32, socket32, connect32 = 322, 281, 283
)

func appendCall32(code []byte, number uint32, args []uint32) []byte {
	load := func(register, value uint32) {
		for i, instruction := range []uint32{0xe3000000, 0xe3400000} { // movw, movt
			half := value >> (16 * i) & 0xffff
			code = binary.LittleEndian.AppendUint32(code, instruction|half>>12<<16|register<<12|half&0xfff)
		}
	}
	load(7, number)
	for i, arg := range args {
		load(uint32(i), arg)
	}
	return binary.LittleEndian.AppendUint32(code, 0xef000000) // svc 0
}

// legacyCalls makes the one call that arm64 still has beside a newer form.
func legacyCalls(a *actor) {
	dir := uintptr(a.open(".", unix.O_PATH))
	a.succeeded(errorOf(call(unix.SYS_RENAMEAT, dir, uintptr(cString("b")), dir, uintptr(cString("moved")))), a.moved(event.Rename, "b", "moved"))
}
