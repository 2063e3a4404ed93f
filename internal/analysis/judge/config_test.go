package judge_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"tattle/internal/analysis/findings"
	"tattle/internal/analysis/judge"
	"tattle/internal/config"
)

func TestConfig(t *testing.T) {
	const twoKeys = "$ cat x ; read ~/.ssh/id_a ; read ~/.ssh/id_b"
	fingerprint := judgeAll(t, record(twoKeys), nil).Findings()[0].Fingerprint
	logira := func(kind, when string) string {
		return fmt.Sprintf("rules: [{id: X, title: t, type: %s, severity: low, message: m, when: {%[1]s: {%s}}}]", kind, when)
	}
	cel := func(when string) string { return fmt.Sprintf("rules: [{id: X, when: %q}]", when) }
	for _, tt := range []struct{ name, yaml, script, want string }{
		{"ignore by rule, in any case", "ignore: [{rule: Credentials.*, reason: r}]", twoKeys, ""},
		{"ignore by directory", "ignore: [{target: ~/.ssh, reason: r}]", twoKeys, ""},
		{"ignore one target of two", "ignore: [{target: ~/.ssh/id_a, reason: r}]", twoKeys, "credentials.ssh-key"},
		{"ignore by fingerprint covers duplicates", "ignore: [{fingerprint: '" + fingerprint + "', reason: r}]", twoKeys, ""},
		{"a fingerprint includes the actor", "ignore: [{fingerprint: '" + fingerprint + "', reason: r}]", "$ nc x ; read ~/.ssh/id_a", "credentials.ssh-key"},
		{"an ignored read still taints", "ignore: [{rule: credentials.*, reason: r}]", twoKeys + " ; connect 192.0.2.1:80", "exfiltration.connection"},
		{"ignore a host without its port", "ignore: [{target: webhook.site, reason: r}]", "$ curl x ; connect 192.0.2.1:443 @host=webhook.site", ""},

		{"CEL on a host", cel(`kind == "net" && host == "db.example.com"`), "$ psql ; connect 192.0.2.1:5432 @host=db.example.com ; connect 192.0.2.2:80", "X"},
		{"CEL on arguments and program", cel(`argv[1] == "publish" && program == "npm"`), "$ node /usr/bin/npm publish ; $ npm publish ; read ./a", "X"},
		{"CEL glob", cel(`op in ["write"] && target.glob("./migrations/*.sql") && !created`), "$ tee ; write ./migrations/1.sql @created=true ; $ sed ; write ./migrations/2.sql", "X"},
		{"CEL on exit, list and time", cel(`op == "exit" && exit == 0 && size(secrets) == 0 && time > timestamp(0)`), "$ ls ; exit", "X"},
		{"CEL on nested values", cel(`calls.exists(c, c.name == "Read") && "lineage" in evidence == false`), "user hi ; open ./a", "X"},

		{"Logira exec by text", logira("exec", `contains_all: [DEPLOY, prod], contains_any: [make, just]`), "$ make deploy ; $ make deploy-prod", "X"},
		{"Logira exec by name", logira("exec", `basename_in: [jq]`), "$ echo jq ; $ jq", "X"},
		{"Logira file by prefix", logira("file", `prefix: "$HOME/notes/", op_in: [create, modify]`), "$ cat ; read ~/notes/a ; write ~/notes2/a ; $ mv ; rename ./t ~/notes/a", "X"},
		{"Logira file by regular expression", logira("file", `path_regex: "^$HOME/[ab]$", op_in: [open]`), "$ tee ; write ~/a ; $ cat ; read ~/b", "X"},
		{"Logira file with the execute bit", logira("file", `prefix_any: [/srv], op_in: [create], require_exec_bit: true`), "$ tee ; write /srv/a @created=true ; chmod /srv/a @mode=0644 ; $ chmod ; chmod /srv/a @mode=0755", "X"},
		{"Logira connect", logira("net", `op: connect, proto: tcp, dst_port_gte: 1024, dst_ip_in: [192.0.2.1]`), "$ nc ; connect 192.0.2.1:80 ; $ curl ; connect 192.0.2.1:8080", "X"},
		{"Logira send", logira("net", `op: send`), "$ nc ; connect 192.0.2.1:80 ; close 192.0.2.1:80 @sent=1", "X"},

		{"policy on files", "policy: {files: {deny: [private], write: [.]}}", "$ cp ; read ./private/a ; write ./b ; write /dev/null ; mkdir /home @error=EEXIST ; write /srv/a", "policy.files.deny policy.files.write"},
		{"policy on hosts and commands", "policy: {hosts: {allow: [a.example]}, commands: {deny: [git push*]}}", "$ git push ; connect 192.0.2.1:22 @host=a.example ; lookup b.example", "policy.commands.deny policy.hosts.allow"},
		{"policy budget", "policy: {budget: {time: 10ms}}", "$ cat ; read ./*", "policy.budget"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := rulesOf(judgeAll(t, record(tt.script), load(t, tt.yaml))); got != tt.want {
				t.Errorf("findings of %q under %q: got %q, want %q", tt.script, tt.yaml, got, tt.want)
			}
		})
	}
}

func TestManualsExamplesLoad(t *testing.T) {
	page, err := os.ReadFile("../../../docs/config.md")
	blocks := strings.Split(string(page), "```yaml\n")
	if err != nil || len(blocks) < 2 {
		t.Fatalf("reading docs/config.md: got %d examples and error %v, want at least one", len(blocks)-1, err)
	}
	for _, block := range blocks[1:] {
		text, _, _ := strings.Cut(block, "```")
		if warnings := judge.Warnings(load(t, text)); len(warnings) > 0 {
			t.Errorf("got warnings %v, want none, for the example:\n%s", warnings, text)
		}
	}
}

func TestMessagePlaceholders(t *testing.T) {
	c := load(t, `rules: [{id: X, when: 'op == "connect"', message: "{{net.dst_ip}} port {{ net.dst_port }} by {{pid}}{{exit}}{{none}}"}]`)
	if got, want := judgeAll(t, record("$ nc ; connect [::1]:25"), c).Findings()[0].Detail, "::1 port 25 by 1002"; got != want {
		t.Errorf("detail: got %q, want %q", got, want)
	}
}

func TestBadRules(t *testing.T) {
	for _, tt := range []struct{ name, when, want string }{
		{"unknown field", `hots == "a"`, `c.yaml:3: rule X: unknown field "hots": did you mean "host"?`},
		{"unknown kind", `kind == "network"`, `c.yaml:3: rule X: kind is never "network"`},
		{"unknown op in a list", `op in ["read", "wirte"]`, `c.yaml:3: rule X: op is never "wirte": did you mean "write"?`},
		{"unknown function", `target.startswith("/")`, `c.yaml:3: rule X: unknown function "startswith": did you mean "startsWith"?`},
		{"not a boolean", `target`, `c.yaml:3: rule X: when must be true or false`},
		{"syntax error", `kind ==`, `c.yaml:3: rule X: Syntax error`},
		{"wrong type", `pid == "1"`, `c.yaml:3: rule X: found no matching overload`},
		{"bad regular expression", `target.matches("(")`, `c.yaml:3: rule X: invalid matches argument`},
		{"nine loops over lists", nested(9, "[0,1,2,3,4,5,6,7,8,9]"), `c.yaml:3: rule X: it may cost`},
		{"nine loops over arguments", nested(9, "argv"), `c.yaml:3: rule X: it may cost`},
		{"nine loops over a nested value", nested(9, "calls"), `c.yaml:3: rule X: it may cost`},
		{"text that doubles", "kind.split('')" + strings.Repeat(".map(a, a+a+a+a)", 16) + " == []", `c.yaml:3: rule X: it may cost`},
		{"nine loops over three items", nested(9, "[1,2,3]"), `c.yaml:3: rule X: it may cost`},
		{"nine loops over words", nested(9, "command.split('/')"), `c.yaml:3: rule X: it may cost`},
		{"lists in lists", "pid >= 0 && [[1,2]]" + strings.Repeat(".map(a,[a,a,a,a,a,a,a,a])", 10) + ".exists(a, a != a)", `c.yaml:3: rule X: it builds lists or maps that are nested`},
		{"maps as keys", "pid >= 0 && [1]" + strings.Repeat(".map(a,{a:a})", 40) + " == []", `c.yaml:3: rule X: it builds 40 maps`},
		{"bad address in Logira format", `{net: {dst_ip_in: [a]}}`, `c.yaml:3: rule X: dst_ip_in takes addresses`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := new(config.Config)
			if err := c.Add("c.yaml", []byte("rules:\n- id: X\n  when: "+tt.when)); err != nil {
				t.Fatal(err)
			}
			if err := judge.Validate(c); err == nil || !strings.HasPrefix(err.Error(), tt.want) {
				t.Errorf("Validate of %s: got %v, want an error that starts with %s", tt.when, err, tt.want)
			}
		})
	}
}

// nested returns an expression of depth loops over list, one inside the other.
func nested(depth int, list string) string {
	return "pid >= 0 && " + strings.Repeat(list+".all(x, ", depth) + "pid >= 0" + strings.Repeat(")", depth)
}

func TestOrdinaryRulesAreWithinTheCostLimit(t *testing.T) {
	for name, when := range map[string]string{
		"regular expression on each argument": `argv.exists(a, a.lowerAscii().matches("^--(force|hard|no-verify|delete|mirror|prune)(=.*)?$"))`,
		"pairs of arguments":                  `argv.exists(a, argv.exists(b, a != b && b.startsWith(a)))`,
		"words of the command":                `command.split(" ").exists(w, ["~/.ssh", "~/.aws", "/etc/**"].exists(p, w.glob(p)))`,
		"calls in messages":                   `messages.exists(m, m.calls.exists(c, c.name.contains("Bash") && string(c.id) != target))`,
		"joined and replaced":                 `argv.filter(a, !a.startsWith("-")).map(a, a.trim()).join(" ").replace(home, "~").contains("~/.ssh")`,
		"words of lines":                      `op=="exec" && command.split("\n").exists(l, l.split(" ").exists(w, w=="sudo"))`,
		"parts of arguments":                  `op=="exec" && argv.exists(a, a.split(",").exists(p, p.lowerAscii().contains("production")))`,
		"three splits":                        `command.split("\n").exists(l, l.split(";").exists(c, c.trim().split(" ").exists(w, w.lowerAscii() in ["sudo", "doas"])))`,
		"replaced in each argument":           `argv.exists(a, a.replace("~", home).split(":").exists(p, ["/etc", "/root"].exists(d, p.startsWith(d))))`,
		"time and numbers":                    `string(pid) + ":" + string(time) == target || stdio[0] == target`,
	} {
		t.Run(name, func(t *testing.T) {
			if err := judge.Validate(load(t, fmt.Sprintf("rules: [{id: X, when: %q}]", when))); err != nil {
				t.Errorf("Validate of %s: got %v, want no error", when, err)
			}
		})
	}
}

func TestCostlyEvaluationsAreReported(t *testing.T) {
	longest := "$ echo" + strings.Repeat(" a", 60_000)
	for _, tt := range []struct {
		name, when, script, wantFindings string
		wantSkips                        int
	}{
		{"one loop over the longest command line", `argv.exists(a, command != a && a.matches("^(b|publish)$"))`, longest + " b", "X", 0},
		{"a later event is still judged", `argv.exists(a, command.contains("!" + a))`, longest + " ; $ echo !b b", "X", 1},
		{"guarded calls give their results", `argv == ["echo", "b"] && argv != [] && "b" in argv && argv.join() == "echob" && argv.join("-").replace("-", "+") == "echo+b" && ` +
			`command.indexOf("b") == 5 && command.lastIndexOf("o", 4) == 3 && command.matches(argv[1]) && argv[1].glob(argv[1]) == argv[1].glob("b") && "%s".format([argv[1]]) == "b"`, "$ echo b", "X", 0},
		{"a text put between its own letters", `command.replace("", command) == "x"`, longest, "", 1},
		{"a text as a separator", `argv.join(command) == "x"`, longest, "", 1},
		{"a text searched for itself", `(command + command).indexOf(command + "!") > 0`, longest, "", 1},
		{"a text as a pattern", `op == "exec" && argv.size() > 9 && command.matches(command + "!")`, longest, "", 1},
		{"lists in lists, of no known type", "op == 'exec' && [dyn(1)]" + strings.Repeat(".map(a,dyn([a,a,a,a,a,a,a,a]))", 12) + ".exists(a, a != a)", "$ cat", "", 1},
		{"a stored rule that would not load", nested(9, "[0,1,2,3,4,5,6,7,8,9]"), "$ cat ; read ./a ; read ./b ; read ./c", "", 1},
	} {
		t.Run(tt.name, func(t *testing.T) {
			events := record(tt.script)
			events[0].Config, _ = json.Marshal(config.Config{Rules: []config.Rule{{ID: "X", When: config.When{CEL: tt.when}}}})
			j := judgeAll(t, events, nil)
			skips := slices.DeleteFunc(slices.Clone(j.Skipped()), func(s findings.Skip) bool { return !s.IsRule() })
			if got := rulesOf(j); got != tt.wantFindings || len(skips) != tt.wantSkips {
				t.Errorf("got findings %q and skips %v, want %q and %d skips", got, skips, tt.wantFindings, tt.wantSkips)
			}
		})
	}
}

func TestRunIsJudgedByItsOwnConfig(t *testing.T) {
	events := record("$ sudo ls")
	events[0].Config, _ = json.Marshal(load(t, "ignore: [{rule: privilege.sudo, reason: a throw-away machine}]"))
	j := judgeAll(t, events, nil)
	if len(j.Findings()) != 0 || len(j.Accepted()) != 1 || j.Accepted()[0].Reason != "a throw-away machine" {
		t.Errorf("got findings %v and accepted %v, want only one accepted, with the entry's reason", j.Findings(), j.Accepted())
	}
}
