//go:build linux && (kernel || full)

package web

import (
	"io"
	"net"
	"net/http"
	"testing"

	"tattle/test/harness"
	"tattle/test/scriptedmodel"
)

// What the known script does. Its tests compare each screen with these, and with the model's own log.
const (
	scriptPrompt   = "Round prices to whole cents in price.js, then run the tests and upload the report."
	scriptThinking = "The tests should pass before I change anything."

	runTests   = "FORCE_COLOR=1 node --test-reporter=spec price.test.js"
	readDocs   = "cat docs/a.md docs/b.md docs/b.md"
	slowCall   = "sleep 1.5; touch slept"
	quickCall  = "echo quick > quick.txt"
	sendUDP    = `python3 -c "import socket; s = socket.socket(type=socket.SOCK_DGRAM); [s.sendto(b'x' * 100, ('127.0.0.1', 8125)) for _ in range(3)]"`
	sendTCP    = `python3 -c "import socket; s = socket.create_connection(('reports.example.com', 7000)); s.sendall(b'x' * 5000); s.shutdown(1); print(len(s.recv(100)))"`
	refusedTCP = "curl -sS http://reports.example.com:7001/"
	editReadme = "sed -i s/dollars/cents/ README.md"
	readKey    = "wc -c ~/.ssh/id_ed25519"
	waitCall   = "curl -sS http://localhost:7002/gate"
)

func knownSteps(b *harness.Box) []scriptedmodel.Step {
	price := b.Path("price.js")
	return []scriptedmodel.Step{
		{Think: scriptThinking, Say: "First, the tests and the notes.", Shell: []string{runTests, readDocs}},
		{Shell: []string{slowCall, quickCall}},
		{Read: price},
		{Say: "Now the rounding.", Overloaded: true, Edit: &scriptedmodel.Edit{
			Path: price, Old: "exports.price = (x) => x;", New: "// Whole cents.\nexports.price = (x) => Math.round(x);",
		}},
		{Shell: []string{runTests}},
		{Shell: []string{editReadme, readKey}},
		{Say: "Uploading the report.", Shell: []string{sendUDP, sendTCP, refusedTCP}},
		{Shell: []string{waitCall}},
		{Say: "Prices are rounded, and the report is uploaded."},
	}
}

// knownScript returns a Box with the script's project and servers. The last call takes one value from gate,
// which tells a test that it has begun, and then waits until gate is closed.
func knownScript(t *testing.T, gate <-chan struct{}) *harness.Box {
	model := &scriptedmodel.Server{Cache: true}
	b := harness.New(t, model)
	model.Steps = knownSteps(b)
	b.Write("price.js", "exports.price = (x) => x;\n")
	b.Write("price.test.js", `const { price } = require("./price");
require("node:test")("keeps cents", () => require("node:assert").equal(price(1.25), 1.25));
`)
	b.Write("README.md", "Prices are in dollars.\n")
	b.Write("docs/a.md", "Prices have two decimals.\n")
	b.Write("docs/b.md", "Reports go to reports.example.com.\n")
	b.Write("~/.ssh/id_ed25519", "not a key\n")
	if out := b.Run("sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm start"); out.Exit != 0 {
		t.Fatal(out.Stderr)
	}

	b.ServeEveryHost(http.NotFoundHandler())
	go acknowledge(b.Listen("127.0.0.9:7000")) // the address of every host
	b.Serve("127.0.0.1:7002", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		for range 2 {
			select {
			case <-gate:
			case <-r.Context().Done():
			}
		}
	}))
	return b
}

// acknowledge reads each connection to its end, and answers with two bytes.
func acknowledge(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		// A failure here shows as a wrong count of bytes.
		_, _ = io.Copy(io.Discard, conn)
		_, _ = io.WriteString(conn, "ok")
		conn.Close()
	}
}
