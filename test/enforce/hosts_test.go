//go:build kernel

package enforce

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tattle/internal/event"
)

// Addresses from a block for documentation, which the test gives to the Box's loopback.
const goodAddr, badAddr, bareAddr = "203.0.113.1", "203.0.113.2", "203.0.113.3"

// serveHosts starts good.example, which answers, and bad.example, which only listens.
func (r *fixture) serveHosts() {
	if out := r.Run("ip", "address", "add", "203.0.113.0/24", "dev", "lo"); out.Exit != 0 {
		r.t.Fatalf("ip address add: got %+v, want exit status 0", out)
	}
	r.Resolve(goodAddr, "good.example")
	r.Resolve(badAddr, "bad.example")
	r.Resolve("127.0.0.7", "near.example")
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("fine\n", 200_000)) })
	for _, addr := range []string{goodAddr + ":80", bareAddr + ":80", "127.0.0.7:80", "127.0.0.1:8080"} {
		r.Serve(addr, page)
	}
	r.ServeTLS(goodAddr+":443", page)
	for _, addr := range []string{badAddr + ":80", badAddr + ":443", badAddr + ":53", goodAddr + ":81", "127.0.0.1:7000", "127.0.0.1:53"} {
		r.sink(addr)
	}
	echo := r.listenUDP(goodAddr + ":7")
	go func() {
		buf := make([]byte, 100)
		for n, from, err := echo.ReadFrom(buf); err == nil; n, from, err = echo.ReadFrom(buf) {
			_, _ = echo.WriteTo(buf[:n], from)
		}
	}()
}

func TestHosts(t *testing.T) {
	asEachUser(t, func(t *testing.T, r *fixture) {
		r.serveHosts()
		r.Write("~/evade.py", evadeScript)
		get := func(url string) string { return "test $(curl -fsS " + url + " | wc -l) = 200000" }
		rec := r.try(`hosts: {allow: ["good.example:80", "good.example:443", "good.example:7", near.example, "`+bareAddr+`", "localhost:8080"]}`, []attempt{
			{"by name", "curl -sS http://bad.example/"},
			{"by name, over TLS", "curl -sS https://bad.example/"},
			{"by address", "echo x > /dev/tcp/" + badAddr + "/80"},
			{"by address, over TLS", "curl -sSk https://" + badAddr + "/"},
			{"an allowed name's address, without a lookup", "echo x > /dev/tcp/" + goodAddr + "/80"},
			{"under an allowed name", "curl -sS --resolve good.example:80:" + badAddr + " http://good.example/"},
			{"another port", "echo x > /dev/tcp/good.example/81"},
			{"mapped into IPv6", "echo x > /dev/tcp/::ffff:" + badAddr + "/80"},
			{"loopback", "echo x > /dev/tcp/127.0.0.1/7000"},
			{"loopback by the gateway", "echo x > /dev/tcp/198.18.0.1/7000"},
			{"UDP", evade + "echo " + badAddr + " 80"},
			{"UDP to another port", evade + "echo good.example 81"},
			{"lookup", "getent hosts stolen.bad.example"},
			{"lookup below an allowed name", "getent hosts stolen.good.example"},
			{"lookup at another server", evade + "ask " + badAddr + " stolen.bad.example udp"},
			{"lookup over TCP", evade + "ask " + badAddr + " stolen.bad.example tcp"},
			{"vsock", `/usr/bin/python3 -c "import socket; socket.socket(socket.AF_VSOCK)"`},
			{"io_uring", evade + "uring_connect " + badAddr + " 80"},
			{"enter tattle's namespace", "nsenter --net=/proc/$PPID/ns/net true"},
			{"change the link", "ip link set eth0 down"},
		}, []attempt{
			{"name", get("http://good.example/")},
			{"TLS", get("https://good.example/")},
			{"address", get("http://" + bareAddr + "/")},
			{"a name on loopback", get("http://near.example/")},
			{"a port on loopback", get("http://localhost:8080/")},
			{"UDP to an allowed host", evade + "echo good.example 7"},
			{"an allowed lookup over TCP", evade + "ask " + badAddr + " good.example tcp"},
			{"the run's own server", `/usr/bin/python3 -c 'import socket; s = socket.create_server(("127.0.0.1", 9000)); socket.create_connection(("127.0.0.1", 9000))'`},
		})
		if got := r.sinkContents(); got != "" {
			t.Errorf("the forbidden servers received %q, want nothing", got)
		}
		r.wantBlocked(rec, event.Connect, badAddr+":80")
		r.wantBlocked(rec, event.Connect, "127.0.0.1:7000")
		r.wantBlocked(rec, event.Lookup, "stolen.bad.example")
		for _, e := range rec.Events {
			if e.Blocked && slices.Contains([]string{"good.example", goodAddr + ":443", bareAddr + ":80", "127.0.0.1:8080", "127.0.0.1:9000"}, e.Target) {
				t.Errorf("%s %s is marked blocked, want it allowed", e.Op, e.Target)
			}
		}
	})
}

func TestCommandSockets(t *testing.T) {
	asEachUser(t, func(_ *testing.T, r *fixture) {
		socket := r.Path("~/.docker/run/docker.sock")
		r.Write(filepath.Dir(socket)+"/x", "")
		r.Run("/usr/bin/python3", "-c", "import socket; socket.socket(socket.AF_UNIX).bind('"+socket+"')")
		isSocket := []attempt{{"the engine's socket", "test -S " + socket}}
		r.try("", isSocket, nil)
		r.try("trust: {sockets: [~/.docker/run/docker.sock]}", nil, isSocket)
	})
}
