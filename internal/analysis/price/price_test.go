package price

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tattle/internal/event"
)

// load writes text as the user's price file, and calls Load.
func load(t *testing.T, text string) (*Table, error) {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	dir := filepath.Join(os.Getenv("HOME"), ".config")
	if err := os.MkdirAll(filepath.Join(dir, "tattle", "models"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "tattle", "models", "prices.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load()
}

func TestCost(t *testing.T) {
	table, err := load(t, "\ufeffmodels:\r\n  Qwen3:8b: {input: 0, output: 0}\r\n  gpt-4o: {input: 1, output: 2}\r\n")
	if err != nil {
		t.Fatal(err)
	}
	small := event.Usage{Input: 1000, Output: 100}
	const unknown = -1
	for _, c := range []struct {
		name  string
		model string
		usage event.Usage
		want  float64
	}{
		{"exact name", "claude-sonnet-4-5", small, 0.0045},
		{"snapshot", "claude-sonnet-4-5-20250929", small, 0.0045},
		{"Vertex name", "claude-sonnet-4-5@20250929", small, 0.0045},
		{"Bedrock name", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", small, 0.0045},
		{"gateway name", "anthropic/Claude-Sonnet-4.5", small, 0.0045},
		{"at the long threshold", "claude-sonnet-4-5", event.Usage{Input: 200_000}, 0.6},
		{"above the long threshold", "claude-sonnet-4-5", event.Usage{Input: 300_000, Output: 1000}, 1.8225},
		{"cache rates", "claude-haiku-4-5", event.Usage{Input: 10_000, CacheRead: 6000, CacheWrite: 3000, CacheWriteHour: 1000}, 0.001 + 0.0006 + 0.0025 + 0.002},
		{"dated snapshot", "gpt-5-mini-2025-08-07", small, 0.00045},
		{"no cache rate", "gpt-5-pro", event.Usage{Input: 1000, CacheRead: 1000}, 0.015},
		{"Gemini name", "models/gemini-2.5-pro", small, 0.00225},
		{"the user's entry wins over a more exact one", "gpt-4o-2024-05-13", small, 0.0012},
		{"free model", "qwen3:8b", small, 0},
		{"unknown variant", "gpt-5-huge", small, unknown},
		{"unknown version", "claude-opus-4-9", small, unknown},
		{"no name", "", small, unknown},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, known := table.Cost(c.model, c.usage)
			if known != (c.want != unknown) || known && math.Abs(got-c.want) > 1e-12 {
				t.Errorf("Cost(%q, %+v): got %v (known: %v), want %v", c.model, c.usage, got, known, c.want)
			}
		})
	}
}

func TestNoOverride(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	table, err := Load()
	if err != nil {
		t.Fatal(err)
	}
	if usd, known := table.Cost("claude-sonnet-4-5", event.Usage{Input: 1}); !known || usd == 0 {
		t.Errorf("Cost: got %v (known: %v), want the built-in price", usd, known)
	}
}

func TestBadOverride(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"unknown key", "models:\n  m: {input: 1, ouput: 2}", `[2:17] unknown field "ouput"`},
		{"no output rate", "models:\n  m: {input: 1}", "give both input and output"},
		{"no rates", "models:\n  m:", "give both input and output"},
		{"negative rate", "models:\n  m: {input: -1, output: 1}", "-1 is not a price"},
		{"NaN", "models:\n  m: {input: .nan, output: 1}", "NaN is not a price"},
		{"currency sign", "models:\n  m: {input: $3, output: 1}", "[2:14]"},
		{"long without a threshold", "models:\n  m: {input: 1, output: 1, long: {input: 2, output: 2}}", "as above"},
		{"two spellings of a model", "models:\n  a.b: {input: 1, output: 1}\n  A-B: {input: 1, output: 1}", "listed twice"},
		{"models as a list", "models:\n  - name: m", "line 2: expected models by name"},
		{"too deep", "models: " + strings.Repeat("{a: ", 5000), "line 1: expected models by name"},
		{"too large", strings.Repeat("#", maxFileSize+1), "over the limit"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, err := load(t, c.text); err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "prices.yaml") {
				t.Errorf("Load(%.60q): got %v, want an error with the file's name and %q", c.text, err, c.want)
			}
		})
	}
}

// FuzzParse checks that every price that parse accepts gives a usable cost.
func FuzzParse(f *testing.F) {
	f.Add("date: 2026-01-01\nmodels:\n  m: {input: 1, output: 2, long: {above: 5, input: 2, output: 3}}")
	f.Add("models:\n  a: &a {input: 1, output: 2}\n  b: *a")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parseFile([]byte(text))
		if err != nil {
			return
		}
		for model, p := range file.Models {
			if got := p.cost(event.Usage{Input: 10, Output: 10, CacheRead: 1}); !(got >= 0) {
				t.Errorf("cost of %q: got %v, want at least 0", model, got)
			}
		}
	})
}
