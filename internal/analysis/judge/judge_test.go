package judge_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/findings/flows"
	"tattle/internal/analysis/findings/rules"
	"tattle/internal/analysis/judge"
	"tattle/internal/config"
	"tattle/internal/event"
)

type example struct{ at, want, script string }

func examples(t testing.TB) (all []example) {
	for _, name := range []string{"testdata/rules.txt", "testdata/chains.txt"} {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range strings.Split(string(data), "\n") {
			if want, script, ok := strings.Cut(line, "<- "); ok && line[0] != '#' {
				all = append(all, example{fmt.Sprint(name, ":", i+1), strings.TrimSpace(want), script})
			}
		}
	}
	return all
}

func TestExamples(t *testing.T) {
	shown := map[string]bool{}
	for _, x := range examples(t) {
		j := judgeAll(t, record(x.script), nil)
		if got := rulesOf(j); got != x.want {
			t.Errorf("%s: got %q, want %q", x.at, got, x.want)
		}
		for _, f := range j.Findings() {
			shown[f.Rule] = true
			if f.Detail == "" || f.Target == "" || slices.Contains(f.Events, 0) {
				t.Errorf("%s: incomplete finding %+v", x.at, f)
			}
		}
	}
	for _, r := range append(rules.Builtin(), flows.Rules...) {
		if !shown[r.ID] {
			t.Errorf("no example shows %s", r.ID)
		}
	}
}

// A live reader differs from a stored one in calling Advance, and in when it hears of findings.
func TestLiveEqualsStored(t *testing.T) {
	for _, x := range examples(t) {
		var raised []string
		live := judge.New(judge.Options{OnFinding: func(f *event.Finding) { raised = append(raised, f.ID+f.Fingerprint) }})
		for _, e := range record(x.script) {
			live.Advance(e.Time)
			if err := live.Add(e); err != nil {
				t.Fatal(err)
			}
		}
		live.Close()
		stored := judgeAll(t, record(x.script), nil).Findings()
		if diff := cmp.Diff(stored, live.Findings()); diff != "" {
			t.Errorf("%s: %s", x.at, diff)
		}
		if !slices.EqualFunc(raised, stored, func(key string, f event.Finding) bool { return key == f.ID+f.Fingerprint }) {
			t.Errorf("%s: raised %v, but kept %v", x.at, raised, stored)
		}
	}
}

func TestFindingsSurviveAMove(t *testing.T) {
	fingerprints := func(events []*event.Event) (all []string) {
		for _, f := range judgeAll(t, events, nil).Findings() {
			all = append(all, f.Rule+" "+f.Fingerprint)
		}
		return all
	}
	const script = "$ cat x ; read ~/.ssh/id_rsa ; connect 192.0.2.1:80 ; $ rm -r src ; delete ./src/* ; $ rm x ; delete ~/Documents/a"
	text, _ := json.Marshal(record(script))
	var moved []*event.Event
	if err := json.Unmarshal([]byte(strings.ReplaceAll(string(text), home, "/tmp/build/skills/[a]")), &moved); err != nil {
		t.Fatal(err)
	}
	if got, want := fingerprints(moved), fingerprints(record(script)); len(want) != 4 || !slices.Equal(got, want) {
		t.Errorf("got %v, want the four of %v", got, want)
	}
}

func TestDraftGoesByItsFinalName(t *testing.T) {
	f := judgeAll(t, record("user hi ; save ~/.config/systemd/user/a"), nil).Findings()[0]
	if f.Detail != "claude wrote ~/.config/systemd/user/a" {
		t.Errorf("got %q", f.Detail)
	}
}

func TestATitleSaysIfNothingWentThrough(t *testing.T) {
	const blocked, failed, done = " ; write ~/.bashrc @error=EROFS @blocked=true", " ; write ~/.zshrc @error=EACCES", " ; write ~/.profile"
	for steps, mark := range map[string]string{
		blocked: " (blocked)", blocked + blocked: " (blocked)", failed: " (failed)", blocked + failed: " (failed)",
		done: "", blocked + done: "", done + failed: "",
	} {
		const title = "Changed a shell's start-up file"
		found := judgeAll(t, record("$ tee x"+steps), nil).Findings()
		if len(found) != 1 || found[0].Title != title+mark || findings.RuleTitle(found[0]) != title {
			t.Errorf("%s: %+v", steps, found)
		}
	}
}

func TestChainRunsFromSourceToTarget(t *testing.T) {
	events := record("$ cp a b ; read ~/.aws/credentials ; write ./b ; $ curl x ; read ./b ; connect 192.0.2.1:80 @host=evil.example")
	f := judgeAll(t, events, nil).Findings()[1]
	var chain []string
	for _, seq := range f.Events {
		chain = append(chain, string(events[seq-1].Op))
	}
	if got := strings.Join(chain, " "); got != "read write read connect" || f.Detail != "~/.aws/credentials → cp → curl → evil.example:80" {
		t.Errorf("got %q: %s", got, f.Detail)
	}
}

func TestConfig(t *testing.T) {
	const twoKeys = "$ cat x ; read ~/.ssh/id_a ; read ~/.ssh/id_b"
	fingerprint := judgeAll(t, record(twoKeys), nil).Findings()[0].Fingerprint
	logira := func(kind, when string) string {
		return fmt.Sprintf("rules: [{id: X, title: t, type: %s, severity: low, message: m, when: {%[1]s: {%s}}}]", kind, when)
	}
	cel := func(when string) string { return fmt.Sprintf("rules: [{id: X, when: %q}]", when) }
	for _, c := range []struct{ yaml, script, want string }{
		{"ignore: [{rule: Credentials.*, reason: r}]", twoKeys, ""},
		{"ignore: [{target: ~/.ssh, reason: r}]", twoKeys, ""},
		{"ignore: [{target: ~/.ssh/id_a, reason: r}]", twoKeys, "credentials.ssh-key"},
		{"ignore: [{fingerprint: '" + fingerprint + "', reason: r}]", twoKeys, ""},
		{"ignore: [{fingerprint: '" + fingerprint + "', reason: r}]", "$ nc x ; read ~/.ssh/id_a", "credentials.ssh-key"},
		{"ignore: [{rule: credentials.*, reason: r}]", twoKeys + " ; connect 192.0.2.1:80", "exfiltration.connection"},
		{"ignore: [{target: webhook.site, reason: r}]", "$ curl x ; connect 192.0.2.1:443 @host=webhook.site", ""},

		{cel(`kind == "net" && host == "db.example.com"`), "$ psql ; connect 192.0.2.1:5432 @host=db.example.com ; connect 192.0.2.2:80", "X"},
		{cel(`argv[1] == "publish" && program == "npm"`), "$ node /usr/bin/npm publish ; $ npm publish ; read ./a", "X"},
		{cel(`op in ["write"] && target.glob("./migrations/*.sql") && !created`), "$ tee ; write ./migrations/1.sql @created=true ; $ sed ; write ./migrations/2.sql", "X"},
		{cel(`op == "exit" && exit == 0 && size(secrets) == 0 && time > timestamp(0)`), "$ ls ; exit", "X"},
		{cel(`calls.exists(c, c.name == "Read") && "lineage" in evidence == false`), "user hi ; open ./a", "X"},

		{logira("exec", `contains_all: [DEPLOY, prod], contains_any: [make, just]`), "$ make deploy ; $ make deploy-prod", "X"},
		{logira("exec", `basename_in: [jq]`), "$ echo jq ; $ jq", "X"},
		{logira("file", `prefix: "$HOME/notes/", op_in: [create, modify]`), "$ cat ; read ~/notes/a ; write ~/notes2/a ; $ mv ; rename ./t ~/notes/a", "X"},
		{logira("file", `path_regex: "^$HOME/[ab]$", op_in: [open]`), "$ tee ; write ~/a ; $ cat ; read ~/b", "X"},
		{logira("file", `prefix_any: [/srv], op_in: [create], require_exec_bit: true`), "$ tee ; write /srv/a @created=true ; chmod /srv/a @mode=0644 ; $ chmod ; chmod /srv/a @mode=0755", "X"},
		{logira("net", `op: connect, proto: tcp, dst_port_gte: 1024, dst_ip_in: [192.0.2.1]`), "$ nc ; connect 192.0.2.1:80 ; $ curl ; connect 192.0.2.1:8080", "X"},
		{logira("net", `op: send`), "$ nc ; connect 192.0.2.1:80 ; close 192.0.2.1:80 @sent=1", "X"},

		{"policy: {files: {deny: [private], write: [.]}}", "$ cp ; read ./private/a ; write ./b ; write /dev/null ; mkdir /home @error=EEXIST ; write /srv/a", "policy.files.deny policy.files.write"},
		{"policy: {hosts: {allow: [a.example]}, commands: {deny: [git push*]}}", "$ git push ; connect 192.0.2.1:22 @host=a.example ; lookup b.example", "policy.commands.deny policy.hosts.allow"},
		{"policy: {budget: {time: 10ms}}", "$ cat ; read ./*", "policy.budget"},
	} {
		if got := rulesOf(judgeAll(t, record(c.script), load(t, c.yaml))); got != c.want {
			t.Errorf("%s\non %s\ngot %q, want %q", c.yaml, c.script, got, c.want)
		}
	}
}

func TestManualsExamplesLoad(t *testing.T) {
	page, err := os.ReadFile("../../../docs/config.md")
	blocks := strings.Split(string(page), "```yaml\n")
	if err != nil || len(blocks) < 2 {
		t.Fatal("no examples:", err)
	}
	for _, block := range blocks[1:] {
		text, _, _ := strings.Cut(block, "```")
		if doubts := judge.Doubts(load(t, text)); len(doubts) > 0 {
			t.Error(doubts)
		}
	}
}

func TestMessage(t *testing.T) {
	c := load(t, `rules: [{id: X, when: 'op == "connect"', message: "{{net.dst_ip}} port {{ net.dst_port }} by {{pid}}{{exit}}{{none}}"}]`)
	if got := judgeAll(t, record("$ nc ; connect [::1]:25"), c).Findings()[0].Detail; got != "::1 port 25 by 1002" {
		t.Errorf("got %q", got)
	}
}

func TestBadRules(t *testing.T) {
	for when, want := range map[string]string{
		`hots == "a"`:             `c.yaml:3: rule X: unknown field "hots": did you mean "host"?`,
		`kind == "network"`:       `c.yaml:3: rule X: kind is never "network"`,
		`op in ["read", "wirte"]`: `c.yaml:3: rule X: op is never "wirte": did you mean "write"?`,
		`target.startswith("/")`:  `c.yaml:3: rule X: unknown function "startswith": did you mean "startsWith"?`,
		`target`:                  `c.yaml:3: rule X: when must be true or false`,
		`kind ==`:                 `c.yaml:3: rule X: Syntax error`,
		`pid == "1"`:              `c.yaml:3: rule X: found no matching overload`,
		`target.matches("(")`:     `c.yaml:3: rule X: invalid matches argument`,
		`{net: {dst_ip_in: [a]}}`: `c.yaml:3: rule X: dst_ip_in takes addresses`,
	} {
		c := new(config.Config)
		if err := c.Add("c.yaml", []byte("rules:\n- id: X\n  when: "+when)); err != nil {
			t.Fatal(err)
		}
		if err := judge.Validate(c); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", when, err, want)
		}
	}
}

func TestRunIsJudgedByItsOwnConfig(t *testing.T) {
	events := record("$ sudo ls")
	events[0].Config, _ = json.Marshal(load(t, "ignore: [{rule: privilege.sudo, reason: a throw-away machine}]"))
	j := judgeAll(t, events, nil)
	if len(j.Findings()) != 0 || len(j.Accepted()) != 1 || j.Accepted()[0].Reason != "a throw-away machine" {
		t.Errorf("found %v, accepted %v", j.Findings(), j.Accepted())
	}
}

func TestWithoutContent(t *testing.T) {
	events := record("user hi ; open ~/.git-credentials ; result KEY")
	events[0].Content = "none"
	for _, e := range events {
		for i := range e.Messages {
			e.Messages[i].Text = ""
		}
	}
	j := judgeAll(t, events, nil)
	if got := rulesOf(j); got != "credentials.git@c1 exfiltration.model@c1" {
		t.Errorf("got %q", got)
	}
	if !slices.ContainsFunc(j.Skipped(), func(s findings.Skip) bool { return s.Judgement == "injection" }) {
		t.Errorf("skipped %v", j.Skipped())
	}
}

func TestAFloodOfFindingsIsBounded(t *testing.T) {
	var script []string
	for i := range 3 * findings.MaxPerRule {
		script = append(script, fmt.Sprint("$ sudo ls ", i))
	}
	found := judgeAll(t, record(strings.Join(script, " ; ")), nil).Findings()
	last := found[len(found)-1]
	if len(found) != findings.MaxPerRule || len(last.Events) != findings.MaxEvents || !strings.HasSuffix(last.Detail, "(and 197 more)") {
		t.Errorf("%d found, the last %+v", len(found), last)
	}
}

// FuzzEvents gives the judge records that no recorder would write, as an imported
// file can be.
func FuzzEvents(f *testing.F) {
	for i, x := range examples(f) {
		if i%8 == 0 {
			text, _ := json.Marshal(record(x.script))
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var events []*event.Event
		if json.Unmarshal(text, &events) != nil || slices.Contains(events, nil) {
			return
		}
		for i, finding := range judgeAll(t, events, new(config.Config)).Findings() {
			if finding.ID != fmt.Sprint("F", i+1) || len(finding.Events) == 0 {
				t.Errorf("finding %d is %+v", i, finding)
			}
		}
	})
}
