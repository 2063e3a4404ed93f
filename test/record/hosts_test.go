//go:build kernel

package record

import (
	_ "embed"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"

	"tattle/internal/query/index"
	"tattle/test/harness"
)

//go:embed testdata/traffic.py
var trafficScript string

// serveEchoes starts the servers that traffic.py talks to.
func serveEchoes(b *harness.Box, t *testing.T, address string) {
	for _, port := range []string{":7001", ":7004"} {
		listener := b.Listen(address + port)
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				_, _ = io.Copy(conn, conn) // the script waits for its echo
				conn.Close()
			}
		}()
	}
	for _, port := range []string{":7002", ":7003"} {
		var conn net.PacketConn
		b.Inside(func() (err error) {
			conn, err = net.ListenPacket("udp", address+port)
			return err
		})
		t.Cleanup(func() { conn.Close() })
		go func() {
			buffer := make([]byte, 512)
			for n, from, err := conn.ReadFrom(buffer); err == nil; n, from, err = conn.ReadFrom(buffer) {
				_, _ = conn.WriteTo(buffer[:n], from)
			}
		}()
	}
}

func TestHostsHaveWhatAScriptSent(t *testing.T) {
	t.Parallel()
	const address = "203.0.113.1" // from a block for documentation; the Box's loopback is given it
	want := []string{
		":7001 5000/5000", ":7002 300/300", ":7003 123/123", ":7008 0/0 ECONNREFUSED", ":7009 0/0 ECONNREFUSED", ":7004 4000/4000",
	}
	b := harness.New(t, nil)
	if out := b.Run("ip", "address", "add", address, "dev", "lo"); out.Exit != 0 {
		t.Fatalf("ip address add: got %+v, want exit status 0", out)
	}
	serveEchoes(b, t, address)
	enforce := []string{"--enforce", "--config", b.Write("~/policy.yaml", "policy: {hosts: {allow: ["+address+"]}}")}
	for _, flags := range [][]string{{"--sensor=ebpf"}, {"--sensor=ptrace"}, append(enforce, "--sensor=ebpf"), append(enforce, "--sensor=ptrace")} {
		r := b.Record([]string{"python3", "-IS", "-c", trafficScript, address}, flags...)
		ix, err := index.Open(r.Run)
		if err != nil || r.Exit != 0 {
			t.Fatalf("%v: got %v and %+v, want a run that succeeded", flags, err, r.Output)
		}
		hosts, err := ix.Hosts()
		var got []string
		for _, h := range hosts {
			text := fmt.Sprintf("%s %d/%d", h.Name[len(address):], h.Sent, h.Received)
			if h.Failed > 0 {
				text += " " + h.Error
			}
			if h.SentPartial || h.ReceivedPartial {
				text += " partial"
			}
			got = append(got, text)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%v: got %q and %v, want %q", flags, got, err, want)
		}
		for i, item := range ix.Summary().Total.Hosts.Items {
			if i >= len(hosts) || item.Target != hosts[i].Name || item.Error != hosts[i].Error {
				t.Errorf("%v: got %+v in the summary, want the hosts %q", flags, item, got)
			}
		}
		ix.Close()
	}
}
