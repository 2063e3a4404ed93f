// Package notify tells a webhook or a command of findings as they are raised.
package notify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/output/httppost"
	"tattle/internal/sys/safetext"
)

const (
	timeout = 10 * time.Second // for one delivery, and for those left at Close
	backlog = 256
)

// A Notifier delivers in the background, so that it never holds up a run. Its
// methods are for one goroutine.
type Notifier struct {
	config  config.Notify
	queue   chan message
	dropped int
	cancel  context.CancelFunc
	done    chan error
}

// message is what is delivered. Chat services show its text.
type message struct {
	Text    string         `json:"text"`
	Run     string         `json:"run"`
	Finding *event.Finding `json:"finding"`
}

// New returns a Notifier.
func New(c config.Notify) *Notifier {
	ctx, cancel := context.WithCancel(context.Background())
	n := &Notifier{config: c, queue: make(chan message, backlog), cancel: cancel, done: make(chan error, 1)}
	go func() {
		var first error
		failed := 0
		for m := range n.queue {
			if err := errors.Join(n.command(ctx, m), n.webhook(ctx, m)); err != nil {
				first, failed = cmp.Or(first, err), failed+1
			}
		}
		if first != nil {
			first = fmt.Errorf("%d notifications failed: %w", failed, first)
		}
		n.done <- first
	}()
	return n
}

// markup is what chat services and desktops would take for links and mentions.
var markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")

// Send queues a finding, if it is severe enough.
func (n *Notifier) Send(run string, f *event.Finding) {
	if f.Severity < cmp.Or(n.config.Severity, event.Medium) {
		return
	}
	text := fmt.Sprintf("tattle %s %s, %s: %s. %s", run, f.ID, f.Severity, f.Title, cmp.Or(f.Detail, f.Target))
	select {
	case n.queue <- message{markup.Replace(safetext.Clip(safetext.Line(text), 500)), run, f}:
	default:
		n.dropped++
	}
}

// Close waits a little for what is queued, and says what was not delivered.
func (n *Notifier) Close() error {
	close(n.queue)
	defer n.cancel()
	defer time.AfterFunc(timeout, n.cancel).Stop()
	err := <-n.done
	if n.dropped > 0 {
		err = errors.Join(err, fmt.Errorf("%d notifications were dropped, as they came too fast", n.dropped))
	}
	return err
}

func (m message) json() []byte {
	data, _ := json.Marshal(m) // a finding always encodes
	return append(data, '\n')
}

// command passes the agent's text in variables, where the shell does not parse it.
func (n *Notifier) command(ctx context.Context, m message) error {
	if n.config.Command == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", n.config.Command)
	cmd.Stdin, cmd.WaitDelay = bytes.NewReader(m.json()), time.Second
	// The agent can write the working directory, and owns the terminal.
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Env = append(os.Environ(),
		"TATTLE_RUN="+m.Run, "TATTLE_FINDING="+m.Finding.ID, "TATTLE_RULE="+m.Finding.Rule,
		"TATTLE_SEVERITY="+m.Finding.Severity.String(), "TATTLE_TEXT="+m.Text)
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("notify.command: %w", err)
	}
	return nil
}

func (n *Notifier) webhook(ctx context.Context, m message) error {
	if n.config.Webhook == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	sender := httppost.Sender{Tries: 3, Pause: 250 * time.Millisecond}
	answer, err := sender.Send(ctx, string(n.config.Webhook), http.Header{"Content-Type": {"application/json"}}, m.json())
	if err == nil {
		err = answer.Err()
	}
	if err != nil {
		return fmt.Errorf("notify.webhook: %w", err)
	}
	return nil
}
