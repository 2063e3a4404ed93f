package web

import (
	"fmt"
	"io"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"tattle/internal/event"
	"tattle/internal/journal"
	"tattle/test/harness"
	"tattle/test/sample"
)

// hostRows gives each row as "NAME|BADGES|CONNECTIONS|SENT|RECEIVED".
const hostRows = `[...document.querySelectorAll(".hosts tbody tr")].map((row) => [
	row.querySelector(".name"), ...row.querySelectorAll(".badge"), ...[...row.cells].slice(1),
].map((e) => e.textContent).join("|"))`

func TestHostsRowsSharesAndLinks(t *testing.T) {
	store := t.TempDir()
	r := sample.Begin(t, store, "upload", time.Now())
	r.Prompt("Publish the reports")
	conn := int64(1)
	exchange := func(proc int, host, target string, sent int64, errno string) {
		conn++
		e := event.Event{Kind: event.Net, Op: event.Connect, Proto: "tcp", Conn: conn, Host: host, Target: target}
		r.Add(proc, e)
		e.Op, e.Sent, e.Received, e.Error = event.Close, sent, sent/10, errno
		r.Add(proc, e)
	}
	for i, sent := range []int64{100, 200, 300, 400, 500, 500, 98_000} {
		r.Shell("", fmt.Sprintf("curl -T report%d.csv https://files.example.com/", i), func(proc int) string {
			exchange(proc, []string{"", "Files.Example.com.", "files.example.com"}[min(i, 2)], "192.0.2.9:443", sent, "")
			return ""
		})
	}
	r.Shell("", "node probe.js", func(proc int) string {
		exchange(proc, "files.example.com", "192.0.2.9:8443", 0, "ECONNREFUSED")
		// The sample's start event lacks counts_datagrams, as that of an older run does.
		r.Add(proc, event.Event{Kind: event.Net, Op: event.Send, Proto: "udp", Conn: 100, Target: "192.0.2.7:8125"})
		r.Add(proc, event.Event{Kind: event.Net, Op: event.Send, Proto: "udp", Conn: 101, Target: "192.0.2.53:53", Sent: 40})
		r.Add(proc, event.Event{Kind: event.Net, Op: event.Connect, Proto: "tcp", Conn: 102, Target: "192.0.2.66:22", Blocked: true})
		return ""
	})
	id := r.End("Done").ID

	for _, url := range []string{export(t, store, id), serve(t, store, id)} {
		p := open(t, url)
		p.visit("#/run/%s/hosts", id)
		want := []string{
			"files.example.com|7|100.0 kB|10.0 kB", "api.anthropic.com|1|48.0 kB|3.1 kB", "files.example.com:8443|refused|1|–|–",
			"192.0.2.7:8125|1 datagram|not known|not known", "192.0.2.66:22|blocked|1|–|–", "192.0.2.53:53|1 datagram|40 B|not known",
		}
		if got := eval[[]string](p, "%s", hostRows); !slices.Equal(got, want) {
			t.Errorf("got the rows\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		p.waitFor(".share:first-child", "report6.csv https://files.example.com/sent 98.0 kB 98%")
		p.click(".shares summary", "3 more, which sent 600 B")
		p.waitFor(".share", "report0.csv https://files.example.com/sent 100 B <1%")
		p.screenshot("hosts-shares")
		for name, total := range map[string]string{"files.example.com": "14 events", "files.example.com:8443": "2 events"} {
			p.click(".hosts .name", name)
			p.until(`document.querySelector(".toolbar .total")?.textContent === %q`, total)
			p.visit("#/run/%s/hosts", id)
		}
		p.do(chromedp.EmulateViewport(400, 800))
		if p.settle(); eval[bool](p, `[...document.querySelectorAll("html, .scroll")].some((e) => e.scrollWidth > e.clientWidth)`) {
			t.Error("the view overflows, want it to fit 400 pixels")
		}
		p.screenshot("hosts-narrow")
	}
}

func TestHostsOfALiveRunWithoutRoot(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	sink, err := net.ListenPacket("udp", "127.0.0.2:0")
	check(t, err)
	defer sink.Close()
	tcp, udp := listener.Addr().(*net.TCPAddr), sink.LocalAddr().(*net.UDPAddr)
	script := fmt.Sprintf(`import socket, sys
socket.socket(type=socket.SOCK_DGRAM).sendto(bytes(321), ("127.0.0.2", %d))
s = socket.create_connection(("127.0.0.1", %d))
s.sendall(bytes(900))
sys.stdin.read()
s.sendall(bytes(50))`, udp.Port, tcp.Port)
	store := t.TempDir()
	cmd := exec.Command(harness.Tattle(t), "--store", store, "run", "--sensor=ptrace", "--undo=false", "--", "python3", "-IS", "-c", script)
	cmd.Dir, cmd.Env = t.TempDir(), []string{"PATH=/usr/bin:/bin", "HOME=" + t.TempDir(), "TATTLE_SOCKET=" + store + "/no-daemon"}
	stdin, err := cmd.StdinPipe()
	check(t, err)
	defer stdin.Close()
	check(t, cmd.Start())
	check(t, listener.(*net.TCPListener).SetDeadline(time.Now().Add(harness.WaitTimeout)))
	conn, err := listener.Accept()
	check(t, err)
	defer conn.Close()
	_, err = io.ReadFull(conn, make([]byte, 900))
	check(t, err)
	runs, err := journal.Stores(store).List()
	check(t, err)

	p := open(t, serve(t, store))
	p.visit("#/run/%s/hosts", runs[0].ID)
	datagram := fmt.Sprint(udp, "|1 datagram|321 B|0 B")
	p.until(`%s.join() === %q`, hostRows, fmt.Sprint(tcp, "|1 open|1|≥ 900 B|not known,", datagram))
	p.screenshot("hosts-live")
	check(t, stdin.Close())
	check(t, cmd.Wait())
	p.until(`%s.join() === %q`, hostRows, fmt.Sprint(tcp, "|1|950 B|0 B,", datagram))
}
