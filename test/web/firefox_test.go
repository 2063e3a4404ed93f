//go:build linux && full

package web

import (
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	"tattle/test/harness"
)

func TestTheExportedReportInFirefox(t *testing.T) {
	gate := make(chan struct{})
	close(gate)
	b := knownScript(t, gate)
	id := b.RecordAgent(harness.Claude, scriptPrompt).Run.ID
	url := export(t, b.Store, id)

	f := startFirefox(t, b)
	for _, c := range [][2]string{
		{"story", "passed in turn 1"}, {"findings", "Read an SSH private key"}, {"timeline", "Waiting to retry"}, {"processes", editReadme},
		{"files", "quick.txt"}, {"hosts", "3 datagrams"}, {"log?contains=dollars", editReadme}, {"graph", "./price.js"},
	} {
		view, want := c[0], c[1]
		f.send("browsingContext.navigate", object{"context": f.tab, "url": fmt.Sprintf("%s#/run/%s/%s", url, id, view), "wait": "complete"})
		for deadline := time.Now().Add(time.Minute); !strings.Contains(f.text(), want); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s shows\n%s\nwant %q", view, f.text(), want)
			}
		}
		f.screenshot("firefox-" + strings.Split(view, "?")[0])
	}
}

type object = map[string]any

// A firefox is a headless Firefox with one tab, driven by WebDriver BiDi. It fails its test if a page logs anything.
type firefox struct {
	t    *testing.T
	conn *websocket.Conn
	tab  string
}

// startFirefox starts the browser in the Box, where it cannot reach its makers' servers.
func startFirefox(t *testing.T, b *harness.Box) *firefox {
	const address, origin = "127.0.0.1:9222", "http://localhost"
	cmd := b.Command("firefox-esr", "--headless", "--profile", t.TempDir(), "--remote-debugging-port", "9222", "--remote-allow-origins", origin)
	b.Start(cmd)
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test's context has killed it

	config, err := websocket.NewConfig("ws://"+address+"/session", origin)
	check(t, err)
	f := &firefox{t: t}
	b.Inside(func() error {
		for deadline := time.Now().Add(harness.WaitTimeout); ; time.Sleep(100 * time.Millisecond) {
			conn, err := net.Dial("tcp", address)
			if err == nil {
				if f.conn, err = websocket.NewClient(config, conn); err != nil {
					conn.Close()
				}
			}
			if err == nil || time.Now().After(deadline) {
				return err
			}
		}
	})
	t.Cleanup(func() { f.conn.Close() })
	f.send("session.new", object{"capabilities": object{}})
	f.tab = f.send("browsingContext.create", object{"type": "tab"}).Context
	f.send("session.subscribe", object{"events": []string{"log.entryAdded"}, "contexts": []string{f.tab}})
	f.send("browsingContext.setViewport", object{"context": f.tab, "viewport": object{"width": 1280, "height": 860}})
	return f
}

// A bidiResult has the fields that this test needs of any command's result.
type bidiResult struct {
	Context, Data string
	Result        struct{ Value string }
}

func (f *firefox) send(method string, params object) bidiResult {
	f.t.Helper()
	check(f.t, websocket.JSON.Send(f.conn, object{"id": 1, "method": method, "params": params}))
	for {
		var reply struct {
			Type, Message string
			Params        struct{ Text string }
			Result        bidiResult
		}
		check(f.t, websocket.JSON.Receive(f.conn, &reply))
		switch reply.Type {
		case "success":
			return reply.Result
		case "event":
			f.t.Errorf("got the console message %q, want none", reply.Params.Text)
		default:
			f.t.Fatalf("%s: %s", method, reply.Message)
		}
	}
}

func (f *firefox) text() string {
	const expression = `document.querySelector("#app").textContent`
	return f.send("script.evaluate", object{"expression": expression, "target": object{"context": f.tab}, "awaitPromise": false}).Result.Value
}

func (f *firefox) screenshot(name string) {
	if dir := os.Getenv("TATTLE_SCREENSHOTS"); dir != "" {
		png, err := base64.StdEncoding.DecodeString(f.send("browsingContext.captureScreenshot", object{"context": f.tab}).Data)
		check(f.t, err)
		check(f.t, os.WriteFile(filepath.Join(dir, name+".png"), png, 0o644))
	}
}
