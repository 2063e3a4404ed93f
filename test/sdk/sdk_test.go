//go:build kernel

// Package sdk checks that tattle decodes each model API as the provider's own SDK does,
// on the same traffic.
package sdk

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"tattle/internal/capture/llm"
	"tattle/internal/capture/wire/wiretest"
	"tattle/internal/event"
	"tattle/test/harness"
)

// TestDecoder tests the decoder alone, on traffic that is split at random points.
func TestDecoder(t *testing.T) {
	scripts := install(t)
	server := wiretest.NewServer(t, serve(t, scripts))
	client := exec.Command("node", filepath.Join(scripts, "client.mjs"), server.URL)
	client.Env, client.Stderr = []string{"HOME=" + t.TempDir()}, os.Stderr
	printed, err := client.Output()
	if err != nil {
		t.Fatal(err)
	}
	for seed := range uint64(20) {
		var events []*event.Attributed
		d := llm.NewDecoder(func(raw *event.Raw) { events = append(events, &event.Attributed{Event: new(raw.Event())}) })
		for _, c := range wiretest.Fragment(server.Chunks(), seed) {
			d.Feed(c)
		}
		d.Close(0)
		if checkAgainstSDK(t, string(printed), events, false); t.Failed() {
			t.Fatalf("the traffic was split with seed %d", seed)
		}
	}
}

// TestRun tests the built program, over TLS.
func TestRun(t *testing.T) {
	scripts := install(t)
	for tap, sensor := range map[string]string{"uprobe": "ebpf", "proxy": "ptrace"} {
		t.Run(tap, func(t *testing.T) {
			const host = "openrouter.ai" // any host that the key tap decrypts will do, as a format is recognised by its content
			b := harness.New(t, nil)
			b.Resolve("127.0.0.2", host)
			b.ServeTLS("127.0.0.2:443", serve(t, scripts))
			b.Env = append(b.Env, "NODE_EXTRA_CA_CERTS="+harness.CABundle)
			r := b.Record([]string{"node", filepath.Join(scripts, "client.mjs"), "https://" + host}, "--tap", tap, "--sensor", sensor)
			if r.Exit != 0 {
				t.Fatalf("client.mjs exited with %d, want 0:\n%s", r.Exit, r.Stderr)
			}
			checkAgainstSDK(t, r.Stdout, r.Events, true)
		})
	}
}

// install returns a directory with the scripts, and with the packages that the lock file pins.
func install(t *testing.T) string {
	t.Helper()
	lock, err := os.ReadFile("testdata/package-lock.json")
	if err != nil {
		t.Fatal(err)
	}
	scripts := t.TempDir()
	if err := os.CopyFS(scripts, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	cache := cmp.Or(os.Getenv("AGENT_CACHE"), "/var/tmp/tattle-agents")
	modules := filepath.Join(cache, fmt.Sprintf("sdk-%.6x", sha256.Sum256(lock)), "node_modules")
	if _, err := os.Stat(modules); err != nil {
		fetch(t, cache, filepath.Dir(modules))
	}
	if err := os.Symlink(modules, filepath.Join(scripts, "node_modules")); err != nil {
		t.Fatal(err)
	}
	return scripts
}

// fetch installs the packages in dir, which appears only once it is complete.
func fetch(t *testing.T, cache, dir string) {
	t.Helper()
	staging := fmt.Sprint(dir, ".", os.Getpid())
	defer os.RemoveAll(staging)
	if err := os.CopyFS(staging, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	npm := exec.Command("npm", "ci", "--cache", filepath.Join(cache, "npm-cache"), "--ignore-scripts", "--no-audit", "--no-fund")
	npm.Dir = staging
	if output, err := npm.CombinedOutput(); err != nil {
		t.Fatalf("npm ci: %v\n%s", err, output)
	}
	if err := os.Rename(staging, dir); err != nil && !errors.Is(err, fs.ErrExist) {
		t.Fatal(err)
	}
}

// serve starts server.mjs, and returns a handler that passes requests on to it.
// A Unix socket reaches it from any network namespace.
func serve(t *testing.T, scripts string) http.Handler {
	t.Helper()
	socket := filepath.Join(t.TempDir(), "s")
	server := exec.CommandContext(t.Context(), "node", filepath.Join(scripts, "server.mjs"), socket)
	server.Stderr = os.Stderr
	_, _ = server.StdinPipe() // the server exits when this closes, even if the test is killed
	ready, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	if !bufio.NewScanner(ready).Scan() {
		t.Fatal("server.mjs did not start")
	}
	return harness.Relay(&httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "server" },
		FlushInterval: -1,
		Transport: &http.Transport{DisableCompression: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", socket)
		}},
	})
}
