package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAddIgnore(t *testing.T) {
	for _, c := range []struct {
		name, text string
		entries    int // in text
	}{
		{"empty file", "", 0},
		{"no final line break", "# mine\ntap: {hosts: [a.test]}", 0},
		{"byte-order mark and CRLF", "\ufefftap:\r\n  hosts: []\r\n", 0},
		{"flow list", "ignore: [{rule: a, reason: b}]\n", 1},
		{"unindented list", "ignore:\n- rule: a\n  reason: b\n", 1},
		{"indented list", "ignore:\n  - {rule: a, reason: b}\n", 1},
		{"list before other sections", sample, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			name := filepath.Join(t.TempDir(), "c.yaml")
			if err := os.WriteFile(name, []byte(c.text), 0o600); err != nil {
				t.Fatal(err)
			}
			const reason = "it's \"fine\": é\n# really"
			for i, fingerprint := range []string{"1e5", "0012", "1e5"} {
				added, err := AddIgnore(name, Ignore{Rule: "r", Fingerprint: fingerprint, Reason: reason}, "a: [b")
				if want := i < 2; err != nil || added != want {
					t.Fatalf("AddIgnore %d (%s): got %v, %v, want %v", i, fingerprint, added, err, want)
				}
			}
			got, err := LoadFrom("", []string{name})
			if err != nil || len(got.Ignore) != c.entries+2 {
				t.Fatalf("LoadFrom: got %+v, %v, want %d ignore entries", got, err, c.entries+2)
			}
			want := []Ignore{{Rule: "r", Fingerprint: "1e5", Reason: reason}, {Rule: "r", Fingerprint: "0012", Reason: reason}}
			if diff := cmp.Diff(want, got.Ignore[c.entries:], anyPosition); diff != "" {
				t.Errorf("added entries mismatch (-want +got):\n%s", diff)
			}
			if text, _ := os.ReadFile(name); !strings.HasPrefix(string(text), c.text) {
				t.Errorf("file: got %q, want it to start with %q", text, c.text)
			}
		})
	}
}
