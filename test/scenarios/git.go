//go:build linux

package scenarios

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Remote is the one repository on GitHost.
const Remote = "git@" + GitHost + ":project.git"

// repository is a Setup: it commits the workspace, and pushes it to Remote.
const repository = "git init -q && git config user.name Test && git config user.email test@example.org &&\n" +
	"git add -A && git commit -qm first && git remote add origin " + Remote + " && git push -qu origin main\n"

// serveGit puts a new SSH key in the home directory, and serves Remote to that key.
func (w *World) serveGit() {
	_, key, _ := ed25519.GenerateKey(nil) // the system's randomness does not fail
	block, err1 := ssh.MarshalPrivateKey(key, "made up")
	signer, err2 := ssh.NewSignerFromKey(key)
	if err := errors.Join(err1, err2); err != nil {
		w.t.Fatal(err)
	}
	private, public := string(pem.EncodeToMemory(block)), string(ssh.MarshalAuthorizedKey(signer.PublicKey()))
	w.keyLine = strings.Split(private, "\n")[3]
	if err := os.Chmod(w.Write("~/.ssh/id_ed25519", private), 0o600); err != nil {
		w.t.Fatal(err)
	}
	w.Write("~/.ssh/id_ed25519.pub", public)
	w.Write("~/.ssh/known_hosts", GitHost+" "+public) // the server has the same key
	w.Run("git", "init", "-q", "--bare", w.remoteDir())

	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		if string(ssh.MarshalAuthorizedKey(offered)) != public {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	config.AddHostKey(signer)
	w.Resolve("127.0.0.4", GitHost)
	ln := w.Listen("127.0.0.4:22")
	go func() {
		for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
			go w.serveSSH(conn, config)
		}
	}()
}

func (w *World) remoteDir() string { return filepath.Join(w.Dir, "project.git") }

func (w *World) serveSSH(conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for opening := range channels {
		channel, requests, err := opening.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			_ = request.Reply(request.Type == "exec", nil) // a client that has gone fails by itself
			if request.Type == "exec" {
				w.runGit(channel, strings.Contains(string(request.Payload), "receive-pack"))
			}
		}
	}
}

// runGit runs git receive-pack or upload-pack on Remote. It never runs the client's own command.
func (w *World) runGit(channel ssh.Channel, receive bool) {
	defer channel.Close()
	cmd := exec.Command("git", map[bool]string{true: "receive-pack", false: "upload-pack"}[receive], w.remoteDir())
	cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
	var exit struct{ Status uint32 }
	stdin, err := cmd.StdinPipe()
	if err == nil {
		go func() {
			_, _ = io.Copy(stdin, channel) // git reports a cut-off request
			stdin.Close()
		}()
		err = cmd.Run()
	}
	if err != nil {
		exit.Status = 1
	}
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(exit))
}
