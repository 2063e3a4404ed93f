package config

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"tattle/internal/event"
)

var update = flag.Bool("update", false, "rewrite docs/config.schema.json")

const sample = `rules:
  - id: prod-database
    title: Connected to the production database
    severity: high
    when: kind == "net" && host == "db.example.com"
  - id: X1
    type: net
    when: {net: {op: connect, dst_port_in: [25]}}
ignore:
  - {rule: prod-database, reason: this job migrates it}
policy:
  files: {deny: [~/.ssh, "**/.env", ~], write: [., /tmp]}
  hosts: {allow: []}
  commands: {deny: [sudo, "git push*"]}
  budget: {usd: 5, tokens: 2000000, time: 30m}
store: {max_age: 30d, max_size: 1.5G}
`

var sampleConfig = &Config{
	Rules: []Rule{
		{ID: "prod-database", Title: "Connected to the production database", Severity: event.High,
			When: When{CEL: `kind == "net" && host == "db.example.com"`}},
		{ID: "X1", Type: "net", When: When{Net: &NetWhen{Op: "connect", DstPortIn: []uint16{25}}}},
	},
	Ignore: []Ignore{{Rule: "prod-database", Reason: "this job migrates it"}},
	Policy: Policy{
		Files:    FilePolicy{Deny: []Path{"~/.ssh", "**/.env", "~"}, Write: []Path{".", "/tmp"}},
		Hosts:    HostPolicy{Allow: []Host{}},
		Commands: CommandPolicy{Deny: []string{"sudo", "git push*"}},
		Budget:   Budget{USD: 5, Tokens: 2000000, Time: Duration(30 * time.Minute)},
	},
	Store: Store{MaxAge: Duration(30 * 24 * time.Hour), MaxSize: 3 << 29},
}

var anyPosition = cmpopts.IgnoreTypes(Position{}, Origins{})

func TestEquivalentSpellings(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for name, text := range map[string]string{
		"plain":                          sample,
		"byte-order mark and CRLF":       "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"no-break spaces outside quotes": strings.NewReplacer(`"git push*"`, `"git push*"`, " ", "\u00a0").Replace(sample),
		"UTF-16":                         utf16,
		"letter case":                    strings.NewReplacer("rules:", "Rules:", "high", "HIGH", "max_age", "Max-Age", "30d", "30 Days", "op: connect", "op: Connect").Replace(sample),
		"several documents":              "---\n" + strings.Replace(sample, "policy:", "---\npolicy:", 1),
		"block scalar":                   strings.Replace(sample, "when: kind", "when: |\n      kind", 1),
	} {
		t.Run(name, func(t *testing.T) {
			var got Config
			if err := got.Add("c.yaml", []byte(text)); err != nil {
				t.Fatalf("Add: got %v, want no error", err)
			}
			if diff := cmp.Diff(sampleConfig, &got, anyPosition); diff != "" {
				t.Errorf("Add mismatch (-want +got):\n%s", diff)
			}
		})
	}
}

func TestValuesKeepNoBreakSpaces(t *testing.T) {
	for name, value := range map[string]string{
		"double quotes": "\"a\u00a0b\u00a0\"",
		"single quotes": "'a\u00a0b\u00a0'",
	} {
		t.Run(name, func(t *testing.T) {
			const want = "a\u00a0b\u00a0"
			var got Config
			if err := got.Add("c.yaml", []byte("task:\n  prompt: "+value)); err != nil || got.Task.Prompt != want {
				t.Errorf("prompt: got %q, %v, want %q", got.Task.Prompt, err, want)
			}
		})
	}
}

func TestErrors(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"unknown section", "polcy: {}", `c.yaml:1: unknown key "polcy" in the file: did you mean "policy"?`},
		{"unknown key", "policy:\n  files:\n    denny: []", `c.yaml:3: unknown key "denny" in files: did you mean "deny"?`},
		{"unknown severity", "rules:\n- id: a\n  when: x\n  severity: hi", `c.yaml:4: severity: unknown severity "hi"`},
		{"unknown category", "rules:\n- id: a\n  when: x\n  category: netwrk", `c.yaml:4: category cannot be "netwrk": did you mean "network"?`},
		{"rule without a condition", "rules:\n- id: a", `c.yaml:2: "when" is missing`},
		{"duplicate rule id", "rules:\n- {id: a, when: x}\n- {id: A, when: y}", `c.yaml:3: the id "A" is taken by the rule at c.yaml:2`},
		{"file condition without a path", "rules:\n- id: a\n  when:\n    file: {op_in: [read]}", `c.yaml:4: file takes exactly one of`},
		{"condition that YAML reads as a tag", "rules:\n- id: a\n  when: !blocked && x", `c.yaml:3: `},
		{"ignore without a reason", "ignore:\n- rule: a", `c.yaml:2: "reason" is missing`},
		{"ignore with only a reason", "ignore:\n- reason: a", `c.yaml:2: say what to ignore`},
		{"URL as a host", "policy:\n  hosts:\n    allow: [https://a.com/]", `c.yaml:3: "https://a.com/" is not a host`},
		{"host that YAML reads as an alias", "policy:\n  hosts:\n    allow:\n    - *.a.com", `c.yaml:4: YAML reads *.a.com as an alias`},
		{"negative number", "policy:\n  budget: {usd: -1}", `c.yaml:2: usd cannot be "-1"`},
		{"duration without a unit", "policy:\n  budget: {time: 30}", `c.yaml:2: time: "30" is not a duration`},
		{"allow list commented out", "policy:\n  hosts:\n    allow:\n    # - a.com", `c.yaml:3: allow has no value`},
		{"null allow list", "policy:\n  files: {write: null}", `c.yaml:2: write has no value`},
		{"scalar as a section", "policy: strict", `c.yaml:1: policy must hold keys and values`},
		{"invalid regular expression", "redact:\n  patterns: ['(']", `c.yaml:2: error parsing regexp`},
		{"duplicate key", "tap: {}\nTap: {}", `c.yaml:2: the key "Tap" is given twice`},
		{"tab as indentation", "tap:\n\thosts: []", `c.yaml:2: not valid YAML`},
		{"Latin-1", "tap:\n  hosts: [caf\xe9]", `c.yaml:2: not UTF-8`},
		{"too deep", "tap: " + strings.Repeat("[", 9999), `c.yaml:1: nested more than`},
		{"too large", strings.Repeat("#", MaxFileSize+1), `c.yaml: larger than the limit`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if err := new(Config).Add("c.yaml", []byte(c.text)); err == nil || !strings.HasPrefix(err.Error(), c.want) {
				t.Errorf("Add(%.60q): got %v, want %s…", c.text, err, c.want)
			}
		})
	}
}

func TestDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "5µs": 5 * time.Microsecond, "5ms": 5 * time.Millisecond, "1.5h30m": 2 * time.Hour,
		"2 Weeks": 14 * 24 * time.Hour, "3 mins 1 second": 181 * time.Second,
	} {
		t.Run(text, func(t *testing.T) {
			var got Duration
			if err := got.UnmarshalText([]byte(text)); err != nil || got != Duration(want) {
				t.Errorf("UnmarshalText(%q): got %v, %v, want %v", text, time.Duration(got), err, want)
			}
		})
	}
}

func TestLoadMergesFiles(t *testing.T) {
	dir, extra := t.TempDir(), filepath.Join(t.TempDir(), "extra")
	for name, text := range map[string]string{
		filepath.Join(dir, "a.YML"):     "tap: {hosts: a.test}\nstore: {max_size: 1k, max_age: 1h}",
		filepath.Join(dir, "notes.txt"): "not YAML: [",
		extra:                           "tap: {hosts: [b.test]}\nstore: {max_size: 2k}",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	got, err := LoadFrom(dir, []string{extra, filepath.Join(dir, "a.YML")})
	want := &Config{Tap: Tap{Hosts: []Host{"a.test", "b.test"}}, Store: Store{MaxSize: 2048, MaxAge: Duration(time.Hour)}}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Config{}, "Files")); err != nil || diff != "" {
		t.Errorf("LoadFrom: error %v, mismatch (-want +got):\n%s", err, diff)
	}
}

func TestSchemaIsPublished(t *testing.T) {
	const path = "../../docs/config.schema.json"
	if *update {
		if err := os.WriteFile(path, Schema(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if published, _ := os.ReadFile(path); string(published) != string(Schema()) {
		t.Error("the schema is stale: run go test ./internal/config -update")
	}
}

// FuzzAdd checks that any text gives either an Error or a config that a run can store.
func FuzzAdd(f *testing.F) {
	f.Add(sample)
	f.Add("rules:\n- &a {id: a, when: x}\n- {<<: *a, id: b}")
	f.Fuzz(func(t *testing.T, text string) {
		c := new(Config)
		if err := c.Add("c.yaml", []byte(text)); err != nil {
			if _, ok := errors.AsType[*Error](err); !ok {
				t.Fatalf("Add: got %v, want an *Error with a position", err)
			}
			return
		}
		raw, err := json.Marshal(c)
		if err != nil {
			t.Fatal(err)
		}
		stored, err := Stored(&event.Event{Config: raw})
		if diff := cmp.Diff(c, stored, anyPosition, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatalf("Stored: error %v, mismatch (-want +got):\n%s", err, diff)
		}
		if (c.Policy.Hosts.Allow == nil) != (stored.Policy.Hosts.Allow == nil) {
			t.Fatalf("stored allow list: got %#v, want %#v", stored.Policy.Hosts.Allow, c.Policy.Hosts.Allow)
		}
	})
}
