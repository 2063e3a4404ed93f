//go:build linux

package overlay

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tattle/test/property"
)

type failer interface {
	Helper()
	Fatal(...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A tree maps paths to a file's text, "/" for a directory, or "->" and a link's target.
type tree map[string]string

func (tr tree) create(t failer, dir string) {
	for _, name := range slices.Sorted(maps.Keys(tr)) {
		path := filepath.Join(dir, name)
		must(t, os.RemoveAll(path))
		if target, ok := strings.CutPrefix(tr[name], "->"); ok {
			must(t, os.Symlink(target, path))
		} else if tr[name] == "/" {
			must(t, os.Mkdir(path, 0o755))
		} else {
			must(t, os.WriteFile(path, []byte(tr[name]), 0o644))
		}
	}
}

func readTree(t failer, dir string) tree {
	tr := tree{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(dir, path)
		if target, err := os.Readlink(path); err == nil {
			tr[name] = "->" + target
		} else if text, err := os.ReadFile(path); err == nil {
			tr[name] = string(text)
		} else if name != "." && entry.IsDir() {
			tr[name] = "/"
		}
		return err
	}))
	return tr
}

// stream builds a guest's tar stream from pairs of name and content. A content is written as
// in a tree, or as "" for a whiteout.
func stream(mount string, pairs ...string) *bytes.Buffer {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for pair := range slices.Chunk(pairs, 2) {
		h := &tar.Header{Name: mount + "/" + pair[0], Mode: 0o4644, Format: tar.FormatGNU}
		switch target, isLink := strings.CutPrefix(pair[1], "->"); {
		case isLink:
			h.Typeflag, h.Linkname = tar.TypeSymlink, target
		case pair[1] == "/":
			h.Typeflag = tar.TypeDir
		case pair[1] == "":
			h.Typeflag = typeWhiteout
		default:
			h.Size = int64(len(pair[1]))
		}
		_ = w.WriteHeader(h)
		_, _ = w.Write([]byte(pair[1])[:h.Size])
	}
	w.Close()
	return &b
}

func TestApplyTurnsAnyTreeIntoAnyOther(t *testing.T) {
	trees := rapid.Custom(func(t *rapid.T) tree {
		tr := tree{".": "/"}
		for _, name := range []string{"a", "a.b", "a/b", "a/b/c", "a/\xff\n", "d"} {
			if what := rapid.SampledFrom([]string{"", "/", "/", "one", "two", "->a", "->d"}).Draw(t, name); what != "" && tr[filepath.Dir(name)] == "/" {
				tr[name] = what
			}
		}
		delete(tr, ".")
		return tr
	})
	scratch := t.TempDir()
	property.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(scratch, "")
		must(t, err)
		tree{"mount": "/", "guest": "/"}.create(t, dir)
		mount, before, after := dir+"/mount", trees.Draw(t, "before"), trees.Draw(t, "after")
		before.create(t, mount)
		after.create(t, dir+"/guest")
		guest, err := os.OpenRoot(dir + "/guest")
		must(t, err)
		defer guest.Close()
		sent := stream(mount, "a", "", "a.b", "", "d", "")
		sent.Truncate(sent.Len() - 1024) // drop the end marker, so that Send continues the archive
		must(t, Send(sent, []Overlay{{mount, guest, guest}}))

		_, err = TakeSnapshot([]string{mount}).Receive(sent, dir, 1<<20)
		must(t, err)
		if diff := cmp.Diff(before, readTree(t, mount)); diff != "" {
			t.Fatalf("directory after Receive mismatch (-want +got):\n%s", diff)
		}
		set, err := Open(dir)
		must(t, err)
		for round := range 2 {
			out, err := set.Apply(false)
			if diff := cmp.Diff(after, readTree(t, mount)); err != nil || diff != "" || len(out.Refused) > 0 || round > 0 && len(out.Applied) > 0 {
				t.Fatalf("Apply %d: got %+v, %v, want no refusal, and nothing applied twice; mismatch (-want +got):\n%s", round, out, err, diff)
			}
		}
	})
}

func TestApplyRefuses(t *testing.T) {
	for name, c := range map[string]struct {
		sent          []string
		during, since tree
		reason        string
	}{
		"a link upwards":                  {sent: []string{"l", "->../outside"}, reason: "leads out"},
		"an absolute link":                {sent: []string{"l", "->/etc"}, reason: "leads out"},
		"a link by way of another":        {sent: []string{"dir", "/", "dir/up", "->..", "l", "->dir/up/.."}, reason: "leads out"},
		"an edit during the run":          {sent: []string{"file", "theirs"}, during: tree{"file": "my edit"}, reason: "during the run"},
		"a file made during the run":      {sent: []string{"dir", ""}, during: tree{"dir/mine": "mine"}, reason: "during the run"},
		"an edit since":                   {sent: []string{"file", "theirs"}, since: tree{"file": "mine"}, reason: "since the run"},
		"deleting what was edited":        {sent: []string{"file", ""}, since: tree{"file": "mine"}, reason: "since the run"},
		"a directory that gained a file":  {sent: []string{"dir", ""}, since: tree{"dir/mine": "mine"}, reason: "still holds mine"},
		"a parent that became a link":     {sent: []string{"dir", "/", "dir/new", "x"}, since: tree{"dir": "->../outside"}, reason: "not a folder"},
		"below a name that is now a link": {sent: []string{"new", "/", "new/x", "x"}, since: tree{"new": "->../outside"}, reason: "since the run"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			mount := dir + "/mount"
			tree{"mount": "/", "mount/file": "old", "mount/dir": "/", "outside": "/"}.create(t, dir)
			base := TakeSnapshot([]string{mount})
			c.during.create(t, mount)
			set, err := base.Receive(stream(mount, append(c.sent, "fine", "fine")...), dir, 1<<20)
			must(t, err)
			c.since.create(t, mount)
			want := readTree(t, mount)
			for _, partial := range []bool{false, true} {
				out, err := set.Apply(partial)
				if err != nil || len(out.Refused) == 0 || !strings.Contains(out.Refused[0].Reason, c.reason) {
					t.Fatalf("Apply(%v): got %+v, %v, want a refusal with %q", partial, out, err, c.reason)
				}
				got := readTree(t, mount)
				if delete(got, "dir/up"); partial {
					want["fine"] = "fine"
				}
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("directory after Apply(%v) mismatch (-want +got):\n%s", partial, diff)
				}
				if got := readTree(t, dir+"/outside"); len(got) > 0 {
					t.Errorf("outside the mount after Apply(%v): got %v, want nothing", partial, got)
				}
			}
			if info, err := os.Stat(mount + "/fine"); err != nil || info.Mode() != 0o644 {
				t.Errorf("Stat of an applied file: got %v, %v, want mode 0644 without the setuid bit", info, err)
			}
		})
	}
}

func TestApplyValidatesStoredPaths(t *testing.T) {
	for name, path := range map[string]string{
		"parent": "../x", "absolute": "/x", "parent after a name": "a/../../x", "the mount itself": ".", "empty": "",
	} {
		t.Run(name, func(t *testing.T) {
			set := Set{Changes: []Change{{Mount: t.TempDir(), Path: path, New: State{Type: Directory}}}}
			if out, err := set.Apply(true); err != nil || len(out.Refused) != 1 {
				t.Errorf("Apply of %q: got %+v, %v, want one refusal", path, out, err)
			}
		})
	}
}

func TestReceiveRefuses(t *testing.T) {
	mount := t.TempDir()
	for name, sent := range map[string]*bytes.Buffer{
		"upwards":       stream(mount, "../x", "x"),
		"elsewhere":     stream(mount+"2", "x", "x"),
		"below a link":  stream(mount, "l", "->/etc", "l/x", "x"),
		"below nothing": stream(mount, "d/x", "x"),
		"twice":         stream(mount, "d", "/", "d/x", "x", "d", "->/etc"),
		"too large":     stream(mount, "x", strings.Repeat("x", 60), "y", strings.Repeat("y", 60)),
		"cut short":     bytes.NewBuffer(stream(mount, "x", "x", "y", "y").Bytes()[:1024]),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if _, err := TakeSnapshot([]string{mount}).Receive(sent, dir, 100); err == nil || len(readTree(t, dir)) > 0 {
				t.Errorf("Receive: got %v and stored %v, want an error and nothing stored", err, readTree(t, dir))
			}
		})
	}
}

func FuzzNothingEscapes(f *testing.F) {
	f.Add("out\x00/\x00out/secret\x00x")
	f.Add("d\x00/\x00d/l\x00->..\x00out\x00\x00e\x00->d/l/out")
	f.Fuzz(func(t *testing.T, text string) {
		dir := t.TempDir()
		tree{"mount": "/", "mount/out": "->../outside", "outside": "/", "outside/secret": "secret"}.create(t, dir)
		pairs := strings.Split(text, "\x00")
		set, err := TakeSnapshot([]string{dir + "/mount"}).Receive(stream(dir+"/mount", pairs[:len(pairs)&^1]...), dir, 1<<20)
		if err != nil {
			return
		}
		_, _ = set.Apply(true) // a name may be too long
		if got := readTree(t, dir+"/outside"); !maps.Equal(got, tree{"secret": "secret"}) {
			t.Errorf("outside the mount: got %v, want only the unchanged secret", got)
		}
	})
}
