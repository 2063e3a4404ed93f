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
// uncompressed journal, which readers prefer.
func tamper(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.Getenv("DIR")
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
	case "append":
		lines = append(lines, lines[at])
	default:
		ts.Fatalf("unknown way to tamper: %q", args[0])
	}
	ts.Check(os.WriteFile(filepath.Join(dir, "journal.jsonl"), []byte(strings.Join(lines, "")), 0o600))
}
