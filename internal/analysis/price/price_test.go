package price

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tattle/internal/event"
)

// load puts text where Load looks by default.
func load(t *testing.T, text string) (*Table, error) {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	dir, _ := os.UserConfigDir()
	if err := os.MkdirAll(filepath.Join(dir, "tattle", "models"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "tattle", "models", "prices.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load("")
}

func TestCost(t *testing.T) {
	table, err := load(t, "\ufeffmodels:\r\n  Qwen3:8b: {input: 0, output: 0}\r\n  gpt-4o: {input: 1, output: 2}\r\n")
	if err != nil {
		t.Fatal(err)
	}
	small := event.Usage{Input: 1000, Output: 100}
	const unknown = -1
	for _, c := range []struct {
		model string
		usage event.Usage
		want  float64
	}{
		{"claude-sonnet-4-5", small, 0.0045},
		{"claude-sonnet-4-5-20250929", small, 0.0045},
		{"claude-sonnet-4-5@20250929", small, 0.0045},
		{"us.anthropic.claude-sonnet-4-5-20250929-v1:0", small, 0.0045},
		{"anthropic/Claude-Sonnet-4.5", small, 0.0045},
		{"claude-sonnet-4-5", event.Usage{Input: 200_000}, 0.6},
		{"claude-sonnet-4-5", event.Usage{Input: 300_000, Output: 1000}, 1.8225},
		{"claude-haiku-4-5", event.Usage{Input: 10_000, CacheRead: 6000, CacheWrite: 3000, CacheWriteHour: 1000}, 0.001 + 0.0006 + 0.0025 + 0.002},
		{"gpt-5-mini-2025-08-07", small, 0.00045},
		{"gpt-5-pro", event.Usage{Input: 1000, CacheRead: 1000}, 0.015},
		{"models/gemini-2.5-pro", small, 0.00225},
		{"gpt-4o-2024-05-13", small, 0.0012}, // the user's entry wins over a more exact one
		{"qwen3:8b", small, 0},
		{"gpt-5-huge", small, unknown},
		{"claude-opus-4-9", small, unknown},
		{"", small, unknown},
	} {
		got, known := table.Cost(c.model, c.usage)
		if known != (c.want != unknown) || known && math.Abs(got-c.want) > 1e-12 {
			t.Errorf("%s %+v costs %v (known: %v), want %v", c.model, c.usage, got, known, c.want)
		}
	}
}

func TestNoOverride(t *testing.T) {
	table, err := Load(filepath.Join(t.TempDir(), "absent.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	if usd, known := table.Cost("claude-sonnet-4-5", event.Usage{Input: 1}); !known || usd == 0 {
		t.Error("the built-in prices are missing")
	}
}

func TestBadOverride(t *testing.T) {
	for text, want := range map[string]string{
		"models:\n  m: {input: 1, ouput: 2}":                                  `[2:17] unknown field "ouput"`,
		"models:\n  m: {input: 1}":                                            "give both input and output",
		"models:\n  m:":                                                       "give both input and output",
		"models:\n  m: {input: -1, output: 1}":                                "-1 is not a price",
		"models:\n  m: {input: .nan, output: 1}":                              "NaN is not a price",
		"models:\n  m: {input: $3, output: 1}":                                "[2:14]",
		"models:\n  m: {input: 1, output: 1, long: {input: 2, output: 2}}":    "as above",
		"models:\n  a.b: {input: 1, output: 1}\n  A-B: {input: 1, output: 1}": "listed twice",
		"models:\n  - name: m":                                                "line 2: expected models by name",
		"models: " + strings.Repeat("{a: ", 5000):                             "line 1: expected models by name",
		strings.Repeat("#", maxFile+1):                                        "over the limit",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "prices.yaml") {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}
