//go:build linux

package shipping

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestIsSubordinate(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       bool
	}{
		{"empty", "", false},
		{"usual range", "alice:100000:65536\n", false},
		{"first of a range", "alice:100000:65536\nbob:65520:1\n", true},
		{"just after a range", "bob:65510:10", false},
		{"range to the last id", "bob:1:4294967295", true},
		{"hexadecimal, as newuidmap accepts", "bob:0xfff0:4", true},
		{"malformed", "bob:65520\nbob:x:65536\n", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := isSubordinate(c.text, 65520); got != c.want {
				t.Errorf("isSubordinate(%q, 65520): got %v, want %v", c.text, got, c.want)
			}
		})
	}
}

func FuzzIsSubordinate(f *testing.F) {
	f.Add("alice:100000:65536\n#\n::\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		if text += "\nbob:65520:1\n"; !isSubordinate(text, 65520) {
			t.Errorf("isSubordinate(%q, 65520): got false, want true whatever precedes the last line", text)
		}
	})
}

// serveOne has a Supervisor serve one packet, over a root with the run 1000/runs/abc. It
// returns the files and directories that were created, and the Supervisor's error.
func serveOne(t *testing.T, packet string) (created []string, serveErr error) {
	t.Helper()
	root := t.TempDir()
	if err := os.MkdirAll(root+"/1000/runs/abc", 0o700); err != nil {
		t.Fatal(err)
	}
	conn, theirs, err := socketPair()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	defer theirs.Close()
	if _, err := theirs.WriteString(packet); err != nil {
		t.Fatal(err)
	}
	if err := conn.CloseRead(); err != nil { // the packet is still delivered, and then EOF
		t.Fatal(err)
	}
	serveErr = (&Supervisor{Root: root}).serve(conn)
	err = fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		if path != "." && !strings.HasPrefix("1000/runs/abc/", path+"/") {
			created = append(created, filepath.ToSlash(path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return created, serveErr
}

func save(uid int, run string) string {
	return fmt.Sprintf(`{"Save":{"UID":%d,"Run":%q,"Checkpoint":{"seq":1}}}`, uid, run)
}

func TestRequests(t *testing.T) {
	for _, c := range []struct {
		name, packet string
		want         []string
		wantErr      bool
	}{
		{"list", `{"ListStores":true}`, []string{"1000/shipped"}, false},
		{"save", save(1000, "abc"), []string{"1000/runs/abc/shipment.json"}, false},
		{"save outside a run", save(1000, ".."), nil, false},
		{"save in an absent store", save(-1, "abc"), nil, false},
		{"malformed", `{"Save":`, nil, true},
		{"too long", save(1000, strings.Repeat("a", maxPacketSize)), nil, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			created, err := serveOne(t, c.packet)
			if (err != nil) != c.wantErr {
				t.Errorf("serve: got error %v, want one: %v", err, c.wantErr)
			}
			if diff := cmp.Diff(c.want, created); diff != "" {
				t.Errorf("created files mismatch (-want +got):\n%s", diff)
			}
		})
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(save(1000, "abc/../.."))
	f.Add(`{"Counters":{"Events":-1}}`)
	f.Fuzz(func(t *testing.T, packet string) {
		created, _ := serveOne(t, packet[:min(len(packet), 2*maxPacketSize)])
		for _, path := range created {
			if path != "1000/shipped" && path != "1000/runs/abc/shipment.json" {
				t.Errorf("got %s created, want only the store's mark or the run's checkpoint", path)
			}
		}
	})
}
