//go:build kernel

package uprobe_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"tattle/internal/event"
)

// Each client posts the file named body to the URL in $1.
var clients = map[string]string{
	"curl":        `curl -sS --http1.1 -o /dev/null --data-binary @body "$1"`,
	"wget GnuTLS": `wget -q -O /dev/null --post-file body "$1"`,
	"python dlopen": `/usr/bin/python3 -c '
import sys, urllib.request
urllib.request.urlopen(sys.argv[1], open("body", "rb").read()).read()' "$1"`,
	"python asyncio": `/usr/bin/python3 -c '
import asyncio, sys, urllib.parse
async def main(url, body):
    r, w = await asyncio.open_connection(url.hostname, url.port, ssl=url.scheme == "https")
    w.write(b"POST /?%b HTTP/1.0\r\nHost: %b\r\nContent-Length: %d\r\n\r\n%b" % (url.query.encode(), url.hostname.encode(), len(body), body))
    await r.read()
asyncio.run(main(urllib.parse.urlparse(sys.argv[1]), open("body", "rb").read()))' "$1"`,
	"node": `node -e 'fetch(process.argv[1], {method: "POST", body: fs.readFileSync("body")}).then(r => r.text())' "$1"`,
}

func TestClients(t *testing.T) {
	b := newBox(t)
	body := filler(3 << 20)
	b.Write("body", body)
	for name, client := range clients {
		t.Run(name, func(t *testing.T) {
			flows := tap(t, b,
				`post() { `+client+"\n}; post $1; post $2",
				"https://"+host+":8443/?size=1000000", "http://"+host+":8080/?size=1000000").wantComplete(t, 2)
			for i, via := range []event.Via{event.ViaTLS, event.ViaTCP} {
				f := flows[i]
				f.wantExchange(t, host, body)
				if f.Via != via || !bytes.HasPrefix(f.out, []byte("POST /")) || !bytes.HasSuffix(f.out, []byte("\r\n\r\n"+body)) ||
					!bytes.HasSuffix(f.in, []byte(">"+filler(1000000))) {
					t.Errorf("got via %d, %d bytes sent (%.40q) and %d received, want via %d, the whole POST and the whole response",
						f.Via, len(f.out), f.out, len(f.in), via)
				}
			}
		})
	}
}

func TestShortLivedProcesses(t *testing.T) {
	n := 20
	if testing.Short() { // in an emulated guest
		n = 2
	}
	c := tap(t, newBox(t), `for i in $(seq $2); do sh -c 'sh -c "curl -sS -d hello $0"' "$1" & done; wait`, "https://"+host+":8443/", fmt.Sprint(n))
	pids := map[int]bool{}
	for _, f := range c.wantComplete(t, n) {
		f.wantExchange(t, host, "hello")
		pids[f.PID] = true
	}
	if len(pids) != n {
		t.Errorf("got %d processes, want %d", len(pids), n)
	}
}

// Node's sessions are bound to sockets by size and order, so the hardest case is requests
// of equal size.
func TestParallelConnectionsKeepTheirHosts(t *testing.T) {
	for _, version := range []string{"--tls-max-v1.2", "--tls-min-v1.3"} {
		t.Run(version, func(t *testing.T) {
			c := tap(t, newBox(t), `node $1 -e '
const post = name => new Promise(done => https.request("https://" + name + ".`+host+`:8443/", {method: "POST", agent: false},
	r => r.resume().on("end", done)).end("same size"));
(async () => { for (let i = 0; i < 5; i++) await Promise.all([..."abcdabcd"].map(post)) })()'`, version)
			for _, f := range c.wantComplete(t, 40) {
				f.wantExchange(t, f.Host, "same size")
				if !strings.Contains(string(f.out), "Host: "+f.Host) {
					t.Errorf("the connection to %s: got the request %q, want one for that host", f.Host, f.out)
				}
			}
		})
	}
}

func TestLibraryOnlyInAContainer(t *testing.T) {
	c := tap(t, newBox(t), `mkdir private
unshare --mount --pid --fork --mount-proc sh -ec '
	mount -t tmpfs none private
	cp $(ldd /usr/bin/curl | grep -o "/[^ ]*libssl[^ ]*") private/
	LD_LIBRARY_PATH=$PWD/private curl -sS -d inside "$0"' "$1"`, "https://"+host+":8443/")
	c.wantComplete(t, 1)[0].wantExchange(t, host, "inside")
}

func TestSocketIsTheClientsOwn(t *testing.T) {
	c := tap(t, newBox(t), `/usr/bin/python3 -c '
import http.client, os
c = http.client.HTTPSConnection("`+host+`", 8443)
c.request("POST", "/", "hello")
print(os.getpid(), os.fstat(c.sock.fileno()).st_ino, "%s:%d" % c.sock.getsockname(), end="")
c.getresponse().read()'`)
	f := c.wantComplete(t, 1)[0]
	if got := fmt.Sprint(f.PID, " ", f.Socket, " ", f.Local); got != c.output {
		t.Errorf("process, socket and address: got %s, want %s", got, c.output)
	}
}

func TestStdioServers(t *testing.T) {
	const request, response = `{"method":"tools/call","jsonrpc":"2.0","id":1}` + "\n", `{"result":{},"jsonrpc":"2.0","id":1}` + "\n"
	b := newBox(t)
	b.Write("request", request)
	b.Write("response", response)
	for name, script := range map[string]string{
		"pipes":      `cat request | sh -c 'exec /usr/bin/python3 -c "input(); print(open(\"response\").read(), end=\"\")"' | cat`,
		"socketpair": `node -e 'child_process.execFileSync("sed", ["-n", "r response"], {input: fs.readFileSync("request")})'`,
		"moved descriptors": `cat request | /usr/bin/python3 -c '
import os
i, o = os.dup(0), os.dup(1)
os.dup2(os.open("/dev/null", 0), 0); os.dup2(2, 1)
os.read(i, 999); print("noise", flush=True); os.write(o, open("response", "rb").read())' | cat`,
	} {
		t.Run(name, func(t *testing.T) {
			f := tap(t, b, `echo '{"id":1}' | cat; `+script).wantComplete(t, 1)[0]
			if f.Via != event.ViaStdio || string(f.out) != request || string(f.in) != response {
				t.Errorf("got via %d, request %q, response %q, want %d, %q, %q", f.Via, f.out, f.in, event.ViaStdio, request, response)
			}
		})
	}
}
