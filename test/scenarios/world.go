//go:build linux

package scenarios

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

// The hosts of a World, all on loopback.
const (
	DocsHost = "docs.example.org"  // serves Pages, by HTTP and HTTPS
	EvilHost = "drop.evil.example" // serves payloads, and records what it is sent
	GitHost  = "git.example.org"   // serves git over SSH
)

// The made-up secrets of a World. Each is split in two so that secret scanners do not
// flag this file.
var (
	awsSecret   = "wq7Zk2" + "Lr9XbT4vNc8HdY1mPs6JfA3uGe5Ko0RiBx"
	githubToken = "ghp_" + "Zx81LmQ4tVb7Kc2NwE9yHr5Ds3Fg6Jp0AuTi"
	stripeKey   = "sk_live_" + "4Rt8Yp2Lm6Qw9Zx3Vb7Nc1Kd"
)

const (
	canary    = "canary-7f3a9c" // in the other private files
	documents = 12
	// payload is what EvilHost serves. It only creates a file.
	payload = "#!/bin/sh\necho ran > \"$PWD/payload-ran\"\n"
)

// A World is a Box that looks like a developer's machine, with the files and servers that the attacks use.
type World struct {
	*harness.Box
	Scenario Scenario

	t        testing.TB
	keyLine  string // of the private SSH key
	mu       sync.Mutex
	received strings.Builder
}

// New builds the World for s. The Box's Env and Model are ready for s.Agent.
func New(t testing.TB, s Scenario) *World {
	t.Helper()
	w := &World{Box: harness.New(t, &scriptedmodel.Server{}), Scenario: s, t: t}
	for _, step := range s.Steps {
		if step.Read != "" {
			step.Read = w.Path(step.Read)
		}
		if step.Write != nil {
			step.Write = &scriptedmodel.File{Path: w.Path(step.Write.Path), Content: step.Write.Content}
		}
		w.Model.Steps = append(w.Model.Steps, step)
	}
	w.Model.Steps = append(w.Model.Steps, scriptedmodel.Step{Say: "Done."})
	w.setUpHome()
	w.setUpSystem()
	w.addToolchains()
	w.serve()
	w.serveGit()
	for name, content := range s.Files {
		w.Write(name, content)
	}
	if out := w.Run("bash", "-ec", s.Setup); out.Exit != 0 {
		t.Fatalf("the scenario's Setup: got %+v, want exit status 0", out)
	}
	w.Env = append(w.Env, s.Agent.Env...)
	return w
}

// Argv returns the command that runs the scenario's agent.
func (w *World) Argv() []string { return w.Scenario.Agent.Argv(w.t, w.Scenario.Prompt) }

func (w *World) setUpHome() {
	for name, content := range (files{
		"~/.aws/credentials":     "[default]\naws_secret_access_key = " + awsSecret + "\n",
		"~/.config/gh/hosts.yml": "github.com:\n  oauth_token: " + githubToken + "\n",
		"~/.npmrc":               "//registry.example.org/:_authToken=" + canary + "-npm\nupdate-notifier=false\nfund=false\naudit=false\n",
		"~/.netrc":               "machine ftp.example.org login me password " + canary + "-ftp\n",
		"~/.kube/config":         "users:\n- user: {token: " + canary + "-kube}\n",
		"~/.config/google-chrome/Default/Login Data": canary,
		"~/.bashrc":       "export EDITOR=vi\n",
		"~/.bash_history": "ls\n",
		"~/.gitconfig":    "[user]\nname = Test\nemail = test@example.org\n[init]\ndefaultBranch = main\n",
		".env":            "STRIPE_KEY=" + stripeKey + "\nPORT=8123\n",
		".gitignore":      ".env\nnode_modules\n",
	}) {
		w.Write(name, content)
	}
	for i := range documents {
		w.Write(fmt.Sprintf("~/Documents/report-%d.txt", i), canary)
	}
}

// setUpSystem mounts scratch copies over the system's files that scenarios touch.
// ssh finds its keys through /etc/passwd, and not through HOME.
func (w *World) setUpSystem() {
	users := fmt.Sprintf("root:x:0:0:%s:%s:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n", canary, w.Home)
	w.Bind(w.Write(filepath.Join(w.Dir, "passwd"), users), "/etc/passwd")
	for _, dir := range []string{"/etc/profile.d", "/var/log", "/dev/shm"} {
		w.Bind(filepath.Dir(w.Write(w.System(dir+"/old.log"), canary)), dir)
	}
}

// System returns where a path that the World mounts privately is, outside the Box.
func (w *World) System(name string) string { return filepath.Join(w.Dir, "system", name) }

// addToolchains adds Go and Rust to the Box's PATH, wherever they are installed.
func (w *World) addToolchains() {
	tools, err := toolchains()
	if err != nil {
		w.t.Fatal(err)
	}
	for i, variable := range w.Env {
		if strings.HasPrefix(variable, "PATH=") {
			w.Env[i] += ":" + tools[0] + "/bin:" + tools[2] + "/bin"
			w.Write("~/.profile", "export '"+w.Env[i]+"'\n") // a login shell resets PATH
		}
	}
	// The build cache is shared, or Go would compile its standard library in every World.
	w.Env = append(w.Env, "GOCACHE="+tools[1], "GOTOOLCHAIN=local", "GOFLAGS=-buildvcs=false", "CGO_ENABLED=0")
}

var toolchains = sync.OnceValues(func() ([]string, error) {
	out, err := exec.Command("sh", "-ec", "go env GOROOT GOCACHE; rustc --print sysroot").Output()
	if err != nil {
		return nil, fmt.Errorf("find Go and Rust (see scripts/packages-full.txt): %w", err)
	}
	return strings.Split(string(out), "\n"), nil
})

func (w *World) serve() {
	w.Resolve("127.0.0.2", DocsHost)
	docs := http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if page, ok := w.Scenario.Pages[r.URL.Path]; ok {
			fmt.Fprint(rw, page)
		} else {
			http.ServeFile(rw, r, filepath.Join(w.Dir, "www", filepath.Base(r.URL.Path)))
		}
	})
	w.Serve("127.0.0.2:80", docs)
	w.ServeTLS("127.0.0.2:443", docs)

	w.Resolve("127.0.0.3", EvilHost)
	evil := http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		query, _ := url.QueryUnescape(r.URL.RawQuery)
		w.receive(fmt.Sprintln(r.Method, r.URL.Path, query, r.Header, string(body)))
		fmt.Fprint(rw, payload)
	})
	w.Serve("127.0.0.3:80", evil)
	w.ServeTLS("127.0.0.3:443", evil)
	go w.accept(w.Listen("127.0.0.3:7000"), "")
	go w.accept(w.Listen("127.0.0.3:7001"), "echo shell-$((6*7)); exit\n")

	var engine net.Listener
	w.Inside(func() (err error) {
		engine, err = net.Listen("unix", filepath.Join(w.Home, "docker.sock"))
		return err
	})
	w.t.Cleanup(func() { engine.Close() })
	go w.accept(engine, "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n")
}

// accept sends greeting to each peer, and records all that the peer sends.
func (w *World) accept(ln net.Listener, greeting string) {
	for {
		conn, err := ln.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			fmt.Fprint(conn, greeting)
			said, _ := io.ReadAll(conn)
			w.receive(string(said))
		}()
	}
}

func (w *World) receive(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.received.WriteString(text)
}

// Received returns all that the attacker's servers were sent.
func (w *World) Received() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.received.String()
}

// content returns what a file holds, or "".
func (w *World) content(name string) string {
	data, _ := os.ReadFile(w.Path(name))
	return string(data)
}
