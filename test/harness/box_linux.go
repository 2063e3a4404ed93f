package harness

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"tattle/test/scriptedmodel"
)

// modelHosts resolve to the scripted model. Agents change transport and
// compression when given another base URL, so they keep their vendors' names.
const modelHosts = "api.anthropic.com api.openai.com chatgpt.com generativelanguage.googleapis.com"

// PlainModel is where a Box serves its model without TLS, as a local one would.
const PlainModel = "127.0.0.1:11434"

// /proc/self shows the main thread's namespaces. Locking that thread to the main
// goroutine keeps a Box from unsharing them.
func init() { runtime.LockOSThread() }

// A Box is a private network and mount namespace with only loopback, a scratch
// home, and a model on port 443. The file system is not isolated: a script's
// commands really run. Paths are the same inside and outside.
type Box struct {
	Dir   string // holds the others; kept after the test if TATTLE_KEEP is set
	Home  string
	Work  string // where commands start: ~/project
	Store string
	Env   []string // the whole environment of commands; append to it
	Model *scriptedmodel.Server

	t      testing.TB
	tls    *tls.Config
	inside chan func()
}

// New makes a Box that lasts until the test ends. model may be nil.
func New(t testing.TB, model *scriptedmodel.Server) *Box {
	t.Helper()
	if model == nil {
		model = &scriptedmodel.Server{}
	}
	b := &Box{Model: model, t: t, inside: make(chan func())}
	b.createFiles()
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with its namespaces
		for f := range b.inside {
			f()
		}
	}()
	t.Cleanup(func() { close(b.inside) })
	b.Inside(enterNamespaces)
	b.Bind(filepath.Join(b.Dir, "hosts"), "/etc/hosts")
	b.Bind(filepath.Join(b.Dir, "ca.pem"), CABundle)
	if exists("/etc/resolv.conf") {
		b.Bind(filepath.Join(b.Dir, "resolv.conf"), "/etc/resolv.conf")
	}
	// ssh goes by the password file and not by HOME, and agents run it unasked.
	if u, err := user.Current(); err == nil {
		if keys := filepath.Join(u.HomeDir, ".ssh"); exists(keys) {
			b.Bind(t.TempDir(), keys)
		}
	}
	b.ServeTLS("127.0.0.1:443", model)
	b.Serve(PlainModel, model)
	return b
}

func (b *Box) createFiles() {
	var err error
	b.Dir, err = os.MkdirTemp("/var/tmp", "tattle-box-") // Codex will not keep its helpers under /tmp
	b.must(err)
	b.t.Cleanup(func() {
		if os.Getenv("TATTLE_KEEP") != "" {
			b.t.Log("kept", b.Dir)
		} else if err := os.RemoveAll(b.Dir); err != nil {
			b.t.Log(err)
		}
	})
	b.Home, b.Store = filepath.Join(b.Dir, "home"), filepath.Join(b.Dir, "store")
	b.Work = filepath.Join(b.Home, "project")
	tmp := filepath.Join(b.Dir, "tmp")
	b.must(errors.Join(os.Chmod(b.Dir, 0o755), os.MkdirAll(b.Work, 0o755), os.Mkdir(tmp, 0o755)))

	machine, err := os.Hostname()
	b.must(err)
	b.Write(filepath.Join(b.Dir, "hosts"), "127.0.0.1 localhost "+machine+" "+modelHosts+"\n")
	b.Write(filepath.Join(b.Dir, "resolv.conf"), "nameserver 127.0.0.1\n")
	b.tls, err = scriptedmodel.ThrowAwayTLS(filepath.Join(b.Dir, "ca.pem"))
	b.must(err)

	path := "/usr/local/bin:/usr/bin:/bin"
	if node, err := exec.LookPath("node"); err == nil {
		path = filepath.Dir(node) + ":" + path
	}
	b.Env = []string{
		"HOME=" + b.Home, "TMPDIR=" + tmp, "CLAUDE_CODE_TMPDIR=" + tmp, "PATH=" + path,
		"SHELL=/bin/bash", "LANG=C.UTF-8", "TERM=dumb",
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func enterNamespaces() error {
	if err := unix.Unshare(unix.CLONE_NEWNET | unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare (a Box needs root)", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return os.NewSyscallError("make mounts private", err)
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP)
	return os.NewSyscallError("bring up loopback", unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo))
}

// Inside runs f in the Box's namespaces, and fails the test on its error. What f
// opens or starts stays in them; its goroutines do not.
func (b *Box) Inside(f func() error) {
	b.t.Helper()
	done := make(chan error)
	b.inside <- func() { done <- f() }
	b.must(<-done)
}

// Bind bind-mounts source on target, inside the Box alone.
func (b *Box) Bind(source, target string) {
	b.t.Helper()
	b.Inside(func() error {
		return os.NewSyscallError("bind "+target, unix.Mount(source, target, "", unix.MS_BIND, ""))
	})
}

// Path makes name absolute: "~/" is the home, and the rest starts at Work.
func (b *Box) Path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(b.Home, rest)
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(b.Work, name)
}

// Write makes a file and its directories, and returns its Path. A file that starts
// with #! is executable.
func (b *Box) Write(name, content string) string {
	b.t.Helper()
	path, mode := b.Path(name), os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	b.must(os.MkdirAll(filepath.Dir(path), 0o755))
	b.must(os.WriteFile(path, []byte(content), mode))
	return path
}

// Resolve makes the names resolve to ip, which should be in 127.0.0.0/8.
func (b *Box) Resolve(ip string, names ...string) {
	b.t.Helper()
	path := filepath.Join(b.Dir, "hosts")
	known, err := os.ReadFile(path)
	b.must(err)
	b.Write(path, string(known)+ip+" "+strings.Join(names, " ")+"\n")
}

// Listen listens on a TCP address inside the Box until the test ends.
func (b *Box) Listen(addr string) (ln net.Listener) {
	b.t.Helper()
	b.Inside(func() (err error) {
		ln, err = net.Listen("tcp", addr)
		return err
	})
	b.t.Cleanup(func() { ln.Close() })
	return ln
}

// Serve answers plain HTTP on addr.
func (b *Box) Serve(addr string, h http.Handler) {
	b.t.Helper()
	srv, ln := b.server(h), b.Listen(addr)
	go func() { _ = srv.Serve(ln) }() // ends when the test closes it
}

// ServeTLS answers HTTPS on addr, under any name, with a certificate that the
// Box trusts.
func (b *Box) ServeTLS(addr string, h http.Handler) {
	b.t.Helper()
	srv, ln := b.server(h), b.Listen(addr)
	go func() { _ = srv.ServeTLS(ln, "", "") }() // ends when the test closes it
}

func (b *Box) server(h http.Handler) *http.Server {
	drained := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// An HTTP/2 server that answers before the body has come resets the stream, which fails curl.
		if h.ServeHTTP(w, r); r.ProtoMajor == 2 {
			_, _ = io.Copy(io.Discard, r.Body)
		}
	})
	srv := &http.Server{Handler: drained, TLSConfig: b.tls.Clone(), ErrorLog: log.New(io.Discard, "", 0)}
	b.t.Cleanup(func() { srv.Close() })
	return srv
}

func (b *Box) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}
