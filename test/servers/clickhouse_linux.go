// Package servers runs ClickHouse for tests, from scratch directories and on loopback:
// Debian's 18.16 as real servers, and the current engine through chdb.
package servers

import (
	"crypto/x509"
	_ "embed"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"tattle/test/harness"
)

// Cluster is the name under which every server knows its cluster.
const Cluster = "agents"

// The account that an 18.16 server has beside its open default one.
const (
	User     = "shipper"
	Password = "made:up pass"
)

// A Server lasts until its test ends.
type Server struct {
	URL string
	// TLSURL serves a certificate that is signed by the one in the file CA.
	TLSURL, CA string
	Dir        string
	*exec.Cmd

	t    testing.TB
	argv []string
	box  *harness.Box
}

// Old starts a cluster of 18.16 servers, one to a shard, inside box unless that is nil.
func Old(t testing.TB, box *harness.Box, shards int) []*Server {
	t.Helper()
	binary := filepath.Join(harness.Unpack(t, "clickhouse-server"), "usr/sbin/clickhouse-server")
	ports := freePorts(t, 3*shards)
	var members string
	for i := range shards {
		members += fmt.Sprintf("<shard><replica><host>127.0.0.1</host><port>%d</port></replica></shard>", ports[3*i])
	}
	servers := make([]*Server, shards)
	for i := range servers {
		s := &Server{t: t, box: box, Dir: t.TempDir()}
		s.URL, s.TLSURL = fmt.Sprint("http://127.0.0.1:", ports[3*i+1]), fmt.Sprint("https://127.0.0.1:", ports[3*i+2])
		s.writeCertificate()
		s.write("users.xml", fmt.Sprintf(oldUsers, User, Password))
		s.argv = []string{binary, "--config-file=" + s.write("config.xml", fmt.Sprintf(oldConfig, s.Dir, ports[3*i], ports[3*i+1], ports[3*i+2], Cluster, members))}
		s.Restart()
		servers[i] = s
	}
	return servers
}

const oldConfig = `<yandex>
<logger><level>warning</level><console>1</console></logger>
<listen_host>127.0.0.1</listen_host><tcp_port>%[2]d</tcp_port><http_port>%[3]d</http_port><https_port>%[4]d</https_port>
<path>%[1]s/</path><tmp_path>%[1]s/tmp/</tmp_path><users_config>users.xml</users_config>
<mark_cache_size>268435456</mark_cache_size><timezone>UTC</timezone>
<openSSL><server><certificateFile>%[1]s/cert.pem</certificateFile><privateKeyFile>%[1]s/key.pem</privateKeyFile>
<verificationMode>none</verificationMode></server></openSSL>
<remote_servers><%[5]s>%[6]s</%[5]s></remote_servers>
</yandex>`

// A loaded machine can take longer than the default 50 ms to connect to itself.
const oldUsers = `<yandex>
<profiles><default><connect_timeout_with_failover_ms>5000</connect_timeout_with_failover_ms></default></profiles><quotas><default/></quotas>
<users>
<default><password/><profile>default</profile><quota>default</quota><networks><ip>127.0.0.1</ip></networks></default>
<%[1]s><password>%[2]s</password><profile>default</profile><quota>default</quota><networks><ip>127.0.0.1</ip></networks></%[1]s>
</users></yandex>`

//go:embed chdb.cjs
var chdbServer string

// Current starts the current engine behind a small imitation of its HTTP interface.
// It is a cluster of one shard, itself.
func Current(t testing.TB) *Server {
	t.Helper()
	modules := harness.Install(t, "chdb-3.4.0", "chdb@3.4.0")
	ports := freePorts(t, 2)
	s := &Server{t: t, Dir: t.TempDir(), URL: fmt.Sprint("http://127.0.0.1:", ports[0])}
	s.write("config.xml", fmt.Sprintf("<clickhouse><tcp_port>%d</tcp_port><remote_servers><%s><shard><replica><host>127.0.0.1</host>"+
		"<port>%[1]d</port></replica></shard></%[2]s></remote_servers></clickhouse>", ports[1], Cluster))
	s.argv = []string{"node", s.write("chdb.cjs", chdbServer), filepath.Join(modules, "chdb"), fmt.Sprint(ports[0])}
	s.Restart()
	return s
}

// Restart starts the server, and waits until it answers.
func (s *Server) Restart() {
	s.t.Helper()
	log, err := os.OpenFile(filepath.Join(s.Dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	s.must(err)
	defer log.Close()
	s.Cmd = exec.Command(s.argv[0], s.argv[1:]...)
	s.Cmd.Dir, s.Stdout, s.Stderr = s.Dir, log, log
	s.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	inside := func(f func() error) { s.must(f()) }
	if s.box != nil {
		inside = s.box.Inside
	}
	inside(s.Start)
	s.t.Cleanup(s.Kill)
	for up, deadline := false, time.Now().Add(2*time.Minute); !up; time.Sleep(50 * time.Millisecond) {
		inside(func() error {
			conn, err := net.Dial("tcp", s.URL[len("http://"):])
			if up = err == nil; up {
				return conn.Close()
			}
			if text, _ := os.ReadFile(log.Name()); time.Now().After(deadline) {
				return fmt.Errorf("the server did not start:\n%s", text)
			}
			return nil
		})
	}
}

// Kill ends the server as a crash would.
func (s *Server) Kill() {
	_ = s.Process.Kill() // it may be dead already
	_ = s.Wait()
}

// writeCertificate uses httptest's certificate, which is valid for loopback.
func (s *Server) writeCertificate() {
	source := httptest.NewTLSServer(http.NotFoundHandler())
	defer source.Close()
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	s.must(err)
	s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	s.CA = s.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw})))
}

func (s *Server) write(name, text string) string {
	path := filepath.Join(s.Dir, name)
	s.must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *Server) must(err error) {
	if s.t.Helper(); err != nil {
		s.t.Fatal(err)
	}
}

func freePorts(t testing.TB, n int) (ports []int) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports
}
