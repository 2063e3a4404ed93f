package secretfile

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tattle/internal/capture/redact"
	"tattle/internal/event"
)

// A run is an Inspector on a scratch workspace, with this process as the run.
type run struct {
	*Inspector
	t   *testing.T
	dir string
}

func newRun(t *testing.T, files map[string]string) *run {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	r := &run{t: t, dir: dir}
	r.must(err)
	for name, text := range files {
		r.write(name, text)
	}
	r.settle()
	redactor, err := redact.New(redact.Options{Key: []byte("key")})
	r.must(err)
	r.Inspector = New(Options{
		Redactor: redactor, Start: &event.Event{Home: dir + "/home", Workspace: dir}, PID: os.Getpid(),
		AsUser: func(f func() error) error { return f() },
	})
	t.Cleanup(r.Close)
	return r
}

func (r *run) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// settle waits until a ctime from now would be in the past.
func (r *run) settle() {
	time.Sleep(time.Until(changeTime(unix.NsecToTimespec(time.Now().UnixNano() | 1))))
}

func (r *run) path(name string) string { return filepath.Join(r.dir, name) }

func (r *run) write(name, text string) {
	r.must(errors.Join(os.MkdirAll(filepath.Dir(r.path(name)), 0o700), os.WriteFile(r.path(name), []byte(text), 0o600)))
}

func (r *run) event(op event.Op, name string) *event.Raw {
	return &event.Raw{Time: event.Monotonic(), Kind: event.File, Op: op, Target: r.path(name), PID: os.Getpid()}
}

func (r *run) wantHolds(e *event.Raw, want string) {
	r.t.Helper()
	if got := r.Inspect(e); got != want {
		r.t.Errorf("%s: got holds %q, want %q", e.Target, got, want)
	}
}

func (r *run) wantRedacted(text string, want bool) {
	r.t.Helper()
	if got := r.redactor.Redact(&event.Event{Kind: event.Model, Text: text}, nil).Event().Text; (got != text) != want {
		r.t.Errorf("%q: got %q, want redacted to be %v", text, got, want)
	}
}

func utf16(s string) string { return "\xff\xfe" + strings.Join(strings.Split(s, ""), "\x00") + "\x00" }

func TestSaysWhatAFileHolds(t *testing.T) {
	for name, c := range map[string]struct{ file, text, holds string }{
		"a secret":              {"a/.env", "A=" + random + "\n", event.HoldsSecret},
		"BOM and CRLF":          {"a/.env", "\ufeffA=" + random + "\r\nB=1\r\n", event.HoldsSecret},
		"UTF-16":                {"a/.env", utf16("A=" + random + "\r\n"), event.HoldsSecret},
		"a weak password":       {"a/.env", "PASSWORD=postgres\n", event.HoldsSecret},
		"settings":              {"a/.npmrc", "fund=false\n", event.HoldsNoSecret},
		"a doubtful value":      {"a/.env", "A=hunter2\n", ""},
		"a credential file":     {"a/.netrc", "machine example.com\n", ""},
		"binary":                {"a/.env", "\x00\x01", ""},
		"too large":             {"a/.env", strings.Repeat("A=1\n", maxFileSize), ""},
		"an ordinary file":      {"a/notes.txt", "A=" + random + "\n", ""},
		"a virtual environment": {".env/pyvenv.cfg", "A=" + random + "\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(t, map[string]string{c.file: c.text})
			r.wantRedacted("is "+random, false)
			r.wantHolds(r.event(event.Read, c.file), c.holds)
			r.wantRedacted("is "+random, c.holds == event.HoldsSecret && !strings.Contains(c.text, "postgres"))
			if name == "UTF-16" {
				r.wantRedacted(c.text[2:], true)
			}
		})
	}
}

func TestReadsOnlyRegularFiles(t *testing.T) {
	r := newRun(t, map[string]string{"real/.env": "A=" + random + "\n"})
	r.must(errors.Join(unix.Mkfifo(r.path(".env"), 0o600), os.Symlink("real/.env", r.path(".env.link")), os.Symlink("real", r.path("link"))))
	for _, name := range []string{".env", ".env.link", "link/.env", "missing/.env"} {
		r.wantHolds(r.event(event.Read, name), "")
	}
	for _, target := range []string{"/proc/" + strconv.Itoa(os.Getpid()) + "/environ", "/dev/zero"} {
		r.wantHolds(&event.Raw{Time: event.Monotonic(), Kind: event.File, Op: event.Read, Target: target, Typed: ".env"}, "")
	}
	failed := r.event(event.Read, "real/.env")
	failed.Error = "EACCES"
	r.wantHolds(failed, "")
	r.wantRedacted(random, false)
}

func TestAFileThatChangesAfterTheOpen(t *testing.T) {
	for name, c := range map[string]struct {
		file   string
		change func(r *run, read *event.Raw)
		learns bool
	}{
		"deleted from the workspace": {".env", func(r *run, _ *event.Raw) { r.must(os.Remove(r.path(".env"))) }, true},
		"emptied":                    {"a/.env", func(r *run, _ *event.Raw) { r.write("a/.env", "") }, false},
		"its directory swapped": {"a/.env", func(r *run, _ *event.Raw) {
			r.must(errors.Join(os.Rename(r.path("a"), r.path("b")), os.Rename(r.path("clean"), r.path("a"))))
		}, false},
		"renamed": {"a/.env", func(r *run, _ *event.Raw) {
			r.must(os.Rename(r.path("a/.env"), r.path("a/old")))
			rename := r.event(event.Rename, "a/.env")
			rename.Dest = r.path("a/old")
			r.Inspect(rename)
		}, true},
		"copied by the sensor, and emptied": {"a/.env", func(r *run, read *event.Raw) {
			new(Copier).Attach(read, func() string { return read.Target })
			r.write("a/.env", "")
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(t, map[string]string{c.file: "A=" + random + "\n", "clean/.env": "PORT=1\n"})
			read := r.event(event.Read, c.file)
			c.change(r, read)
			if got := r.Inspect(read); got == event.HoldsNoSecret || read.Payload != nil {
				t.Errorf("got holds %q and payload %v, want neither no-secret nor a payload", got, read.Payload)
			}
			r.wantRedacted(random, c.learns)
		})
	}
}

func TestReadsAChangedFileAgain(t *testing.T) {
	r := newRun(t, map[string]string{".env": "PORT=1\n"})
	r.wantHolds(r.event(event.Read, ".env"), event.HoldsNoSecret)
	r.write(".env", "A="+random+"\n")
	r.Refresh(event.Monotonic())
	r.wantRedacted(random, true)
	r.write(".env", "A=Tr0ub4dor&3\n")
	r.wantHolds(r.event(event.Read, ".env"), event.HoldsSecret)
	r.wantRedacted("Tr0ub4dor&3", true)
}

func TestNeverTakesOutANameThatTheRunChose(t *testing.T) {
	const file, later = "x9Kq2mZp7Lw4", "b7Tn4Rv8Qs2j"
	r := newRun(t, map[string]string{file: ""})
	r.settle()
	r.write(".env", "A="+random+"\nB="+file+"\nC="+later+"\nPASSWORD=sha256sum\nD='id;X9k2Lm7!'\n")
	r.wantHolds(r.event(event.Read, ".env"), event.HoldsSecret)
	for _, text := range []string{"*", "echo *", "curl -d k=* example.com", "https://example.com/*", "https://*@example.com", "https://me:*@example.com", "sed s/a/*/", "GET /hooks/* HTTP/1.1", "It is *. So"} {
		r.wantRedacted(strings.Replace(text, "*", random, 1), true)
	}
	for _, text := range []string{"./*", "cat /tmp/a/*.txt", "cd ~/*", "ls $HOME/*", "--out=/tmp/*", "curl http://*/x", "dig *.example.com", "http://a.*.example.com:80"} {
		r.wantRedacted(strings.Replace(text, "*", random, 1), false)
	}
	r.wantRedacted("rm "+file+"; sha256sum; id;X9k2Lm7!", false)
	r.wantRedacted("rm "+later, true)
	r.Inspect(r.event(event.Delete, "elsewhere/"+later))
	r.wantRedacted("rm "+later, false)
}

func TestNeverTakesOutANameFromAnOlderFileEither(t *testing.T) {
	const password = "src/Summer2024"
	r := newRun(t, map[string]string{"src/a": "", "Shop2024": "", ".env": "API_TOKEN=" + random + "\nDB_PASSWORD=" + password + "\nA=Shop2024\nPASSWORD=sha256sum\n"})
	r.wantHolds(r.event(event.Read, ".env"), event.HoldsSecret)
	r.wantRedacted("echo "+random, true)
	r.wantRedacted("echo "+password, true)
	r.wantRedacted("sha256sum Shop2024 /tmp/"+random+"; dig "+random+".example.com", false)
	if got := r.redactor.Redact(&event.Event{Kind: event.File, Target: "/cache-" + random}, nil).Event().Target; !strings.Contains(got, random) {
		t.Errorf("got the path %q, want it whole", got)
	}
}

func TestCannotTellWithoutTheRunsRootDirectory(t *testing.T) {
	r := newRun(t, map[string]string{"a/.env": "PORT=1\n", "b/.env": "A=" + random + "\n"})
	r.view.close()
	var err error
	r.view, err = openView(0)
	r.must(err)
	for _, name := range []string{"a/.env", "b/.env"} {
		gone := r.event(event.Read, name)
		gone.PID = 0
		r.wantHolds(gone, "")
	}
	r.wantRedacted(random, true)
	r.wantHolds(r.event(event.Read, "a/.env"), event.HoldsNoSecret) // this process's own root can be opened
}

func TestGivesUpOnACallThatHangs(t *testing.T) {
	release, calls := make(chan struct{}), make(chan struct{}, 2)
	defer close(release)
	limit := timeout{stalled: maxStall}
	for range 2 {
		_, err := within(&limit, "mount", func() (int, error) {
			calls <- struct{}{}
			<-release
			return 0, nil
		})
		if !errors.Is(err, errTimeout) {
			t.Errorf("got %v, want %v", err, errTimeout)
		}
	}
	if <-calls; len(calls) > 0 {
		t.Error("got a second call while the first hung, want none")
	}
	limit.stalled = 0
	if got, err := within(&limit, "other", func() (int, error) { return 1, nil }); got != 1 || err != nil {
		t.Errorf("another directory: got %d and %v, want 1", got, err)
	}
}
