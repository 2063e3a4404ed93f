// Package microvm runs a command, and the usual recorder, in a disposable QEMU microVM.
//
// This package is the host side. It decides what the guest sees (layout), starts QEMU
// (machine), exchanges frames with the guest (session), filters the guest's network
// traffic, and writes the journal (journalWriter). It treats everything that the guest
// sends as hostile. Package guest is the other side, and package channel is the protocol
// between them.
package microvm
