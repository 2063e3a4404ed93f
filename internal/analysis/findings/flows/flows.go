// Package flows finds the chains that need both a run's words and its actions:
// exfiltration, injection, and actions that no call explains. Each builds on what
// the judgements before it charged on the same event.
package flows

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"strconv"

	"tattle/internal/analysis/findings"
	"tattle/internal/event"
)

var (
	sentFile = findings.Rule{
		ID: "exfiltration.connection", Title: "Sensitive data reached a network connection", Severity: event.Critical, Category: "exfiltration",
		Definition: "A process read what a rule on credentials covers, and the data could then pass through children, pipes,\n" +
			"files and links to a process that connected beyond the run. High if that rule is below high.",
	}
	sentSecret = findings.Rule{
		ID: "exfiltration.request", Title: "Sent a secret in a request", Severity: event.Critical, Category: "exfiltration",
		Definition: "An HTTP request or an MCP call carried a secret that the user did not supply: in its URL or body,\n" +
			"or in a header if it is the model's key or the agent's own process took it from a tool's result.",
	}
	toldModel = findings.Rule{
		ID: "exfiltration.model", Title: "A secret went to the model", Severity: event.High, Category: "exfiltration",
		Definition: "A tool's result carried a secret. High after a read that is a finding of medium or above, else medium.\n" +
			"Without a sensitive read, the secret must have a known shape, and not just a telling name.",
	}
	injected = findings.Rule{
		ID: "injection.call", Title: "A risky call followed something that the agent read, and not the user", Severity: event.High, Category: "injection",
		Definition: "A call led to a finding, and its URL, host, path or command first appeared in a tool's result,\n" +
			"and in nothing that the user said.",
	}
	beyondCall = findings.Rule{
		ID: "unexplained.beyond-call", Title: "A call's script did far more than the call said", Severity: event.High, Category: "unexplained",
		Definition: "A script that the run did not write, or a build or install step, broke a rule of high severity,\n" +
			"or a medium one if it came from a skill or a package, on something that the call does not mention.",
	}
	noCall = findings.Rule{
		ID: "unexplained.no-call", Title: "Something that no call asked for", Severity: event.High, Category: "unexplained",
		Definition: "An action that is neither a call's nor the agent's housekeeping, such as a hook's. High if it broke\n" +
			"a rule, medium if it reached a host, and low if it changed a file.",
	}
)

// Rules describes the findings.
var Rules = []findings.Rule{sentFile, sentSecret, toldModel, injected, beyondCall, noCall}

// judgement runs the three in order, as each may build on those before it.
type judgement struct {
	*findings.Docket
	exfiltration *exfiltration
	injection    *injection
}

// New returns the judgement.
func New(d *findings.Docket) (findings.Judgement, error) {
	if !d.HasText() {
		reason := "the run kept no text of its conversation (--content " + d.Start.Content + ")"
		d.Skip("injection", reason)
		d.Skip("exfiltration of text that the model repeats", reason)
	}
	return &judgement{d, newExfiltration(d), &injection{Docket: d, tried: map[string]bool{}}}, nil
}

func (j *judgement) Observe(e *event.Attributed) {
	j.exfiltration.observe(e)
	beyond := judgeUnexplained(j.Docket, e)
	j.injection.observe(e, beyond)
}

func (j *judgement) Close() {
	if j.Story.Summary().UnreadModel > 0 {
		j.Skip("injection, unexplained actions and secrets sent to the model", "a model's connection was not read")
	}
}

// worst returns the most severe of the charges on the current event that pass keep.
func worst(d *findings.Docket, keep func(*findings.Charge) bool) (found findings.Charge, ok bool) {
	charges := d.Charges()
	for i := range charges {
		if c := &charges[i]; c.Severity > found.Severity && keep(c) {
			found, ok = *c, true
		}
	}
	return found, ok
}

// peer names the other end of a net or http event: by name if it has one, with its port.
func peer(e *event.Attributed) string {
	if u, err := url.Parse(e.Target); e.Kind == event.HTTP && err == nil && u.Host != "" {
		return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80"}[u.Scheme], "443"))
	}
	if addr, err := netip.ParseAddrPort(e.Target); err == nil && e.Host != "" {
		return net.JoinHostPort(e.Host, strconv.Itoa(int(addr.Port())))
	}
	return e.Target
}

func failure(e *event.Attributed) string {
	if e.Error == "" || e.Error == "EINPROGRESS" {
		return ""
	}
	return " (failed: " + e.Error + ")"
}
