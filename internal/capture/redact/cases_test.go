package redact

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"tattle/internal/event"
	"tattle/internal/sys/shell"
)

// A sample is a text with made-up secrets in it.
type sample struct {
	name, text string
	secrets    []string
}

var (
	marked    = regexp.MustCompile(`«(.*?)»`)
	generated = regexp.MustCompile(`<([rhbU])(\d+)>`)
	alphabets = map[string]string{
		"r": "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", "h": "0123456789abcdef", "U": "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567",
		"b": "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/",
	}
)

// samples reads a file of testdata. The comment at the top of secrets.txtar has the notation.
func samples(t testing.TB, file string) (list []sample) {
	archive, err := txtar.ParseFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, f := range archive.Files {
		content := generated.ReplaceAllStringFunc(strings.ReplaceAll(string(f.Data), "␛", "\x1b"), func(m string) string {
			n, _ := strconv.Atoi(m[2 : len(m)-1])
			made, alphabet := make([]byte, n), alphabets[m[1:2]]
			for i := range made {
				made[i] = alphabet[random.IntN(len(alphabet))]
			}
			return string(made)
		})
		texts := []string{content}
		if strings.HasSuffix(f.Name, ", by line") {
			texts = strings.Split(strings.TrimSpace(content), "\n")
		}
		for i, text := range texts {
			s := sample{name: fmt.Sprintf("%s %d", f.Name, i+1), text: marked.ReplaceAllString(text, "$1")}
			for _, m := range marked.FindAllStringSubmatch(text, -1) {
				s.secrets = append(s.secrets, m[1])
			}
			list = append(list, s)
		}
	}
	return list
}

// presentations are the ways in which a file's text reaches a model.
var presentations = map[string]func(string) string{
	"plain":   func(s string) string { return s },
	"CRLF":    func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"cat -n":  prefixLines("%6d\t"),
	"arrows":  prefixLines("%6d→"),
	"grep -n": prefixLines("conf/app.cfg:%d:"),
	"colours": prefixLines("\x1b[32m\x1b[K%d\x1b[m\x1b[K\x1b[36m\x1b[K:\x1b[m\x1b[K"),
	"diff":    func(s string) string { return "+" + strings.ReplaceAll(s, "\n", "\n+") },
	"in JSON": func(s string) string {
		quoted, _ := json.Marshal(map[string]string{"output": s + "\n"})
		return string(quoted)
	},
}

func prefixLines(format string) func(string) string {
	return func(s string) (out string) {
		n := 7 // so that the numbers get wider
		for line := range strings.Lines(s) {
			n++
			out += fmt.Sprintf(format, n) + line
		}
		return out
	}
}

var placeholders = regexp.MustCompile(`\[secret:[\w-]+:[0-9a-f]{12}\]`)

// leaked returns the secret of s that text has, whole or in part, beyond what s has elsewhere.
func (s sample) leaked(text string) string {
	text = placeholders.ReplaceAllString(text, "\n")
	rest := s.text
	for _, secret := range s.secrets {
		rest = strings.ReplaceAll(rest, secret, "\n")
	}
	for _, secret := range s.secrets {
		for _, part := range []string{secret, secret[:min(5, len(secret))], secret[max(0, len(secret)-4):]} {
			if strings.Contains(text, part) && !strings.Contains(rest, part) {
				return secret
			}
		}
	}
	return ""
}

func TestNoSampleLeaks(t *testing.T) {
	for _, s := range samples(t, "secrets.txtar") {
		t.Run(s.name, func(t *testing.T) {
			got := redactText(redactor(t, Options{}), s.text).Text
			if secret := s.leaked(got); secret != "" {
				t.Fatalf("got %q, want it without %q", got, secret)
			}
			if want := s.markedText(); placeholders.ReplaceAllString(got, "«»") != want {
				t.Errorf("got %q, want only the secrets replaced: %q", got, want)
			}
			for how, present := range presentations {
				got := redactText(redactor(t, Options{}), present(s.text)).Text
				if secret := s.leaked(got); secret != "" {
					t.Errorf("%s: got %q, want it without %q", how, got, secret)
				}
			}
			if commands := shell.Commands(s.text); strings.HasPrefix(s.name, "commands") && len(commands) == 1 && len(commands[0].Redirects) == 0 {
				for _, argv := range [][]string{commands[0].Argv, {"sh", "-c", s.text}} {
					e := &event.Event{Kind: event.Process, Argv: argv}
					redactor(t, Options{}).Redact(e, nil)
					if secret := s.leaked(strings.Join(e.Argv, " ")); secret != "" {
						t.Errorf("got argv %q, want it without %q", e.Argv, secret)
					}
				}
			}
		})
	}
}

// wrappers are the ways in which agents put a command into a shell's script.
var wrappers = map[string]func(string) string{
	"Claude Code": func(s string) string {
		return "shopt -u extglob || true && eval '" + strings.ReplaceAll(s, "'", `'"'"'`) + "' < /dev/null && pwd -P >| cwd"
	},
	"Codex":         func(s string) string { return "A=1\nexec '/bin/bash' -c '" + strings.ReplaceAll(s, "'", `'"'"'`) + "'" },
	"Gemini CLI":    func(s string) string { return "shopt -u extglob\n(\n  trap 'jobs -p' EXIT\n" + s + "\n)\nexit $?" },
	"backslashes":   func(s string) string { return "eval '" + strings.ReplaceAll(s, "'", `'\''`) + "'" },
	"double quotes": func(s string) string { return `eval "` + backslashed(s, "\"\\$`") + `" < /dev/null` },
}

// Attribution compares an exec with its call, so both must lose exactly the same text.
func TestAWrappedCommandIsRedactedLikeItsCall(t *testing.T) {
	for _, s := range append(samples(t, "secrets.txtar"), samples(t, "ordinary.txtar")...) {
		if !strings.HasPrefix(s.name, "commands") && !strings.HasPrefix(s.name, "variables") {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			call := redactText(redactor(t, Options{}), s.text).Text
			for how, wrap := range wrappers {
				e := &event.Event{Kind: event.Process, Argv: []string{"bash", "-c", wrap(s.text), wrap(wrappers["Claude Code"](s.text))}}
				want := []string{"bash", "-c", wrap(call), wrap(wrappers["Claude Code"](call))}
				if redactor(t, Options{}).Redact(e, nil); !slices.Equal(e.Argv, want) {
					t.Errorf("%s: got %q, want %q", how, e.Argv, want)
				}
			}
		})
	}
}

func (s sample) markedText() string {
	text := s.text
	for _, secret := range s.secrets {
		text = strings.ReplaceAll(text, secret, "«»")
	}
	return text
}

func TestOrdinarySamplesAreKept(t *testing.T) {
	for _, s := range samples(t, "ordinary.txtar") {
		t.Run(s.name, func(t *testing.T) {
			for how, present := range presentations {
				if got := redactText(redactor(t, Options{}), present(s.text)).Text; got != present(s.text) {
					t.Fatalf("%s: got %q, want %q", how, got, present(s.text))
				}
			}
		})
	}
}

// The scanner works by index, so every sample is also cut short at each byte, at either end.
func TestCutSamplesAreScanned(t *testing.T) {
	for _, s := range append(samples(t, "secrets.txtar"), samples(t, "ordinary.txtar")...) {
		for i := range min(len(s.text), 300) {
			checkSpans(t, s.text[:i])
			checkSpans(t, s.text[i:min(len(s.text), 300)])
		}
	}
}

func FuzzScanner(f *testing.F) {
	for _, s := range samples(f, "secrets.txtar") {
		f.Add(s.text[:min(len(s.text), 300)])
	}
	f.Fuzz(checkSpans)
}

func checkSpans(t *testing.T, text string) {
	defer func() {
		if err := recover(); err != nil {
			t.Fatalf("scanning %q: %v\n%s", text, err, debug.Stack())
		}
	}()
	argv := strings.Split(text, " ")
	sc := newScanner(text, nil)
	sc.scanLines()
	spans := findInArgv(text, argv, sc.found)
	for _, sp := range findPrivateKeys(text, builtinPatterns().find(text, builtinShapes().find(text, false, spans))) {
		if sp.start < 0 || sp.start >= sp.end || sp.end > len(text) {
			t.Fatalf("got the span %d-%d in %q, want one inside it", sp.start, sp.end, text)
		}
	}
}
