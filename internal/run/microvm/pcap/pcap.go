// Package pcap captures a guest's Ethernet frames to a pcapng file in its run's directory.
//
// It writes the three block types that it needs by itself. gopacket's pcapgo would link in
// every protocol decoder, whose initialisation delays the start of each tattle process.
package pcap

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"tattle/internal/journal"
)

// File is the capture's name in a run's directory.
const File = "packets.pcapng"

// Constants of the pcapng format.
const (
	sectionBlock   = 0x0a0d0d0a
	interfaceBlock = 1
	packetBlock    = 6
	byteOrderMagic = 0x1a2b3c4d
	linkEthernet   = 1
	flagsOption    = 2 | 4<<16 // its code, then its length
	inbound        = 1
	outbound       = 2
)

var le = binary.LittleEndian

// A Link wraps an Ethernet link, and captures its frames. Each Read and Write is one frame, and
// directions are those of the guest's NIC. Read and Write may be called concurrently.
type Link struct {
	link io.ReadWriter

	mu        sync.Mutex
	to        io.Writer
	remaining int64
	block     []byte
	missed    int64
}

// New starts a capture of at most limit bytes. It writes each block whole and at
// once, so that the file can be read at any time.
func New(link io.ReadWriter, to io.Writer, limit int64) (*Link, error) {
	const version, unknownLength, noSnapLength = 1, 1<<32 - 1, 0
	head := appendBlock(nil, sectionBlock, []uint32{byteOrderMagic, version, unknownLength, unknownLength}, nil, nil)
	head = appendBlock(head, interfaceBlock, []uint32{linkEthernet, noSnapLength}, nil, nil)
	if _, err := to.Write(head); err != nil {
		return nil, fmt.Errorf("start the capture: %w", err)
	}
	return &Link{link: link, to: to, remaining: limit - int64(len(head))}, nil
}

func appendBlock(b []byte, kind uint32, fields []uint32, data []byte, options []uint32) []byte {
	padding := -len(data) & 3
	size := uint32(4*(3+len(fields)+len(options)) + len(data) + padding)
	b, _ = binary.Append(le.AppendUint32(le.AppendUint32(b, kind), size), le, fields) // these have a fixed size
	b, _ = binary.Append(append(append(b, data...), make([]byte, padding)...), le, options)
	return le.AppendUint32(b, size)
}

func (l *Link) Read(frame []byte) (int, error) {
	n, err := l.link.Read(frame)
	if err == nil {
		l.capture(frame[:n], outbound)
	}
	return n, err
}

func (l *Link) Write(frame []byte) (int, error) {
	l.capture(frame, inbound)
	return l.link.Write(frame)
}

func (l *Link) capture(frame []byte, direction uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	const interfaceID, endOfOptions = 0, 0
	now, size := time.Now().UnixMicro(), uint32(len(frame))
	l.block = appendBlock(l.block[:0], packetBlock,
		[]uint32{interfaceID, uint32(now >> 32), uint32(now), size, size}, frame, []uint32{flagsOption, direction, endOfOptions})
	if l.remaining -= int64(len(l.block)); l.remaining >= 0 {
		if _, err := l.to.Write(l.block); err == nil {
			return
		}
		l.remaining = 0 // readers stop at a partly written block
	}
	l.missed++
}

// Missed returns how many frames were not captured, because of the limit or a write error.
func (l *Link) Missed() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.missed
}

// Export writes a run's capture to w.
func Export(w io.Writer, run *journal.Run) error {
	f, err := os.Open(filepath.Join(run.Dir, File))
	if run.Dir == "" || errors.Is(err, fs.ErrNotExist) {
		return errors.New("this run captured no packets: that takes `run --vm --packets`")
	} else if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}
