// Package notify sends findings to a webhook or a command as they are raised.
package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"tattle/internal/config"
	"tattle/internal/event"
	"tattle/internal/sys/safetext"
)

// timeout bounds one delivery, and all those that are still queued at Close.
const timeout = 10 * time.Second

var errTooLate = fmt.Errorf("they were still waiting %v after the end of the run", timeout)

// A Notifier delivers findings in the background, so that it never holds up a run. It is
// not safe for concurrent use.
type Notifier struct {
	severity event.Severity
	queues   []*queue // one for each destination, so that a slow one does not delay the other
	cancel   context.CancelCauseFunc
	results  chan error
}

// A destination takes the next alerts from a queue that is not empty, and delivers them. On
// an error, it returns how many were lost.
type destination func(ctx context.Context, q *queue) (lost int, err error)

// New starts a Notifier, which the caller must close.
func New(c config.Notify) *Notifier {
	ctx, cancel := context.WithCancelCause(context.Background())
	n := &Notifier{severity: cmp.Or(c.Severity, event.Medium), cancel: cancel, results: make(chan error)}
	if c.Webhook != "" {
		n.start(ctx, "notify.webhook", newWebhook(string(c.Webhook)).deliver)
	}
	if c.Command != "" {
		n.start(ctx, "notify.command", command(c.Command).deliver)
	}
	return n
}

func (n *Notifier) start(ctx context.Context, name string, deliver destination) {
	q := newQueue()
	n.queues = append(n.queues, q)
	go func() {
		var first error
		failed := 0
		for q.wait() {
			lost, err := deliver(ctx, q)
			first, failed = cmp.Or(first, err), failed+lost
		}
		if first != nil {
			first = fmt.Errorf("%d notifications failed: %s: %w", failed, name, first)
		}
		n.results <- first
	}()
}

// markupEscaper escapes what chat services and desktop notifiers treat as links and
// mentions.
var markupEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")

// Send queues a finding if it reaches the configured severity. It never blocks. The caller
// must not change f's slices afterwards.
func (n *Notifier) Send(run string, f *event.Finding) {
	if f.Severity < n.severity {
		return
	}
	f = new(*f)
	f.Excerpt = "" // it quotes a page or a file, whose content stays on this machine
	text := fmt.Sprintf("tattle %s %s, %s: %s. %s", run, f.ID, f.Severity, f.Title, cmp.Or(f.Detail, f.Target))
	text = markupEscaper.Replace(safetext.Clip(safetext.Line(text), 500))
	for _, q := range n.queues {
		q.add(alert{run: run, text: text, finding: f, raised: time.Now()})
	}
}

// Close waits up to 10 seconds for the queues to empty. Its error reports the findings
// that were not delivered.
func (n *Notifier) Close() (err error) {
	defer n.cancel(nil)
	defer time.AfterFunc(timeout, func() { n.cancel(errTooLate) }).Stop()
	for _, q := range n.queues {
		q.close()
	}
	for range n.queues {
		err = errors.Join(err, <-n.results)
	}
	return err
}

// A message is the JSON that is delivered. Chat services display its text field.
type message struct {
	Text     string           `json:"text"`
	Run      string           `json:"run,omitempty"`
	Finding  *event.Finding   `json:"finding,omitempty"`  // the worst
	Findings []*event.Finding `json:"findings,omitempty"` // all, if there are several
}

// newMessage returns the message for alerts, of which the first is the worst.
func newMessage(alerts []alert) message {
	m := message{Run: alerts[0].run, Finding: alerts[0].finding}
	var lines []string
	for _, a := range alerts {
		lines = append(lines, a.text)
		if len(alerts) > 1 {
			m.Findings = append(m.Findings, a.finding)
		}
	}
	m.Text = strings.Join(lines, "\n")
	return m
}

func (m message) json() []byte {
	data, _ := json.Marshal(m) // a finding always encodes
	return append(data, '\n')
}
