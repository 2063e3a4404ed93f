package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/rogpeppe/go-internal/testscript"
)

// tamper implements the script command `tamper HOW`. It changes the sealed journal of
// the run in $DIR at its first mention of the ledger file, and writes the result as an
// uncompressed journal, which readers prefer. "flip" changes the compressed file instead.
func tamper(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.Getenv("DIR")
	if args[0] == "flip" {
		flipInPlace(ts, filepath.Join(dir, "journal.jsonl.zst"))
		return
	}
	z, err := zstd.NewReader(nil)
	ts.Check(err)
	defer z.Close()
	text, err := z.DecodeAll([]byte(ts.ReadFile(filepath.Join(dir, "journal.jsonl.zst"))), nil)
	ts.Check(err)
	lines := slices.Collect(strings.Lines(string(text)))
	at := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, `"target":"/srv/private/ledger"`) })
	switch args[0] {
	case "nothing":
	case "edit":
		lines[at] = strings.Replace(lines[at], "private", "publicx", 1)
	case "remove":
		lines = slices.Delete(lines, at, at+1)
	case "reorder":
		lines[at], lines[at+1] = lines[at+1], lines[at]
	case "cut":
		lines = lines[:at]
	case "garble":
		lines[at] = "\x00\xff garbage\n"
	case "behead":
		lines = lines[1:]
	case "unseal":
		lines = lines[:len(lines)-1]
	case "append":
		lines = append(lines, lines[at])
	default:
		ts.Fatalf("unknown way to tamper: %q", args[0])
	}
	ts.Check(os.WriteFile(filepath.Join(dir, "journal.jsonl"), []byte(strings.Join(lines, "")), 0o600))
}

// flipInPlace changes a byte in the middle of a file, and keeps its inode, size and mtime.
func flipInPlace(ts *testscript.TestScript, path string) {
	info, err := os.Stat(path)
	ts.Check(err)
	data := []byte(ts.ReadFile(path))
	data[len(data)/2] ^= 0xff
	ts.Check(os.WriteFile(path, data, 0o600))
	ts.Check(os.Chtimes(path, info.ModTime(), info.ModTime()))
}
