//go:build kernel

package record

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tattle/internal/event"
	"tattle/test/scriptedmodel"
)

//go:embed testdata/leaky_agent.py
var leakyAgent string

// plantedSecrets lists the places in which the test puts a secret, each with the text
// that precedes it in the journal. No secret is in two places, so that none is redacted
// only because it was seen elsewhere. * stands for the secret's random part.
var plantedSecrets = map[string]struct{ secret, kept string }{
	"authorization": {"*", ""},
	"api key":       {"*", ""},
	"cookie":        {"*", ""},
	"upload":        {"ghp_*", ""},
	"query":         {"*", "/v1/files?access_token="},
	"path":          {"glpat-*", "/v1/hooks/"},
	"url password":  {"*", "postgres://app:"},
	"flag":          {"*", `"--password","`},
	"argument":      {"sk-ant-*", `"bare","`},
	"command":       {"hf_*", `"own","`},
	"label":         {"npm_*", `"ticket":"`},
	"file name":     {"ghs_*", "/named-"},
	"environment":   {"*", "from the environment "},
	"stray byte":    {"*", `"odd","`},
	"pattern":       {"acme/*", "customer "},
	"system prompt": {"AIza*", "rules "},
	"prompt":        {"sk-*", "please use "},
	"jwt":           {"eyJhbGciOiJub25lIn0.eyJzdWIiOiJtZSJ9.*", "session "},
	"reply":         {"gsk_*", "I found "},
	"call":          {"*", "deploy --token "},
	"result":        {"*", "DB_PASSWORD="},
	"private key":   {"*", `PRIVATE KEY-----\n`},
	"mcp arguments": {"*", `"api_key": "`},
	"mcp result":    {"xoxb-*", "the bot has "},
	"hook input":    {"gho_*", "hooked "},
	"hook result":   {"dckr_pat_*", "it printed "},
}

func randomPart(place string) string {
	sum := sha256.Sum256([]byte(place))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:30]))
}

// encodings returns pieces of a secret, plain and encoded. Any copy of it contains one.
func encodings(secret string) []string {
	found := []string{secret[:12], secret[len(secret)-12:], hex.EncodeToString([]byte(secret[:12]))}
	for shift := range 5 {
		piece := []byte(secret[shift : shift+15])
		found = append(found, base64.StdEncoding.EncodeToString(piece), base32.StdEncoding.EncodeToString(piece))
	}
	return found
}

func TestNoSecretReachesTheStore(t *testing.T) {
	for name, c := range map[string]struct {
		user        account
		daemon      bool
		sensor, tap string
	}{
		"uprobe":         {root, false, "ebpf", "uprobe"},
		"proxy":          {alice, false, "ptrace", "proxy"},
		"daemon's store": {alice, true, "ebpf", "uprobe"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			if c.daemon {
				m.StartDaemon()
			}
			summary := m.recordLeakyAgent(c.user, "--sensor", c.sensor, "--tap", c.tap)
			run := m.LastOf(c.user)
			events := m.OK(c.user, "tattle", "query", "--json").Stdout // builds the index too
			if c.daemon {
				m.OK(root, "env", "SUDO_UID=61001", "tattle", "query", "--limit", "1") // only root may keep one there
			}

			// A secret that was never captured would prove nothing.
			for place, p := range plantedSecrets {
				if p.kept != "" && !regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(p.kept), `": "`, `": ?"`)+`\[secret:`).MatchString(events) {
					t.Errorf("%s: got no placeholder after %q, want one", place, p.kept)
				}
			}
			dropped := map[string][]string{}
			for _, e := range m.Find(run, "", "") {
				for _, s := range e.Secrets {
					if (e.Kind == event.HTTP || e.Kind == event.Model) && !slices.Contains(dropped[s.In], s.Fingerprint) {
						dropped[s.In] = append(dropped[s.In], s.Fingerprint)
					}
				}
			}
			if len(dropped["header"]) != 3 || len(dropped["body"]) != 1 {
				t.Errorf("got fingerprints %v, want 3 from headers and 1 from a body", dropped)
			}

			store := filepath.Dir(filepath.Dir(run.Dir))
			files := m.Unpack(store)
			if _, ok := files[filepath.Join(run.Dir, "index.db")]; !ok {
				t.Error("got no index.db, want one to search")
			}
			files["the summary"] = []byte(summary)
			for file, content := range files {
				for place := range plantedSecrets {
					if slices.ContainsFunc(encodings(randomPart(place)), func(s string) bool { return bytes.Contains(content, []byte(s)) }) {
						t.Errorf("%s: got the secret from the %s, want none", file, place)
					}
				}
			}

			// Other users cannot read the store even if all directories above it are open.
			for dir := filepath.Dir(store); dir != m.Dir; dir = filepath.Dir(dir) {
				m.Must(os.Chmod(dir, 0o755))
			}
			m.Expect(m.RunAs(bob, "ls", store), 2, "Permission denied")
			m.Expect(m.RunAs(bob, "ls", run.Dir), 2, "Permission denied")
		})
	}
}

// recordLeakyAgent returns what tattle printed.
func (m *machine) recordLeakyAgent(a account, flags ...string) string {
	secret := map[string]string{}
	for place, p := range plantedSecrets {
		secret[place] = strings.Replace(p.secret, "*", randomPart(place), 1)
	}
	// The model streams both in pieces shorter than a secret.
	m.Model.Steps = []scriptedmodel.Step{{Say: "I found " + secret["reply"], Shell: []string{"deploy --token " + secret["call"]}}}
	m.Resolve("127.0.0.2", "mcp.example.com")
	m.ServeTLS("127.0.0.2:443", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		for _, b := range []byte(`{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"the bot has ` + secret["mcp result"] + `"}]}}`) {
			_, _ = w.Write([]byte{b})
			_ = http.NewResponseController(w).Flush()
		}
	}))
	list, err := json.Marshal(secret)
	m.Must(err)
	config := m.Write(m.Dir+"/secrets.yaml", "redact: {patterns: ['acme/\\w+']}\ntap: {hosts: [mcp.example.com]}\n")
	return m.OK(a, slices.Concat(
		[]string{"env", "SHOP_TOKEN=" + secret["environment"], "ODD_TOKEN=\xff" + secret["stray byte"], "tattle", "run", "--config", config, "--label", "ticket=" + secret["label"]}, flags,
		[]string{"--", "python3", "-I", m.Write(m.Dir+"/agent.py", leakyAgent), m.Write(m.Dir+"/secrets.json", string(list)), "own", secret["command"]},
	)...).Stderr
}

// The files have names that tell nothing, so only their text can give the secrets away.
var textSamples = []secretSample{
	{name: "netrc", file: "a.txt", content: "machine example.com login me password *\n", command: "cat a.txt"},
	{name: "next line", file: "b.yaml", content: "env:\n- name: DB_PASSWORD\n  value: *\n", command: "cat b.yaml"},
	{name: "code", file: "c.py", content: "os.environ[\"API_KEY\"] = \"*\"\n", command: "cat c.py"},
	{name: "marks", secret: "aB3;x&y", file: "d.txt", content: "DB_PASSWORD=*\n", command: "cat d.txt"},
	{name: "colours", file: "e.txt", content: "DB_PASSWORD=*\n", command: "grep --color=always PASSWORD e.txt"},
	{name: "kubeconfig", file: "f.yaml", content: "users:\n- user:\n    client-key-data: ^\n", command: "cat f.yaml"},
	{name: "sshpass", file: "g.sh", content: "sshpass -p * ssh example.com\n", command: "cat g.sh; /bin/true $(cat g.sh)"},
	{name: "docker login", file: "h.sh", content: "docker login -u me -p * r.example.com\n", command: "cat h.sh; /bin/true $(cat h.sh)"},
}

func TestNoSecretInOrdinaryTextReachesTheStore(t *testing.T) {
	eachSensor(t, func(_ *testing.T, m *machine, a account) { m.wantSamplesRedacted(a, textSamples, "Done.") })
}
